# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# doctor and reloads beside a real Slurm, whose own behaviour shows whether they are right.
# guest: plain kernels=6.1 matrix

load helpers
load slurm

PLUGSTACK=$SLURM/n1/plugstack.conf

setup_file() {
	start_slurm
}

teardown_file() {
	stop_slurm
}

teardown() {
	[[ ! ${AGENT_PID:-} ]] || stop_agent
	wait_for no_slurm_job_is_left
	show_slurm_errors
}

# diagnose STATUS [VARIABLE=VALUE | -u VARIABLE]...: leaves the findings about Slurm in $output.
diagnose() {
	run "-$1" env "${@:2}" ballast doctor
	output=$(grep -A1 -E '^[a-z]+ +slurm ' <<<"$output")
}

run_step() {
	srun --chdir / --partition main echo ran 2>&1
}

@test "doctor passes the plugin that Slurm loads, and fails each that Slurm passes over in silence" {
	local conf=SLURM_CONF=$SLURM/n1/slurm.conf offset

	start_agent
	echo "optional $SLURM/spank_ballast.so summary timeout_ms=10000" >"$PLUGSTACK"
	output_matches 'peak memory' run_step
	diagnose 0 "$conf"
	assert_matches "$output" "ok +slurm +$PLUGSTACK:1 loads .* built for Slurm $(slurmd -V | grep -oE '[0-9]+\.[0-9]+')"

	echo 'optional /usr/lib/ballast/spank_ballast.so summary timeout_ms=10000' >"$PLUGSTACK"
	output_is ran run_step
	diagnose 1 "$conf"
	assert_matches "$output" 'failed +slurm +.*cannot read /usr/lib/ballast/spank_ballast.so'

	# The same plugin, but for the year of the release that it was built for.
	cp "$SLURM/spank_ballast.so" "$SLURM/spank_ballast-old.so"
	offset=$(nm -D "$SLURM/spank_ballast.so" | awk '$3 == "plugin_version" { print $1 }')
	printf '\x13' | dd of="$SLURM/spank_ballast-old.so" bs=1 seek=$((0x$offset + 2)) conv=notrunc
	echo "optional $SLURM/spank_ballast-old.so summary timeout_ms=10000" >"$PLUGSTACK"
	output_is ran run_step
	diagnose 1 "$conf"
	assert_matches "$output" 'failed +slurm +.*built for Slurm 19\.'
}

@test "a reload to Enforce=memory changes none of Slurm's ceilings, and says of none that it does" {
	local before

	start_agent
	submit --partition bare --mem 200 "workload ready $WORK/ready sleep forever"
	wait_for test -s "$WORK/ready"
	wait_for job_has "$JOB" request.mem_bytes $((200 << 20))
	before=$(kernel_values "$(job_cgroup n3)" memory.max memory.high memory.swap.max)
	write_config '[slurm]' Enforce=memory
	ballast reload
	assert_equal "$(kernel_values "$(job_cgroup n3)" memory.max memory.high memory.swap.max)" "$before"
	output_lacks 'new settings change' ballast events
	scancel "$ID"
}

@test "doctor finds the files of a slurmd that runs, and of one that fetches them from the controller" {
	echo "optional $SLURM/spank_ballast.so" >"$PLUGSTACK"
	diagnose 0 -u SLURM_CONF
	assert_matches "$output" "ok +slurm +$SLURM/n[123]/slurm.conf keeps jobs in cgroups"

	echo SlurmctldParameters=enable_configless >>"$SLURM_CONF"
	kill "$(<"$SLURM/slurmctld.pid")" "$(<"$SLURM/n1/slurmd.pid")" "$(<"$SLURM/n2/slurmd.pid")" "$(<"$SLURM/n3/slurmd.pid")"
	wait_for slurm_is_down
	echo "optional $SLURM/spank_ballast.so" >"$SLURM/n3/plugstack.conf"
	start_agent CgroupConf=/run/slurm/conf/cgroup.conf
	start_job small --mem 100M -- sleep 0
	file_is "$(job_field small cgroup)/memory.swap.max" 0
	slurmctld 3>&- 4>&-
	wait_for scontrol ping
	mkdir -p /run/slurm
	(
		echo "$BASHPID" >/sys/fs/cgroup/system.slice/slurmd-n3.service/cgroup.procs
		exec env -u SLURM_CONF slurmd -N n3 --conf-server 127.0.0.1
	) 3>&- 4>&-
	wait_for has_swap
	run -0 env -u SLURM_CONF ballast doctor --config "$AGENT_CONFIG"
	assert_matches "$output" 'ok +slurm +/run/slurm/conf/plugstack.conf:1 loads'
	assert_lacks "$output" CgroupConf
}

slurm_is_down() {
	output_lacks slurmd cat /proc/[0-9]*/comm && output_lacks slurmctld cat /proc/[0-9]*/comm
}

# By Slurm's AllowedSwapSpace=50.
has_swap() {
	assert_between "$(<"$(job_field small cgroup)/memory.swap.max")" '40 << 20' '60 << 20'
}
