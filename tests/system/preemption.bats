# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# Real jobs wait, are preempted and carry on, on every kernel.
# guest: plain
# guest: systemd kernels=5.10,backports matrix
# guest: cgroup=v1 kernels=5.10,6.1 matrix
# guest: systemd cgroup=hybrid kernels=5.10 matrix
# guest: plain sanitized kernels=6.1 matrix

load helpers
load preemption

@test "a checksum is preempted for CPUs, then for memory through swap, and comes out right" {
	local cgroup low

	# What is done to the victim is as by default: only the waits are shorter.
	start_agent RealMemory=50M '[queue default]' MinRunTime=0 Grace=200ms
	background ballast run --name low --cpus 2 --mem 40M -- \
		checksum 24M "$WORK/low.pid" "$WORK/stop" >"$WORK/sum" 2>"$WORK/low.out"
	low=$!
	wait_for is_running low
	cgroup=$(job_field low cgroup)
	kernel_has "$cgroup" cpu.max "200000 100000"
	kernel_has "$cgroup" memory.swap.max 0

	start_job urgent --priority 10 --cpus 1 --
	is_frozen low
	kernel_has "$cgroup" memory.swap.current 0
	wait_for told low "will be suspended in 200ms"
	assert_matches "$(ballast show low)" \
		"preempted for job [0-9]+ \(urgent\) of root, which needs 1 CPU and finds 0 CPUs free; its priority is 10 against 0"
	run -1 ballast resume low
	finish urgent
	wait_for is_running low

	start_job hungry --priority 10 --mem 45M -- hold 30M
	is_frozen low
	assert_between "$(kernel_values "$cgroup" memory.swap.current)" "18 << 20" "26 << 20"
	assert_between "$(kernel_values "$cgroup" memory.current)" 0 "7 << 20"
	finish hungry
	wait_for is_running low
	wait_for kernel_has "$cgroup" memory.swap.max 0

	: >"$WORK/stop"
	wait "$low"
	file_is "$WORK/sum" "$(checksum 24M "$WORK/alone.pid" "$WORK/stop")"
	job_has low suspensions 2
}

@test "a job waits, saying for what; equal jobs never preempt each other; the impossible is refused" {
	start_agent "${QUICK[@]}" Grace=0 PassTime=1h
	start_job first --cpus 1 --
	queue_job large --cpus 2
	told large "waits for 2 CPUs, with 1 CPU free; it is number 1 in the queue; job 1 (first) of root holds 1 CPU"
	ballast run --no-wait --cpus 1 true # a small one passes
	ballast run --no-wait true
	run -75 ballast run --no-wait --priority 10 --cpus 2 true
	run -125 ballast run --cpus 3 true
	assert_contains "$output" "can never fit"
	run -125 ballast run --mem 101M true
	assert_contains "$output" "can never fit"

	reload_agent "${QUICK[@]}" Grace=0 PassTime=0
	wait_for agent_logged reloaded
	run -75 ballast run --no-wait --cpus 1 true
	assert_contains "$output" "(large) of root is ahead of it"
	run -1 ballast update first --cpus 2

	job_has first suspensions 0
	finish first
	wait_for is_running large
}

@test "two users converge to their shares, with exactly one victim, the one that is logged" {
	start_agent "${QUICK[@]}" Grace=0
	start_job -u alice a1 --cpus 1 --
	start_job -u alice a2 --cpus 1 --
	start_job -u bob b1 --cpus 1 --
	is_running a1
	is_frozen a2
	assert_contains "$(events_of a2 suspend)" "alice holds 2 CPUs against a share of 1 CPU"
	run -75 as_user bob ballast run --no-wait --cpus 1 true
	background as_user bob ballast run --name b2 --cpus 1 sleep 100 &>"$WORK/b2.out"
	wait_for told b2 "it is number"
	output_lacks suspended cat "$WORK/a1.out"

	# Alice is at her share, so what Bob frees goes to his next job; then hers resumes.
	finish b1
	wait_for job_has b2 state running
	ballast cancel b2
	wait_for is_running a2
}

@test "kill -9 of the agent during the grace, and during the freeze, loses no job" {
	start_agent "${QUICK[@]}" Grace=1h
	start_job low --cpus 2 --mem 80M -- hold 20M
	queue_job urgent --priority 1 --cpus 1 --mem 90M
	wait_for told low "will be suspended"
	job_has low state running # an answer shows that the agent has finished warning
	kill_agent
	start_agent "${QUICK[@]}" Grace=100ms
	wait_for is_running urgent
	is_frozen low
	assert_equal "$(events_of low preempt_warning | wc -l)" 1

	kill_agent
	is_frozen low
	start_agent
	job_has low displaced_by "$(job_field urgent id)"
	is_frozen low
	kill_agent
	finish urgent
	start_agent
	wait_for is_running low
}
