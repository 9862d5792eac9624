# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# A user whose FUSE server stops answering holds up nobody else.
# guest: plain matrix
# make: test-modules

load helpers
load module

MOUNT=/run/stalled

setup_file() {
	[[ -c /dev/fuse ]] || modprobe -d "$MODULES/root" fuse
	echo alice:100000:65536 >/etc/subuid
	mkdir -p $MOUNT
}

teardown_file() {
	rm /etc/subuid
}

# stall_agent HOW [COUNT]. The agent is stopped meanwhile, so that it has the last reference.
stall_agent() {
	start_agent
	BEFORE=("/proc/$AGENT_PID"/fd/*)
	kill -STOP "$AGENT_PID"
	background unshare --mount stall "$1" $MOUNT "${2:-$AGENT_PID}" >"$WORK/stall"
	SERVER=$!
	wait_for test -s "$WORK/stall"
	kill -CONT "$AGENT_PID"
}

# stuck_threads COUNT: of the agent's, as the kernel sees them.
stuck_threads() {
	assert_equal "$(grep -lE 'fuse_|do_task_stat' "/proc/$AGENT_PID"/task/*/stack | wc -l)" "$1"
}

as_subordinate() {
	setpriv --reuid 100007 --regid 100007 --clear-groups "$@"
}

others_are_served() {
	as_user bob timeout -s KILL 20 ballast run -- true
	as_user alice timeout -s KILL 20 ballast run -- true
	timeout -s KILL 20 ballast submit --wait --output /dev/null -- true
}

recovers() {
	kill -KILL "$SERVER"
	wait_for stuck_threads 0
	wait_for as_subordinate ballast run -- true
}

@test "600 subordinate uids whose descriptors do not close take one thread, and no descriptors" {
	stall_agent flush 600
	wait_for stuck_threads 1
	others_are_served
	stuck_threads 1
	assert_between "$(find "/proc/$AGENT_PID/fd" -type l | wc -l)" 1 $((${#BEFORE[@]} + 20))
	run -75 as_subordinate ballast run -- true
	assert_contains "$output" 'passed earlier'
	recovers
}

@test "a descriptor that is never read is not dropped on the event loop" {
	stall_agent release
	wait_for stuck_threads 1
	others_are_served
	stuck_threads 1
	recovers
}

@test "no launcher inherits a descriptor that a client has passed" {
	stall_agent copies
	timeout -s KILL 40 ballast submit --wait --array 1-16 --output /dev/null -- true
	recovers
}

@test "a child that is stuck in exec is not waited for" {
	stall_agent exec
	wait_for agent_logged 'of 100000 starts'
	others_are_served
	stuck_threads 0
	recovers
}
