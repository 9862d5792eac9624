# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# The maps on a small node: how large they are, and that they count all the same.
# guest: plain kernels=5.10,6.1,6.12,backports matrix

load helpers
load figures

TOP=/sys/fs/cgroup

maps_bytes() {
	awk 'FNR == 1 { is_map = 0 } $1 == "map_type:" { is_map = 1 } is_map && $1 == "memlock:" { sum += $2 }
		END { print sum }' /proc/"$AGENT_PID"/fdinfo/*
}

# map_has MAP FIELD VALUE. The flag 1 is BPF_F_NO_PREALLOC.
map_has() {
	assert_equal "$(bpftool --json map show pinned "/sys/fs/bpf/ballast/$1" | json ".$2")" "$3"
}

spare_tasks_between() {
	assert_between "$(bpftool --json map dump pinned /sys/fs/bpf/ballast/spare_tasks | grep -o '"address"' | wc -l)" "$1" "$2"
}

# start_agent_in CGROUP: its maps are charged there.
start_agent_in() {
	local ours

	ours=$(<"/proc/$BASHPID/cgroup")
	echo "$BASHPID" >"$1/cgroup.procs"
	start_agent History=no Recording=no
	echo "$BASHPID" >"$TOP${ours#0::}/cgroup.procs"
}

make_memory_cgroup() {
	echo +memory >$TOP/cgroup.subtree_control
	mkdir -p "$1"
}

@test "the maps are small, and count a job with 5,000 threads" {
	start_agent
	if kernel_at_least 6.4; then # which first gives a map's true size
		assert_between "$(maps_bytes)" '1 << 20' '4 << 20'
	fi
	start_job crowd -- threads 5000
	assert_equal "$(job_field crowd tasks incomplete)" $'5001\nfalse'
	assert_equal "$(ballast status --json | json .health.failed_inserts)" 0
	output_lacks 'run-time allocation' dmesg
}

@test "tasks are counted while the kernel has no memory for their entries, across a restart too" {
	kernel_at_least 6.1 || skip "every entry is allocated at the start"
	make_memory_cgroup $TOP/starved
	start_agent_in $TOP/starved
	map_has tasks flags 1
	start_job crowd -- 'then' await "$WORK/go" threads 800 storm 20 burn 200ms ready "$WORK/all"
	echo "$AGENT_PID" >$TOP/cgroup.procs
	echo 0 >$TOP/starved/memory.swap.max # what is swapped out could never come back
	echo 0 >$TOP/starved/memory.max

	: >"$WORK/go"
	wait_for test -s "$WORK/all"
	spare_tasks_between 400 900
	assert_equal "$(job_field crowd tasks processes incomplete)" $'801\n21\nfalse'
	restart_agent
	assert_equal "$(job_field crowd tasks processes incomplete)" $'801\n21\nfalse'
	cpu_matches crowd 2
	assert_equal "$(ballast status --json | json .health.failed_inserts)" 0

	ballast cancel crowd
	wait_for job_has crowd tasks 0
	wait_for spare_tasks_between 0 10
}

@test "an agent under a memory limit allocates every entry at the start" {
	make_memory_cgroup $TOP/limited/inner
	echo 500M >$TOP/limited/memory.max
	start_agent_in $TOP/limited/inner
	map_has tasks flags 0
	map_has jobs flags 0
}

@test "maps that were sized for another node are kept with their jobs, until none is left" {
	local threads pids

	threads=$(</proc/sys/kernel/threads-max) pids=$(</proc/sys/kernel/pid_max)
	start_agent
	map_has tasks max_entries 32768
	start_job kept -- burn 200ms threads 3
	kill_agent

	# As after memory has been added.
	echo 65536 | tee /proc/sys/kernel/{threads-max,pid_max} >/dev/null
	start_agent
	map_has tasks max_entries 32768
	assert_equal "$(job_field kept tasks incomplete)" $'4\nfalse'
	cpu_matches kept 2
	ballast cancel kept
	wait_for job_has kept state cancelled
	restart_agent
	echo "$threads" >/proc/sys/kernel/threads-max
	echo "$pids" >/proc/sys/kernel/pid_max
	map_has tasks max_entries 65536
}
