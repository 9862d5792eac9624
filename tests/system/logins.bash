# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# Users' sessions under systemd.

SLICES=/sys/fs/cgroup/user.slice
! is_v1 || SLICES=/sys/fs/cgroup/memory/user.slice

# session USER COMMAND...: in a scope of that user's slice, which is where logind puts a session.
session() {
	systemd-run --quiet --scope -p OOMPolicy=continue --slice "user-$(id -u "$1").slice" \
		setpriv --reuid "$1" --regid "$1" --clear-groups "${@:2}"
}

# log_in USER ACTION...: a workload in a session, which then sleeps. Its pid is in $WORK/USER.pid.
log_in() {
	background session "$1" workload "${@:2}" ready "$WORK/$1.pid" sleep forever
	wait_for test -s "$WORK/$1.pid"
}

# quota_is USER MICROSECONDS: in each period. A slice with no CPU setting at all has no such file.
quota_is() {
	local slice

	slice=$SLICES/user-$(id -u "$1").slice
	[[ $2 == max && -d $slice && ! -f $slice/cpu.max && ! -f ${slice/memory/cpu}/cpu.cfs_quota_us ]] ||
		kernel_has "$slice" cpu.max "$2 100000"
}

teardown() {
	local status=0

	clean_up || status=1
	reset_user_slices
	return "$status"
}
