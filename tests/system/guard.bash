# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# For the guard's tests. Every condition here reads the kernel's state.
# shellcheck disable=SC2034 # the tests use it

GUARD='Enforce=yes Reserve=60M'

meminfo_mib() {
	awk -v key="$1:" '$1 == key { print int($2 / 1024) }' /proc/meminfo
}

# leave_memory MIB: the pool of huge pages takes the rest, which is quicker than filling it.
leave_memory() {
	local available

	echo 3 >/proc/sys/vm/drop_caches
	available=$(meminfo_mib MemAvailable)
	echo $(((available - $1) / 2)) >/proc/sys/vm/nr_hugepages
	assert_between "$(meminfo_mib MemAvailable)" "$1 - 40" "$1 + 40"
}

return_memory() {
	echo 0 >/proc/sys/vm/nr_hugepages
}

# log_in USER COMMANDS: a shell with job control runs them, in a session of its own. Its pid is in
# $WORK/USER.shell, and what it prints in $WORK/USER.out.
log_in() {
	local scope=()

	if has_systemd; then
		scope=(systemd-run --quiet --collect --scope -p OOMPolicy=continue --slice "user-$(id -u "$1").slice")
	fi
	background "${scope[@]}" setsid setpriv --reuid "$1" --regid "$1" --clear-groups \
		bash -mc "echo \$\$ >$WORK/$1.shell; $2; wait" &>"$WORK/$1.out"
	wait_for test -s "$WORK/$1.shell"
}

# hog_command NAME [OPTION]... SIZE: it lasts until $WORK/stop exists, and then checks its memory.
hog_command() {
	echo "hog --name $1 --log $WORK/$1.log --until $WORK/stop --passes 1 ${*:2}"
}

# pid_of NAME: of that hog, once it has started.
pid_of() {
	local pid

	wait_for test -s "$WORK/$1.log" >&2 && read -r _ pid <"$WORK/$1.log" && echo "$pid"
}

# has_reached NAME full|done
has_reached() {
	grep -q "^$2 " "$WORK/$1.log"
}

# The cgroup that freezes it.
place_of() {
	if is_v1; then
		sed -n 's|^[0-9]*:freezer:|/sys/fs/cgroup/freezer|p' "/proc/$1/cgroup"
	else
		sed -n 's|^0::|/sys/fs/cgroup|p' "/proc/$1/cgroup"
	fi
}

is_frozen() {
	local place

	place=$(place_of "$1") && grep -qsxE 'FROZEN|frozen 1' "$place"/{freezer.state,cgroup.events}
}

runs_in() {
	is_alive "$1" && assert_equal "$(place_of "$1")" "$2"
}

# status_mib PID FIELD
status_mib() {
	awk -v key="$2:" '$1 == key { print int($2 / 1024) }' "/proc/$1/status"
}

is_in_swap() {
	assert_between "$(status_mib "$1" VmSwap)" "$2" 2000
}

has_no_guard_cgroups() {
	local found

	found=$(find /sys/fs/cgroup -name 'ballast-guard-*') || return
	[[ ! $found ]] || fail "$found is left"
}

vmstat_count() {
	awk -v key="$1" '$1 == key { print $2 }' /proc/vmstat
}

has_event() {
	output_matches "\"type\":\"$1\"[^"$'\n'"]*${2:-}" ballast events --json
}

teardown() {
	local status=0

	return_memory
	[[ ${AGENT_PARENT:-} != systemd ]] || remove_service
	clean_up || status=1
	if has_systemd; then reset_user_slices; fi
	return "$status"
}
