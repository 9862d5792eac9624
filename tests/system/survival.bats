# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# When the node itself is in trouble, the agent keeps enforcing, or says what it cannot do.
# pins.bats has full maps, restart.bats a second agent, and access.bats hostile clients.
# guest: plain memory=320 kernels=6.12
# guest: plain memory=320 matrix

load helpers
load figures

STATE=/var/lib/ballast
POLICY=/sys/devices/system/cpu/cpufreq/policy0

teardown() {
	[[ ! ${THREADS_MAX:-} ]] || echo "$THREADS_MAX" >/proc/sys/kernel/threads-max
	[[ ! ${SWAP_IS_SMALL:-} ]] || { swapoff /dev/vda && mkswap -q /dev/vda; }
	echo 1 >/sys/devices/system/cpu/cpu1/online
	clean_up
}

# A new job is killed at its ceiling, and a running one can be frozen and thawed.
still_enforces() {
	local cgroup

	run -137 ballast run --mem 16M --cpus 1 -- workload hold 40M
	cgroup=$(job_field "$1" cgroup)
	ballast suspend "$1"
	kernel_has "$cgroup" frozen 1
	ballast resume "$1"
	kernel_has "$cgroup" frozen 0
}

@test "the node runs out of memory and swap: the hog dies, and the agent and a small job do not" {
	swapoff /dev/vda
	mkswap -q /dev/vda 8192
	swapon /dev/vda
	SWAP_IS_SMALL=1
	start_agent SampleInterval=100ms
	start_job small --mem 32M -- hold 4M
	swapped=$(stat_field "/proc/$AGENT_PID/status" VmSwap:)

	run -137 choom -n 500 -- workload hold 200M hold 200M
	assert_between "$(stat_field /proc/vmstat oom_kill)" 1 100
	assert_between "$(stat_field "/proc/$AGENT_PID/status" VmSwap:)" 0 "$swapped"
	job_has small state running
	still_enforces small
}

@test "a fork bomb that takes every task of the node, and fills the map, ends at its time limit" {
	local tasks=(/proc/[1-9]*/task/*) status=0

	start_agent SampleInterval=100ms KillWait=300ms MaxTasks=$((${#tasks[@]} + 60))
	start_job small --mem 32M -- hold 1M
	THREADS_MAX=$(</proc/sys/kernel/threads-max)
	echo $((${#tasks[@]} + 120)) >/proc/sys/kernel/threads-max
	as_user alice ballast run --name bomb --time 2s -- workload bomb forever || status=$?
	echo "$THREADS_MAX" >/proc/sys/kernel/threads-max

	assert_equal "$status $(job_field bomb state incomplete | xargs)" '137 timeout true'
	cgroup=$(job_field bomb cgroup)
	[[ ! -e $cgroup ]]
	run -1 pgrep -u alice -r R,S,D
	wait_for agent_logged MaxTasks
	still_enforces small
}

@test "on a full disk, and a read-only one, jobs are limited, frozen and kept across a crash" {
	local cgroup

	mkdir -p $STATE
	mount -t tmpfs -o size=1M state $STATE
	start_agent History=no
	run -1 cp /dev/zero $STATE/filler
	assert_contains "$output" 'No space left'
	start_job late --mem 32M --cpus 0.5 -- hold 1M
	cgroup=$(job_field late cgroup)
	ballast suspend late
	assert_contains "$(ballast status)" 'No space left on device'

	kill_agent
	rm $STATE/filler
	mount -o remount,ro $STATE
	start_agent
	job_has late state suspended
	assert_equal "$(kernel_values "$cgroup" frozen cpu.max)" '1 50000 100000'
	ballast resume late
	still_enforces late
	assert_contains "$(ballast status)" 'Read-only file system'
	run -1 ballast power cap 100
	assert_contains "$output" 'Read-only file system'

	mount -o remount,rw $STATE
	wait_for test -s "$STATE/jobs/$(job_field late id).json"
	stop_agent
	kernel_has "$cgroup" cpu.max 'max 100000'
}

@test "a truncated journal loses no original" {
	local cgroup

	# Or an idle node may be under the cap with nothing shed.
	echo performance >$POLICY/scaling_governor
	start_agent SampleInterval=100ms
	start_job held --cpus 0.5 -- hold 1M
	cgroup=$(job_field held cgroup)
	ballast suspend held
	ballast power cap 75
	wait_for file_is $POLICY/scaling_max_freq 1200000
	kill_agent
	truncate -s 70 $STATE/journal

	start_agent
	stop_agent
	file_is $POLICY/scaling_max_freq 3000000
	assert_equal "$(kernel_values "$cgroup" frozen cpu.max)" '0 max 100000'
}

@test "a CPU goes and comes back under a busy job and a cap" {
	local cgroup

	start_agent SampleInterval=100ms
	start_job busy -- 'then' fork 1 burn forever
	cgroup=$(job_field busy cgroup)
	ballast power cap 75
	wait_for file_is ${POLICY%0}1/scaling_max_freq 1200000

	echo 0 >/sys/devices/system/cpu/cpu1/online
	assert_equal "$(ballast load --json --interval 100ms | json '.cpus|length')" 1
	ballast power cap off
	wait_for file_is $POLICY/scaling_max_freq 3000000
	echo 1 >/sys/devices/system/cpu/cpu1/online
	wait_for file_is ${POLICY%0}1/scaling_max_freq 3000000
	wait_for has_used "$cgroup" 1500
	cpu_matches busy 1
	assert_equal "$(job_field busy processes tasks incomplete | xargs)" '2 2 false'

	ballast power cap 75
	wait_for file_is ${POLICY%0}1/scaling_max_freq 1200000
	echo 0 >/sys/devices/system/cpu/cpu1/online
	end_agent TERM 1
	agent_logged 'cannot put'
	echo 1 >/sys/devices/system/cpu/cpu1/online
	ballast restore
	wait_for file_is ${POLICY%0}1/scaling_max_freq 3000000
}

whole_seconds() {
	local value

	value=$(job_field "$@")
	echo "${value%.*}"
}

@test "a step of the clock ends no job, bends no record and empties no history" {
	start_agent SampleInterval=100ms
	ballast run --name earlier -- true
	wait_for output_matches earlier ballast history
	start_job timed --time 1h -- 'then' await "$WORK/go" exit 0

	date -s '+10 years'
	wait_for agent_logged 'the clock'
	ballast run --name later -- true
	job_has timed state running
	wait_for output_matches later ballast history
	assert_contains "$(ballast history)" earlier

	date -s '-10 years -1 day'
	: >"$WORK/go"
	wait_for job_has timed state completed
	began=$(whole_seconds timed start_time)
	assert_between "$(whole_seconds timed end_time)" "$began" "$began + 120"
	date -s '+1 day'
}

@test "cgroups that are removed from under it: the job is said to be loose, and new ones start" {
	local cgroup client

	start_agent SampleInterval=100ms
	start_job loose --mem 32M -- 'then' await "$WORK/go" exit 6
	client=$!
	cgroup=$(job_field loose cgroup)
	cat "$WORK/loose.pid" >/sys/fs/cgroup/cgroup.procs
	rmdir "$cgroup/step_0" "$cgroup" "${cgroup%/*}"

	wait_for job_has loose state failed
	wait_for grep -q 'no longer limited' "$WORK/loose.out"
	start_job next --mem 32M -- hold 1M
	kernel_has "$(job_field next cgroup)" memory.max $((32 << 20))
	wait_for output_matches '^[0-9]+$' cat "${cgroup%/*}/memory.max"
	: >"$WORK/go"
	wait "$client" || status=$?
	assert_equal "$status" 6
}
