# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# Thread hints, --pin and --tasks-max.
# guest: plain kernels=6.12
# guest: cgroup=v1 kernels=6.1
# guest: plain kernels=5.10,6.1,backports matrix
# guest: systemd kernels=6.12 matrix
# guest: systemd cgroup=hybrid kernels=5.10 matrix

load helpers
load preemption

CPU1=/sys/devices/system/cpu/cpu1/online

@test "programs start as many threads as the job has CPUs, unless the user or the queue says not" {
	start_agent '[queue bare]' ThreadHints=no
	output_is $'1\n1\n0-1' as_user alice ballast run --cpus 1 -- \
		sh -c 'nproc; openmp; sed -n "s/^Cpus_allowed_list:\t//p" /proc/self/status'
	output_is 3 env OMP_NUM_THREADS=3 ballast run --cpus 1 -- openmp
	output_is 2 ballast run --cpus 1 --queue bare -- openmp
	output_is 1 ballast run --cpus 2 -- ballast run --cpus 1 -- nproc
}

@test "a pinned job has its core to itself, through preemption and hot-plug" {
	start_agent "${QUICK[@]}" Grace=0
	start_job -u bob shared --cpus 1 -- say hello
	ballast update shared --priority 9
	start_job -u alice low --cpus 1 --pin -- say hello
	job_is_on low 1
	job_is_on shared 0

	start_job urgent --cpus 1 --pin --priority 5 -- say hello
	is_frozen low
	job_is_on urgent 1
	job_is_on shared 0
	ballast cancel urgent
	wait_for kernel_says_frozen low 0
	job_is_on low 1

	echo 0 >$CPU1
	wait_for told low 'has 0 of its 1 CPUs online'
	echo 1 >$CPU1
	wait_for job_is_on low 1
	wait_for job_is_on shared 0
}

@test "a job cannot pass its --tasks-max, and is told" {
	start_agent
	run -120 as_user alice ballast run --tasks-max 3 -- workload fork 3 sleep 1s
	assert_contains "$output" 'Resource temporarily unavailable'
	assert_contains "$output" 'was refused a new process or thread: its --tasks-max is 3'
	# Once those have ended, systemd may take the count away with the cgroup.
	assert_matches "$output" 'was refused a new process.*ending 2 processes'

	start_job -u alice later -- 'then' await "$WORK/go" fork 2
	ballast update later --tasks-max 2
	kernel_has "$(job_field later cgroup)" pids.max 2
	touch "$WORK/go"
	wait_for told later 'its --tasks-max is 2'
}
