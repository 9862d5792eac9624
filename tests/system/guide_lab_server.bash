# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# The whole of docs/guides/lab-server.md, on whichever installation is running.
# shellcheck disable=SC2016,SC2154 # single quotes hold commands for another shell; bats sets $output

make_lab_programs() {
	local night="workload await $WORK/morning"

	program alice train 'echo "training for $2 epochs on $OMP_NUM_THREADS threads"' "$night" 'echo saved model.bin'
	program bob simulate "$night" 'if [[ $2 == 4 && ! -e tried ]]; then' ': >tried' \
		'echo "simulate: the licence server did not answer" >&2' 'exit 1' 'fi' 'echo "$2"'
	program bob summarize 'echo "$(cat result-*.txt | wc -l) of 6 results"'
	program carol align 'echo "aligned on $2 threads"'
	# It succeeds only while the kernel has alice's job frozen.
	program carol plot "[[ \$(<\$(<$WORK/train.cgroup)/cgroup.events) == *'frozen 1'* ]] && echo wrote figure.pdf"
}

follow_lab_server() {
	local cgroup id job

	make_lab_programs
	read_guide lab-server
	follow '1. Set up the queue'
	# What it leaves behind proves that logind kills.
	type_as alice "nohup sleep 999 & echo \$! >$WORK/stray"
	follow '2. Submit a long job'
	follow '3. Submit many jobs at once'
	follow '4. Submit a Slurm script'
	{ read -r cgroup && read -r id; } < <(job_field train cgroup id)
	echo "$cgroup" >"$WORK/train.cgroup"
	follow '5. Run something urgent'

	wait_for is_gone "$(<"$WORK/stray")"
	wait_for output_is '' loginctl list-sessions --no-legend
	wait_for kernel_has "$cgroup" frozen 0
	assert_equal "$(kernel_values "$cgroup" memory.max cpu.max)" "$((2 << 30)) 200000 100000"
	IN_GUEST[103_]=$(job_field sweep array_job_id)_
	for job in "${IN_GUEST[103_]}"{1,2}; do
		wait_for job_has "$job" state running
	done
	job_has summary state waiting
	job_has align state waiting
	: >"$WORK/morning"

	follow '6. Collect the results'
	assert_equal "$(stat -c %U "/home/alice/ballast-$id.out")" alice
	follow 'Undoing it'
	run -125 as_user alice ballast run --priority 10 -- true
	assert_contains "$output" MaxUserPriority
}
