# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# A job's processes that move to other cgroups are counted with it, and on request limited with it.
# guest: plain kernels=5.10
# guest: plain matrix
# guest: plain cgroup=v1 kernels=5.10,6.1 matrix
# shellcheck disable=SC2016 # single quotes hold commands for another shell

load helpers

MIB=$((1 << 20))

# An empty cgroup outside every job, as a container runtime would make.
make_box() {
	BOX=/sys/fs/cgroup/$(! is_v1 || echo memory/)$1.scope
	mkdir "$BOX"
}

# start_escaping NAME [OPTION]... -- ACTION...: the job's shell stays, and its child moves to $BOX.
start_escaping() {
	local name=$1 options=()

	shift
	while [[ $1 != -- ]]; do options+=("$1") && shift; done
	background ballast run --name "$name" "${options[@]}" -- sh -c \
		'box=$1; shift; (echo 0 >"$box/cgroup.procs" && exec workload "$@") & wait' - "$BOX" "${@:2}" \
		&>"$WORK/$name.out"
}

field_between() {
	assert_between "$(job_field "$1" "$2")" "$3" "$4"
}

@test "what descends from a job is counted with it wherever it goes, with its true peak" {
	local usage

	start_agent
	make_box box
	# The last to arrive must sleep at the top too, since a peak within one tick is not seen.
	start_escaping job --mem 64M -- await "$WORK/go" fork 3 burn 300ms hold 30M meet 4 \
		sleep 20ms free all ready "$WORK/pids" await "$WORK/end"
	client=$!
	wait_for grep -q 'not limited, suspended or ended' "$WORK/job.out"
	is_v1 || wait_for job_has job 'followed_cgroups[0]' "$BOX"
	: >"$WORK/go"
	wait_for output_is 4 grep -c . "$WORK/pids"

	assert_contains "$(ballast tasks job --json)" "\"pid\": $(tail -1 "$WORK/pids"),"
	kernel_has "$BOX" memory.max max
	: >"$WORK/end"
	wait "$client"
	job_has job processes 5
	field_between job anon_peak_bytes "117 * MIB" "126 * MIB"
	grep -q 'FollowProcesses=yes would have ended it' "$WORK/job.out"
	if is_v1; then
		job_has job memory_summed true
		field_between job cpu_ns 1200000000 3000000000
	else
		job_has job memory_summed false
		job_has job 'followed_cgroups[0]' "$BOX"
		read -r _ usage <"$BOX/cpu.stat"
		field_between job cpu_ns "$usage * 1000" "$usage * 1000 + 300000000"
	fi
}

@test "a process among strangers is counted alone, and the strangers are not" {
	start_agent
	make_box shared
	background sh -c 'echo 0 >"$1/cgroup.procs"; exec workload hold 50M ready "$2" burn forever' \
		- "$BOX" "$WORK/stranger"
	wait_for test -s "$WORK/stranger"
	start_escaping job -- hold 40M fork 2 ready "$WORK/pids" sleep forever
	wait_for output_is 3 grep -c . "$WORK/pids"

	wait_for field_between job anon_bytes "39 * MIB" "45 * MIB"
	job_has job tasks 4
	job_has job followed_cgroups null
	field_between job cpu_ns 0 900000000
}

@test "under FollowProcesses=yes the sum is held to the ceiling" {
	start_agent FollowProcesses=yes
	make_box box
	background ballast run --name job --mem 100M -- sh -c \
		'workload hold 60M ready "$2/inside" sleep forever &
		(echo 0 >"$1/cgroup.procs" && exec workload ready "$2/outside" await "$2/go" hold 60M sleep forever) & wait' \
		- "$BOX" "$WORK"
	wait_for test -s "$WORK/inside" -a -s "$WORK/outside"
	if is_v1; then
		wait_for grep -q 'memory:/ballast/1/step_0' "/proc/$(<"$WORK/outside")/cgroup"
	else
		wait_for kernel_has "$BOX" memory.max $((100 * MIB))
	fi

	: >"$WORK/go"
	if is_v1; then
		wait_for job_has job oom_kills 1
	else
		wait_for job_has job state oom
		is_gone "$(<"$WORK/outside")"
		kernel_has "$BOX" memory.max max
	fi
	field_between job anon_peak_bytes "95 * MIB" "122 * MIB"
}

is_frozen() {
	local cgroup=$BOX

	! is_v1 || cgroup=$(job_field job cgroup)/step_0
	grep -qx "$1" "$cgroup/cgroup.procs" && kernel_has "$cgroup" frozen "$2"
}

@test "under FollowProcesses=yes it is suspended and ended with the job, through a crash" {
	local pid

	start_agent FollowProcesses=yes KillWait=1s
	make_box box
	start_escaping job --cpus 0.5 -- ready "$WORK/pid" await "$WORK/go" hold 20M ready "$WORK/held" burn forever
	wait_for test -s "$WORK/pid"
	pid=$(<"$WORK/pid")
	is_v1 || wait_for kernel_has "$BOX" cpu.max '50000 100000'
	wait_for is_frozen "$pid" 0
	: >"$WORK/go"
	wait_for test -s "$WORK/held"
	ballast suspend job
	is_frozen "$pid" 1

	kill_agent
	start_agent
	field_between job anon_bytes "20 * MIB" "23 * MIB"
	field_between job anon_peak_bytes "20 * MIB" "23 * MIB"
	is_frozen "$pid" 1
	ballast resume job
	is_frozen "$pid" 0
	ballast cancel job
	is_gone "$pid"
}

@test "what a process took elsewhere while the agent was away stays in the figures, with its waits" {
	start_agent FollowProcesses=yes
	make_box box
	is_v1 || move=(clone-into "$BOX")
	background ballast run --name job --cpus 0.1 -- sh -c 'workload "$@" & wait' - \
		ready "$WORK/up" await "$WORK/go" "${move[@]}" hold 30M ready "$WORK/pid" burn forever
	wait_for test -s "$WORK/up"
	kill_agent
	! is_v1 || cat "$WORK/up" >"$BOX/cgroup.procs"
	: >"$WORK/go"
	wait_for test -s "$WORK/pid"

	start_agent
	wait_for is_frozen "$(<"$WORK/pid")" 0
	field_between job anon_bytes "29 * MIB" "33 * MIB"
	field_between job anon_peak_bytes "29 * MIB" "33 * MIB"
	is_v1 || wait_for output_matches '^[2-9]' job_field job cpu_wait_seconds
}

@test "a tmux server outside the job is named, and one inside is not" {
	start_agent
	run -0 as_user alice ballast run --name inside -- tmux new -d 'sleep 100'
	assert_lacks "$output" 'ballast submit'
	job_has inside outside_daemons null

	as_user alice tmux new -d 'sleep 100' 3>&-
	run -0 as_user alice ballast run --name outside --mem 64M -- tmux new -d 'sleep 100'
	assert_contains "$output" 'use ballast submit'
	job_has outside 'outside_daemons[0]' tmux
}
