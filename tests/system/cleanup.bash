# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# Around each test: a time limit, and afterwards a guest as it was at boot.

TEST_SECONDS=120 # a file may set another limit after loading the helpers

[[ -d $WORK ]] || mkdir -m 1777 "$WORK"
[[ -p /run/guest/never ]] || mkfifo /run/guest/never
if [[ ! ${BOOT_MOUNTS:-} ]]; then
	BOOT_MOUNTS=$(</proc/self/mountinfo)
	BOOT_GOVERNOR=$(cat /sys/devices/system/cpu/cpu0/cpufreq/scaling_governor 2>/dev/null || true) # arm64 has none
	export BOOT_MOUNTS BOOT_GOVERNOR
fi

# bats records a stack trace before every command, which under emulation costs more than most
# commands do. Record one only when a command fails.
# shellcheck disable=SC2034 # bats reads it
bats_error_trap() {
	bats_check_status_from_trap
	bats_capture_stack_trace
	BATS_DEBUG_LAST_STACK_TRACE_IS_VALID=1
}

# In place of bats's, which starts a program twice in each test. Later releases name a variable.
get_mills_since_epoch() {
	local now=$((${EPOCHREALTIME//[^0-9]/} / 1000))

	if (($#)); then printf -v "$1" %d "$now"; else echo "$now"; fi
}

# The process that runs setup_file() traces already. That of a test begins just before setup().
if [[ ! ${BATS_TEST_TMPDIR:-} ]]; then
	trap - DEBUG
elif bats_tracing=$(declare -f bats_setup_tracing); then
	eval "original_$bats_tracing"
	bats_setup_tracing() {
		original_bats_setup_tracing
		trap - DEBUG
		start_watchdog
	}
fi

# Killing the test's processes ends whatever it is stuck in, and lets it show the agent's log.
start_watchdog() {
	(
		pause "$TEST_SECONDS" || exit
		: >"$WORK/timed-out"
		kill_leftovers ''
	) &>/dev/null 3>&- 4>&- &
	disown
}

# kill_leftovers [PID]: kills what started after this test did, but for that pid and systemd's own
# services. Succeeds if there was nothing to kill.
kill_leftovers() {
	local path pid stat found=0

	for path in /proc/[1-9]*; do
		pid=${path#/proc/}
		((pid > $$ && pid != BASHPID && pid != ${1:-0})) || continue
		read -r stat 2>/dev/null <"$path/stat" || continue
		[[ ! ${stat##*) } =~ ^(Z|.\ 2\ ) ]] || continue # a zombie, or a kernel thread
		[[ ! ${1:-} || ${stat##*) } != ?\ $1\ * ]] || continue # the agent's helper
		if has_systemd && read -rd '' stat 2>/dev/null <"$path/cgroup"; [[ $stat == *.service* ]]; then
			[[ $stat == *guest.service* ]] || continue
		fi
		kill -KILL "$pid" 2>/dev/null && found=1
	done
	return "$found"
}

thaw_cgroup_v1() {
	[[ ! -d /sys/fs/cgroup/freezer ]] || find /sys/fs/cgroup/freezer -name freezer.state \
		-exec sh -c 'for state; do echo THAWED >"$state"; done' - {} +
}

undo_mounts() {
	local id point points=()

	while read -r id _ _ _ point _; do
		[[ $'\n'$BOOT_MOUNTS == *$'\n'"$id "* ]] || points=("$point" "${points[@]}")
	done <<<"$(</proc/self/mountinfo)"
	((${#points[@]} == 0)) || umount --lazy "${points[@]}"
}

# One that stays is a leak, and would shift the ids of the next test's jobs.
has_no_scopes() {
	local scope

	for scope in /run/systemd/transient/ballast-*.scope \
		/sys/fs/cgroup/{,memory/}{ballast.slice,user.slice/*}/ballast-*.scope; do
		[[ ! -e $scope ]] || fail "$scope is left" || return
	done
}

# reset_user_slices [UNIT]...: stops those units too. A failed unit in a slice would keep the slice
# loaded, and so hand its limits to the next test.
reset_user_slices() {
	rm -rf /run/systemd/system.control
	systemctl stop user.slice "$@"
	systemctl daemon-reload
}

# After a clean stop.
has_no_gpu_isolation() {
	local left

	for left in /sys/fs/bpf/ballast-gpus{,-new} /sys/fs/cgroup/devices/{,user.slice/}ballast-gpus; do
		[[ ! -e $left ]] || fail "the agent has left $left" || return
	done
}

# systemd removes its own once they are empty.
remove_cgroups() {
	local top=/sys/fs/cgroup controller

	# In a trap, as after a failure, a bare `return` gives the status from before the trap.
	if has_systemd; then
		has_no_scopes
		return $?
	elif [[ ! -f $top/cgroup.controllers ]]; then
		find $top -mindepth 2 -type d -delete
		return $?
	fi
	find $top -mindepth 1 -type d -delete || return 1
	for controller in $(<$top/cgroup.subtree_control); do
		echo "-$controller" >$top/cgroup.subtree_control
	done
}

reset_cpus() {
	local online policy khz

	for online in /sys/devices/system/cpu/cpu[1-9]*/online; do
		echo 1 >"$online"
	done
	for policy in /sys/devices/system/cpu/cpufreq/policy*; do
		[[ -d $policy ]] || continue
		read -r khz <"$policy/cpuinfo_min_freq" && echo "$khz" >"$policy/scaling_min_freq"
		read -r khz <"$policy/cpuinfo_max_freq" && echo "$khz" >"$policy/scaling_max_freq"
		echo "$BOOT_GOVERNOR" >"$policy/scaling_governor"
	done
}

reset_guest() {
	wait_for kill_leftovers || return
	undo_mounts
	has_no_gpu_isolation &>/dev/null || ballast restore --unpin
	rm -rf /run/ballast /var/lib/ballast /etc/ballast /sys/fs/bpf/* "${WORK:?}"/*
	[[ $(</proc/swaps) == */vda* ]] || swapon /dev/vda
	[[ ! ${MODULES:-} ]] || unload_modules || return 1
	reset_cpus
	wait_for remove_cgroups
}

# A file with a teardown() of its own ends it with this. It fails if the agent died or does not stop
# cleanly. An agent that setup_file() started stays for the file's next test.
clean_up() {
	local status=0

	[[ ! -f $WORK/timed-out ]] || fail "the test took more than $TEST_SECONDS s" || status=1
	thaw_cgroup_v1
	wait_for kill_leftovers "${AGENT_PID:-}" || status=1
	[[ ! -f $WORK/firmware-orders ]] || reset_firmware || status=1
	if [[ ${AGENT_PID:-} && ${AGENT_PARENT:-} != "$$" ]]; then
		is_alive "$AGENT_PID" || fail "the agent had died" || status=1
		show_agent_log
		return "$status"
	fi
	[[ ! ${AGENT_PID:-} ]] || { stop_agent && has_no_gpu_isolation; } || status=1
	show_agent_log
	reset_guest || status=1
	return "$status"
}

# bats shows a test's output only if it fails.
show_agent_log() {
	[[ ! -s $AGENT_LOG ]] || printf -- "--- the agent's log\n%s\n" "$(<"$AGENT_LOG")"
}

teardown() {
	clean_up
}

teardown_file() {
	[[ ! ${AGENT_PID:-} ]] || clean_up
}
