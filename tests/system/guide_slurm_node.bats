# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# docs/guides/slurm-node.md, with a real Slurm whose slurmd runs in Debian's unit.
# guest: systemd kernels=6.12 memory=4096 matrix

load helpers
load guide
load slurm

teardown() {
	local status=0

	show_slurm_errors
	scancel --user alice
	wait_for no_slurm_job_is_left || status=1
	systemctl stop slurmd
	rm -rf /etc/default/slurmd /usr/lib/ballast
	clean_up_guide || status=1
	stop_slurm
	return "$status"
}

# Of the helper's three nodes only n1 stays, with its files in /etc/slurm and no plugin yet.
start_slurm_node() {
	local node pid

	SLURM_SETTINGS=FirstJobId=4241 start_slurm
	for node in n1 n2 n3; do
		pid=$(<"$SLURM/$node/slurmd.pid")
		kill "$pid"
		wait_for is_gone "$pid"
	done
	: >"$SLURM/n1/plugstack.conf"
	mount --bind "$SLURM/n1" /etc/slurm
	echo 'SLURMD_OPTIONS=-Nn1' >/etc/default/slurmd
	install -D -t /usr/lib/ballast /run/guest/spank_ballast.so
	systemctl start slurmd
}

@test "the Slurm node's guide measures jobs, adds the summary, and freezes a job" {
	prepare_guest
	start_slurm_node
	start_installed_agent
	# shellcheck disable=SC2016 # for the job
	program alice solve '[[ $1 ]] && exec workload hold 200M burn 3s' \
		"exec workload hold 200M ready $WORK/\$SLURM_JOB_ID.pid sleep forever"
	# Emulation is too slow for the plugin's default timeout.
	# shellcheck disable=SC2034 # follow reads it
	IN_GUEST['.so summary']='.so summary timeout_ms=10000'
	read_guide slurm-node

	follow '1. See a job'
	follow '2. Add the plugin'
	assert_between "$(job_field slurm-4243 anon_peak_bytes)" '198 << 20' '215 << 20'
	follow '3. Record how each job ended'

	follow '4. Let ballast act on jobs'
	wait_for test -s "$WORK/4245.pid"
	tasks=/sys/fs/cgroup$(cut -d: -f3 "/proc/$(<"$WORK/4245.pid")/cgroup")
	kernel_has "$tasks" frozen 0
	follow 'Freeze the job'
	kernel_has "$tasks" frozen 1
	ID=4245 slurm_state_is RUNNING
	follow 'Let the job continue'
	kernel_has "$tasks" frozen 0

	follow 'Undoing it'
	run -1 ballast suspend slurm-4245
	assert_contains "$output" Enforce
	is_alive "$(<"$WORK/4245.pid")"
}
