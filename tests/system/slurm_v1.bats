# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# Slurm's cgroup v1 layout, as a made-up tree in real v1 hierarchies.
# guest: cgroup=v1 kernels=6.1
# guest: cgroup=v1 kernels=5.10 matrix

load helpers

@test "a job in several v1 hierarchies is one job, whose limit stands and gains one on swap" {
	local job=slurm_n1/uid_2001/job_9 top=/sys/fs/cgroup

	start_agent AllowedSwapSpace=50 '[slurm]' Enforce=yes
	mkdir $top/memory/slurm_n1
	echo 1 >$top/memory/slurm_n1/memory.use_hierarchy # as Slurm does; the default only from 5.11
	mkdir -p $top/{freezer,memory}/$job/step_batch
	echo 100M >$top/memory/$job/memory.limit_in_bytes
	# shellcheck disable=SC2016 # for the inner shell
	background bash -c 'for cgroup; do echo $$ >"$cgroup/cgroup.procs"; done
		exec workload hold 30M ready "$0" sleep forever' "$WORK/ready" $top/{freezer,memory}/$job/step_batch
	wait_for test -s "$WORK/ready"

	assert_equal "$(ballast jobs --json | json '.[].slurm_job_id' '.[].uid')" $'9\n2001'
	assert_between "$(job_field slurm-9 anon_bytes)" '30 << 20' '40 << 20'
	wait_for file_is $top/memory/$job/memory.memsw.limit_in_bytes $((150 << 20))
	file_is $top/memory/$job/memory.limit_in_bytes $((100 << 20))
	run -1 ballast suspend slurm-9
	assert_contains "$output" 'cgroup v1'
}
