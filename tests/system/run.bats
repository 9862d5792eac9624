# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# ballast run feels like running the command itself.
# guest: plain kernels=6.12
# guest: systemd kernels=backports
# guest: cgroup=v1 kernels=6.1
# guest: systemd cgroup=hybrid kernels=5.10
# guest: plain matrix
# guest: systemd kernels=5.10 matrix
# guest: cgroup=v1 kernels=5.10 matrix
# guest: plain sanitized kernels=6.1 matrix
# shellcheck disable=SC2016 # single quotes hold commands for another shell

load helpers

setup_file() {
	start_agent KillWait=500ms
}

@test "it exits as the command does, and the record agrees" {
	run -0 as_user alice ballast run --name fine --report "$WORK/fine.json" -- true
	[[ ! $output ]]
	assert_equal "$(json state exit_code user uid source processes <"$WORK/fine.json" | xargs)" \
		'completed 0 alice 2001 run 1'
	run -3 ballast run --name three -- workload exit 3
	assert_equal "$(job_field three state exit_code | xargs)" 'failed 3'
	run -139 ballast run --name crash -- sh -c 'kill -SEGV $$'
	assert_equal "$(job_field crash exit_code reason | xargs)" '139 was killed by SIGSEGV'
	run -127 ballast run -- /no/such/program
	assert_contains "$output" 'cannot run /no/such/program: No such file'
	run -126 ballast run -- /etc/passwd
}

@test "the command has the caller's identity, environment, pipes and affinity" {
	output=$(cd /run && echo piped | WORD=kept as_user alice taskset 2 ballast run -- sh -c '
		read -r line; read -r adjustment </proc/self/oom_score_adj
		echo "$line $WORD $PWD $(id -u) $adjustment $(taskset -p $$)"')
	assert_matches "$output" '^piped kept /run 2001 0 .* mask: 2$'
	ballast run -- yes | read -r
	assert_equal "${PIPESTATUS[0]}" 141
}

@test "Ctrl-Z, fg and Ctrl-C work at a terminal" {
	as_user alice terminal \
		type 'ballast run -- sh -c "echo up\$((1+1)); read x; echo got-\$x; exec sleep 99"' \
		see up2 press z see Stopped see 'prompt> ' type fg see 'sleep 99' type line see got-line \
		press c see 'prompt> ' type 'echo status=$?' see status=130 \
		type 'for i in 1 2; do ballast run -- workload say "round$i" sleep 99; done' \
		see round1 press c see 'prompt> ' \
		type 'ballast run -- timeout 99 workload say "up$((2+2))" sleep 99' see up4 press c see 'prompt> '
}

@test "a signal to ballast run reaches the command" {
	background ballast run -- bash -c 'trap "exit 7" USR1; : >"$0"; sleep 99 & wait' "$WORK/trapped"
	wait_for test -e "$WORK/trapped"
	kill -USR1 $!
	wait $! || status=$?
	assert_equal "$status" 7
}

@test "--time ends a job, by SIGKILL if SIGTERM is ignored" {
	run -143 ballast run --name slow --time 300ms -- sleep 99
	assert_contains "$output" 'reached its time limit of 300ms'
	job_has slow state timeout
	trap '' TERM
	run -137 ballast run --name deaf --time 300ms -- sleep 99
	trap - TERM
	job_has deaf state timeout
}

@test "no process and no cgroup is left behind" {
	run -0 as_user alice ballast run --name messy -- sh -c 'trap "" TERM
		setsid sleep 99 >/dev/null 2>&1 & echo $! >"$0"' "$WORK/stray"
	is_gone "$(<"$WORK/stray")"
	cgroup=$(job_field messy cgroup)
	[[ ! -e $cgroup ]]

	start_job orphan -- hold 1M
	kill -KILL $!
	wait_for job_has orphan state cancelled
	is_gone "$(<"$WORK/orphan.pid")"
}

@test "a job lives where its user's limits still hold" {
	local home=/ballast system=/ballast

	if has_systemd; then
		home=/user.slice/user-2001.slice system=/ballast.slice
	fi
	assert_matches "$(as_user alice ballast run -- bash -c own_cgroup)" "^/sys/fs/cgroup(/memory)?$home/.*/step_0$"
	assert_matches "$(ballast run -- bash -c own_cgroup)" "^/sys/fs/cgroup(/memory)?$system/.*/step_0$"
}

@test "suspend freezes, resume thaws and cancel ends" {
	start_job -u alice pausable --time 1h -- 'then' burn forever
	client=$! cgroup=$(job_field pausable cgroup)
	as_user alice ballast suspend pausable
	kernel_has "$cgroup" frozen 1
	assert_equal "$(job_field pausable state suspensions | xargs)" 'suspended 1'
	as_user alice ballast resume pausable
	kernel_has "$cgroup" frozen 0
	ballast suspend pausable
	as_user alice ballast cancel pausable
	is_gone "$(<"$WORK/pausable.pid")"
	wait "$client" || status=$?
	assert_equal "$status $(job_field pausable state)" '143 cancelled'
	assert_contains "$(<"$WORK/pausable.out")" 'is suspended: by root'
}

@test "--cpus is a quota" {
	start_job half --cpus 0.25 -- spin 1s
	kernel_has "$(job_field half cgroup)" cpu.max '25000 100000'
	assert_between "$(job_field half cpu_ns)" 1 500000000
	ballast update half --cpus 1.5
	kernel_has "$(job_field half cgroup)" cpu.max '150000 100000'
	ballast cancel half
	assert_matches "$(job_field half throttled_seconds)" '^(0\.[1-9]|[1-9])'
}

@test "inside a job, or with --job, it makes a step" {
	output=$(as_user alice ballast run --name outer --mem 100M -- ballast run --mem 40M -- \
		bash -c 'echo "$BALLAST_STEP_ID"; kernel_values "$(own_cgroup)" memory.max')
	assert_equal "$output" 1$'\n'$((40 << 20))
	assert_equal "$(job_field outer 'steps|length' 'steps[1].state' | xargs)" '2 completed'

	start_job -u alice host --mem 100M -- hold 1M
	start_job -u alice guest --job host --mem 1G -- hold 1M
	kernel_has "$(job_field host cgroup)/step_1" memory.max $((100 << 20))
	assert_contains "$(<"$WORK/guest.out")" 'gets 100M, not 1G'
	ballast update "$(job_field host id).1" --mem 50M
	kernel_has "$(job_field host cgroup)/step_1" memory.max $((50 << 20))
	ballast cancel host
	is_gone "$(<"$WORK/guest.pid")"
}

@test "its own failures are told apart from the command's" {
	BALLAST_RUN_DIR=/run/nowhere run -125 ballast run -- touch "$WORK/ran"
	assert_contains "$output" 'the agent is not running'
	run -125 ballast run --queue nonesuch -- touch "$WORK/ran"
	run -125 ballast run --report /no/such/dir/report -- touch "$WORK/ran"
	run -2 ballast run --mem lots -- touch "$WORK/ran"
	run -2 ballast run --name 12 -- touch "$WORK/ran"
	[[ ! -e $WORK/ran ]]
}

@test "the signal that cuts short the loop's waits does not fail a job that is starting" {
	has_systemd || skip "needs systemd"
	background ballast run -- true
	# The kernel offers a signal for the process first to the thread that it names.
	while is_alive $!; do
		for thread in "/proc/$AGENT_PID"/task/*; do
			kill -RTMIN "${thread##*/}" 2>/dev/null || true
		done
	done
	wait $!
}

# None is pending, and it sleeps in poll again.
has_taken_signals() {
	local poll=7

	[[ $HOSTTYPE != aarch64 ]] || poll=73 # ppoll
	is_gone "$1" || { grep -q '^ShdPnd:\s0*$' "/proc/$1/status" && grep -q "^$poll " "/proc/$1/syscall"; }
}

# outlives_signals NAME CLIENT SIGNAL...: the frozen job is sent them, and then runs to its end.
outlives_signals() {
	local signal

	wait_for test -s "$WORK/$1.pid"
	ballast suspend "$1"
	for signal in "${@:3}"; do
		kill "-$signal" "$2"
		wait_for has_taken_signals "$2"
	done
	job_has "$1" state suspended
	ballast resume "$1"
	: >"$WORK/$1.go"
	wait "$2"
}

@test "a signal that the command ignores does not end a frozen job, or stop its client" {
	background env --ignore-signal=HUP,INT,QUIT,TERM,TSTP ballast run --name outside -- \
		workload ready "$WORK/outside.pid" await "$WORK/outside.go"
	outlives_signals outside $! HUP INT QUIT TERM TSTP
	background ballast run --name inside -- nohup \
		workload ready "$WORK/inside.pid" await "$WORK/inside.go"
	outlives_signals inside $! HUP
}

@test "Ctrl-Z, bg, fg and kill work on a job that waits" {
	start_job hog --cpus 2 -- hold 1M
	terminal type 'set -b; ballast run --name dropped --cpus 1 -- true' see 'waits for' \
		press z see Stopped type bg see '&' type 'kill -TSTP %%' see Stopped \
		type 'kill %%' see 'Exit 143' \
		type 'ballast run --cpus 1 -- sh -c "read x; echo got-\$x"' see 'waits for' \
		press z see Stopped type 'ballast cancel hog; fg' see 'read x' type line see got-line \
		see 'prompt> ' type 'echo status=$?' see status=0
	job_has dropped state cancelled
}

# That job has been admitted, and so has a cgroup to go to.
agent_waits_for_systemd() {
	output_matches scope job_field "$1" cgroup
}

@test "a job that is stopped just as it starts, and then frozen, can still be killed" {
	has_systemd || skip "needs systemd"
	bus=$(systemctl show --value --property MainPID dbus)
	kill -STOP "$bus"
	set -m # the kernel drops SIGTSTP in an orphaned process group
	background ballast run --name raced -- sleep 99
	set +m
	wait_for agent_waits_for_systemd raced && kill -TSTP $! && wait_for is_stopped $! || status=$?
	kill -CONT "$bus"
	assert_equal "${status:-0}" 0
	wait_for job_has raced state running
	ballast suspend raced
	kill -TERM $!
	kill -CONT $!
	wait_for job_has raced state cancelled
}

@test "a job whose process dies before systemd gets to it leaves no scope behind" {
	has_systemd || skip "needs systemd"
	bus=$(systemctl show --value --property MainPID dbus)
	kill -STOP "$bus"
	background ballast run --name emptied -- sleep 99
	client=$!
	# Stopped, it leaves its child a zombie, which systemd takes for a process.
	wait_for agent_waits_for_systemd emptied && kill -STOP $client && wait_for is_stopped $client &&
		pkill -KILL -P $client && wait_for job_has emptied state cancelled || status=$?
	kill -CONT "$bus"
	assert_equal "${status:-0}" 0
	ballast run true # systemd takes the calls in order
	wait_for has_no_scopes
}

@test "a cgroup that a failed launch has made behind systemd's back is removed" {
	has_systemd || skip "needs systemd"
	ballast run true # a stopped agent could not finish connecting to the bus
	bus=$(systemctl show --value --property MainPID dbus)
	kill -STOP "$bus"
	background ballast run --name orphaned -- sleep 99
	client=$!
	wait_for agent_waits_for_systemd orphaned && cgroup=$(job_field orphaned cgroup) &&
		kill -STOP "$AGENT_PID" || status=$?
	kill -CONT "$bus"
	scope=${cgroup%%.scope/*}.scope
	# The test's mkdir stands in for the agent's, which only now and then comes this late.
	wait_for grep -q . "$scope/cgroup.procs" && pkill -KILL -P $client && wait_for has_no_scopes &&
		mkdir -p "$scope/launch" || status=$?
	kill -CONT "$AGENT_PID"
	assert_equal "${status:-0}" 0
	wait_for -t 10 has_no_scopes
}
