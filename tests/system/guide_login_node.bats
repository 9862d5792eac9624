# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# docs/guides/login-node.md, by the limits that the kernel has on the users' slices.
# guest: systemd kernels=6.12 cpus=4 memory=8192 matrix

load helpers
load guide

ALICE=/sys/fs/cgroup/user.slice/user-2001.slice
BOB=/sys/fs/cgroup/user.slice/user-2002.slice

teardown() {
	clean_up_guide
}

is_unlimited() {
	kernel_has "$1" memory.max max && has_no_quota "$1"
}

@test "the login node's guide limits a user only from Enforce=yes on, and lifts the limits again" {
	prepare_guest
	start_installed_agent
	program alice simulate "exec workload name simulate hold 100M ready $WORK/simulate.pid fork 1 burn 1h"
	read_guide login-node

	follow '1. See who uses what'
	follow '2. Try limits without enforcing them'
	is_unlimited $ALICE

	follow '3. Enforce the limits'
	assert_equal "$(kernel_values $ALICE memory.max cpu.max pids.max)" "$((512 << 20)) 100000 100000 500"
	is_unlimited $BOB

	follow '4. See what a user sees' 137
	grep -qx 'oom_kill [1-9]' $ALICE/memory.events
	is_alive "$(<"$WORK/simulate.pid")"

	follow '5. Allow short bursts, and slow down long runs'
	wait_for has_no_quota $ALICE
	kernel_has $ALICE memory.max $((512 << 20))

	follow '6. Protect the node from running out of memory'
	follow 'Undoing it'
	is_unlimited $ALICE
}
