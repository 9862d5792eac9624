# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# The BPF side across the agent's starts: what was there before it, and what it leaves pinned.
# guest: plain kernels=5.10
# guest: plain matrix

load helpers
load figures

TOP=/sys/fs/cgroup

# The id of the agent's program on sched_wakeup_new.
fork_program() {
	awk 'FNR == 1 { id = "" } $1 == "prog_id:" { id = $2 } $2 == "sched_wakeup_new" { print id }' \
		/proc/"$AGENT_PID"/fdinfo/* | grep .
}

# Pinning a program is much quicker than listing it.
is_loaded() {
	bpftool prog pin id "$1" /sys/fs/bpf/probe && rm /sys/fs/bpf/probe
}

is_unloaded() {
	assert_matches "$(is_loaded "$1" 2>&1)" "get by id \($1\): No such file"
}

@test "a thread that runs while its cgroup is taken up loses no CPU time, and gains none" {
	local busy kernel

	# The sleepers are taken up first, which gives it time to run.
	mkdir -p $TOP/crowded/inner
	start_in $TOP/crowded threads 400 ready "$WORK/crowd" sleep forever
	start_in $TOP/crowded/inner ready "$WORK/busy" burn forever
	busy=$!
	wait_for test -s "$WORK/crowd" -a -s "$WORK/busy"

	start_agent --observe --watch=$TOP/crowded
	kill -KILL "$busy"
	wait_for job_has crowded tasks 401
	wait_for test ! -e "/proc/$busy"
	kernel=$(kernel_cpu_ns $TOP/crowded)
	assert_between "$(job_field crowded cpu_ns)" "$kernel - 1100000" "$kernel + 1100000"
}

@test "what ran before the agent is covered, in nested cgroups that come and go" {
	local early program held

	mkdir -p $TOP/user/inner
	echo +memory >$TOP/cgroup.subtree_control
	echo +memory >$TOP/user/cgroup.subtree_control
	start_in $TOP/user/inner burn 300ms hold 20M threads 2 ready "$WORK/early" sleep forever
	early=$!
	wait_for test -s "$WORK/early"

	start_agent --observe --watch=$TOP/user/inner --watch=$TOP/user PrivateData=yes
	assert_equal "$(job_field inner processes tasks incomplete)" $'1\n3\ntrue'
	assert_equal "$(job_field user processes tasks)" $'1\n3'
	assert_equal "$(task_field "$early" job)" "$(job_field inner id)"
	assert_equal "$(ballast tasks user --json | json '.[].pid')" "$early"
	assert_equal "$(pinned_field ballast-observe/tasks pid "$early")" "$early"
	assert_equal "$(pinned_field ballast-observe/tasks comm 1)" "$(</proc/1/comm)"

	mkdir -p $TOP/user/job/step/task_0
	start_in $TOP/user/job/step/task_0 burn 300ms hold 30M storm 5 free all
	wait $!
	rmdir $TOP/user/job{/step{/task_0,},}
	assert_equal "$(job_field user processes tasks)" $'7\n3'
	held=$(stat_field $TOP/user/inner/memory.stat anon)
	assert_near "$(job_field user anon_peak_bytes)" "$held + (30 << 20)" 10
	assert_near "$(job_field inner anon_peak_bytes)" "$held" 5
	cpu_matches user 2

	assert_equal "$(as_user alice ballast tasks --json | json '.[].uid' | sort -u)" 2001
	output_lacks root as_user alice ballast tasks --exited
	program=$(fork_program)
	is_loaded "$program"
	stop_agent
	[[ ! -e /sys/fs/bpf/ballast-observe ]]
	wait_for is_unloaded "$program"
}

@test "new programs replace the old in the middle of a storm, and lose or double nothing" {
	local program

	# The kernel rewrites a tracepoint's code when its programs go from one to two, and QEMU can
	# run a stale copy of hot code and panic. With an observer's programs there too, it need not.
	BALLAST_RUN_DIR=$WORK background ballastd --observe --config /dev/null &>/dev/null
	wait_for -t 60 test -S "$WORK/observer.sock"
	start_agent
	program=$(fork_program)
	is_loaded "$program"
	start_job storm -- 'then' storm-until "$WORK/enough" ready "$WORK/over"
	restart_agent
	: >"$WORK/enough"
	wait_for test -s "$WORK/over"
	assert_equal "$(job_field storm processes tasks incomplete)" $(($(<"$WORK/storm.out") + 1))$'\n1\nfalse'
	cpu_matches storm 1
	wait_for is_unloaded "$program"
}

@test "maps of another layout are replaced, and the job's figures marked" {
	umount /sys/fs/bpf
	start_agent
	start_job old -- burn 300ms storm 3
	kill_agent
	spoil_map_layout

	start_agent
	agent_logged 'counting starts afresh'
	assert_equal "$(job_field old state tasks incomplete)" $'running\n1\ntrue'
	cpu_matches old 2
}

health() {
	ballast status --json | json ".health.$1"
}

tracks_at_most() {
	assert_between "$(health tasks_tracked)" 1 "$1"
}

is_tracked() {
	pinned_field ballast/tasks pid "$1"
}

@test "a full map is counted and shown, and a task left out is taken up when there is room" {
	local crowd late

	start_agent MaxTasks=150 SampleInterval=100ms
	assert_equal "$(health failed_inserts)" 0
	start_job crowd -- threads 150
	crowd=$(<"$WORK/crowd.pid")
	background workload burn forever
	late=$!
	assert_equal "$(health tasks_tracked)" 150
	assert_between "$(health failed_inserts)" 20 '1 << 30'
	job_has crowd incomplete true
	wait_for agent_logged MaxTasks
	run -0 ballast tasks crowd
	assert_matches "$output" "$crowd +root +1 +151 "
	assert_contains "$output" 'more tasks than it can track'

	kill "$crowd"
	wait_for tracks_at_most 140
	wait_for is_tracked "$late"
}

@test "dropped steps, a move during a regroup, a full event queue, a sweep, and what cannot be watched" {
	probes-test
}
