# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# Who is preempted, and how: warnings, queues, steps, locked memory, overcommitment and watts.
# guest: plain sanitized kernels=6.1 matrix
# guest: plain matrix
# guest: systemd kernels=5.10,backports matrix
# guest: cgroup=v1 kernels=5.10,6.1 matrix

load helpers
load figures
load preemption

@test "a warning comes with a signal, and is withdrawn when the demand goes" {
	start_agent "${QUICK[@]}" Grace=1h
	# shellcheck disable=SC2016
	background ballast run --name low --cpus 2 --warn-signal USR1 -- bash -c \
		'trap "echo saving" USR1; echo $$ >"$0"; while :; do read -rt 0.1 <>/run/guest/never; done' \
		"$WORK/low.pid" &>"$WORK/low.out"
	wait_for is_running low
	queue_job urgent --priority 1 --cpus 1
	wait_for told low saving
	wait_for told low "will be suspended in 1h"
	ballast cancel urgent
	wait_for told low withdrawn
	is_running low
}

@test "locked memory is not freed by suspending; auto then kills, and never a protected step" {
	local low

	start_agent "${QUICK[@]}" Grace=0
	start_job safe --priority -5 --protect --mem 30M -- hold 20M
	start_job low --mem 70M -- lock 60M
	low=$!
	wait_for holds_memory low
	queue_job urgent --priority 1 --mem 60M
	assert_lacks "$(<"$WORK/urgent.out")" "other jobs are being preempted for it"
	is_running low

	reload_agent "${QUICK[@]}" Grace=100ms Action=auto
	wait_for is_running urgent
	wait "$low" || assert_equal $? 143
	job_has low state preempted
	job_has safe suspensions 0
}

holds_memory() {
	assert_between "$(job_field "$1" anon_bytes)" "50 << 20" "99 << 20"
}

@test "a queue is for its users, borrows what is idle, and gives it back" {
	start_agent "${QUICK[@]}" Grace=0 '[queue lab]' Guarantee=50% Users=@bob MaxUserPriority=5
	run -125 as_user alice ballast run --queue lab true
	assert_contains "$output" "only for @bob"
	run -125 as_user bob ballast run --queue lab --priority 6 true
	start_job own --priority 9 --cpus 1 --
	start_job borrowed --priority 9 --cpus 1 --
	start_job -u bob owner --queue lab --cpus 1 --
	is_running own
	is_frozen borrowed
	assert_contains "$(job_field borrowed reason)" "holds 2 CPUs against a guarantee of 1 CPU"
	assert_contains "$(ballast status)" "lab holds"
}

@test "a step is preempted alone, and its protected command runs on" {
	start_agent "${QUICK[@]}" Grace=0
	start_job master --protect --cpus 2 --
	start_job worker --job master --cpus 1 --
	start_job urgent --priority 1 --cpus 1 --
	is_frozen worker
	is_running master
	finish urgent
	wait_for is_running worker
}

@test "overcommitted, the least deserving gives way before the OOM killer, and cache does not count" {
	local kills

	kills=$(stat_field /proc/vmstat oom_kill)
	start_agent SampleInterval=200ms RealMemory=200M '[queue default]' Basis=measured
	blockdev --flushbufs /dev/vda # what is cached already is charged to someone else
	background ballast run --name reader --priority -1 --mem 160M -- bash -c \
		"head -c 100M /dev/vda >/dev/null; echo \$\$ >$WORK/reader.pid; exec sleep 100"
	wait_for test -s "$WORK/reader.pid"
	start_job low --mem 100M -- hold 90M
	start_job high --priority 1 --mem 100M -- hold 40M 'then' await "$WORK/grow" hold 55M \
		ready "$WORK/grown"
	assert_between "$(job_field reader cache_bytes)" "20 << 20" "160 << 20"
	job_has low suspensions 0

	: >"$WORK/grow"
	wait_for is_frozen low
	wait_for test -s "$WORK/grown"
	is_running high
	is_running reader
	assert_contains "$(job_field low reason)" "real use is within 10%"
	assert_equal "$(stat_field /proc/vmstat oom_kill)" "$kills"
	finish high
	wait_for is_running low
}

@test "a job that waits for watts preempts a lower priority, and not an equal one" {
	# Each busy CPU adds 100 W, at any frequency, and the cap has room for one.
	mount -t tmpfs made-up /sys/devices/system/cpu/cpufreq
	echo "Entity=any Type=Node IdleWatts=100 MaxWatts=300 DownWatts=0 PowerSaveWatts=0" \
		>"$WORK/layout"
	start_agent PowerMeter=model PowerLayout="$WORK/layout" PowerCap=10000 "${QUICK[@]}" Grace=0
	start_job low --cpus 1 -- 'then' burn 1000s
	reload_agent PowerMeter=model PowerLayout="$WORK/layout" PowerCap=270 "${QUICK[@]}" Grace=0
	wait_for agent_logged reloaded
	queue_job equal --cpus 1
	told equal "waits for power"
	is_running low
	ballast cancel equal

	start_job urgent --priority 1 --cpus 1 -- 'then' burn 1000s
	is_frozen low
	assert_matches "$(job_field low reason)" "needs 1 CPU and [0-9.]+ W"
	finish urgent
	wait_for is_running low
}

@test "memory in use outside jobs is not free, and status names who has it" {
	local free

	start_agent SampleInterval=200ms
	background workload name squatter hold 150M ready "$WORK/squatter.pid" sleep forever
	wait_for test -s "$WORK/squatter.pid"
	assert_matches "$(ballast status)" "Outside .* squatter 15[01](\.[0-9])?M"
	free=$(ballast status --json | json .free.mem_bytes)
	queue_job large --mem $(((free >> 20) + 60))M
	told large "in use outside jobs"
	finish squatter
	wait_for is_running large
}

# throttle_disk BYTES_A_SECOND: for the cgroup "stuck". 0 is no limit.
throttle_disk() {
	echo "$(</sys/block/vda/dev) $1" >"$WORK/blkio/stuck/blkio.throttle.read_bps_device"
}

waits_for_disk() {
	assert_contains "$(<"/proc/$(<"$WORK/$1.pid")/stack")" blkdev_
}

@test "a victim whose freeze never completes is thawed, shown as running, and replaced" {
	# A task that waits for a disk is in a sleep that neither freezer can end.
	mkdir "$WORK/blkio"
	mount -t cgroup -o blkio none "$WORK/blkio"
	mkdir -p "$WORK/blkio/stuck"
	throttle_disk 2
	start_agent "${QUICK[@]}" Grace=0
	start_job other --cpus 1 --
	# shellcheck disable=SC2016 # for the inner shell
	background ballast run --name stuck --cpus 1 -- sh -c 'echo $$ | tee "$0/blkio/stuck/cgroup.procs" >"$0/stuck.pid"
		exec dd if=/dev/vda of=/dev/null bs=4k iflag=direct' "$WORK" &>"$WORK/stuck.out"
	wait_for test -s "$WORK/stuck.pid"
	wait_for waits_for_disk stuck

	queue_job urgent --priority 1 --cpus 1
	job_has stuck state running
	wait_for is_running urgent
	is_frozen other
	wait_for told stuck "could not be suspended"
	is_not_freezing "$(job_field stuck cgroup)"
}

teardown() {
	[[ ! -d $WORK/blkio/stuck ]] || throttle_disk 0
	clean_up
}

# family_is CLIENT STATE: a ballast run, and the child that is to become the command.
family_is() {
	local pid

	for pid in "$1" $(<"/proc/$1/task/$1/children"); do
		grep -q "^State:.$2" "/proc/$pid/status" || return
	done
}

@test "a waiting job that Ctrl-Z stops keeps its place, holds nothing, and loses no time" {
	local client

	start_agent "${QUICK[@]}" PassTime=0
	start_job first --cpus 2 --
	set -m # the kernel drops SIGTSTP in an orphaned process group
	background ballast run --name stopped --cpus 2 --time 2s -- test ! -e "$WORK/later.pid" \
		&>"$WORK/stopped.out"
	set +m
	client=$!
	wait_for job_has stopped state waiting
	kill -TSTP -- "-$client"
	wait_for family_is "$client" T

	# The one behind it runs for longer than the stopped one may.
	queue_job behind --cpus 2 --time 2500ms
	finish first
	wait_for job_has behind state timeout
	job_has stopped state waiting

	start_job next --cpus 2 --
	queue_job later --cpus 2
	kill -CONT -- "-$client"
	wait_for family_is "$client" S
	finish next
	wait "$client"
	job_has stopped state completed
}

@test "under Victims=planner the kernel freezes what plan preempt --live and its snapshot name" {
	local rules=("${QUICK[@]}" Victims=planner) table

	start_agent "${rules[@]}" Grace=1h
	start_job -u alice one --cpus 1 --
	start_job -u alice two --cpus 0.5 --
	start_job -u alice three --cpus 0.5 --
	# The promises would take the first job, which is enough alone.
	queue_job urgent --priority 1 --cpus 1
	wait_for told two "the planner chose it"
	wait_for told three "the planner chose it"
	table=$(ballast plan preempt --live)
	ballast plan preempt --live --snapshot >"$WORK/snapshot.json"
	output_is "$table" ballast plan preempt "$WORK/snapshot.json"
	assert_equal "$(awk '$2 == "alice" { printf "%s:%s ", $1, $NF }' <<<"$table")" \
		"$(job_field one id):- $(job_field two id):0 $(job_field three id):0 "
	ballast plan preempt --live --queue default --json >"$WORK/plan.json"
	assert_equal "$(json ".victims.$(job_field three id)[0]" <"$WORK/plan.json")" 0

	reload_agent "${rules[@]}" Grace=0
	wait_for is_running urgent
	is_frozen two
	is_frozen three
	is_running one
}

@test "a pipeline of two jobs that do not fit together is told why it hangs" {
	start_agent "${QUICK[@]}"
	background sh -c 'ballast run --cpus 2 -- seq 100000 | cat | ballast run --cpus 1 -- wc -l' \
		&>"$WORK/pipeline.out"
	wait_for told pipeline "shares a pipeline with job"
	assert_contains "$(ballast events)" blocked
}

@test "a job that is blocked on a lock of its frozen victim is told whose it is" {
	start_agent "${QUICK[@]}" Grace=0
	# shellcheck disable=SC2016 # for the inner shell
	background ballast run --name low --cpus 2 -- sh -c \
		'exec 9>"$0/lock"; flock 9; echo $$ >"$0/low.pid"; exec sleep 1000' "$WORK" &>"$WORK/low.out"
	wait_for is_running low
	background ballast run --name urgent --priority 1 --cpus 1 -- flock "$WORK/lock" true \
		&>"$WORK/urgent.out"
	wait_for told urgent "is blocked on a file lock that job $(job_field low id) (low) of root holds"
	is_frozen low
	wait_for told low "holds a file lock on which job $(job_field urgent id) (urgent)"
	ballast cancel low
	wait_for job_has urgent state completed
}
