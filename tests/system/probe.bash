# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# What the tests of doctor --probe share. They poll gently, since it declines a busy node.

POLICY=/sys/devices/system/cpu/cpufreq/policy

# start_probe [OPTION]...: in a process group of its own, with SIGINT as at a terminal.
start_probe() {
	background setsid env --default-signal ballast doctor --probe --step 2s "$@" \
		>"$WORK/report" 2>"$WORK/errors"
	PROBE_PID=$!
}

# end_probe STATUS
end_probe() {
	local status=0

	wait "$PROBE_PID" || status=$?
	((status == $1)) || fail "the probe exited with $status: $(<"$WORK/errors") $(<"$WORK/report")"
}

report() {
	json "$@" <"$WORK/report"
}

# finding CHECK: its results, then its messages.
finding() {
	report "checks[check=$1].result" "checks[check=$1].message"
}

# while_probing COMMAND...: waits for it to succeed.
while_probing() {
	until "$@" &>/dev/null; do
		is_alive "$PROBE_PID" || fail "the probe ended before $*: $(<"$WORK/report")" || return
		pause 0.2
	done
}

# cpus_held_at KHZ: by the userspace governor, or between equal limits.
cpus_held_at() {
	local cpu

	for cpu in 0 1; do
		[[ $(<"$POLICY$cpu/scaling_cur_freq") == "$1" ]] || return
		[[ $(<"$POLICY$cpu/scaling_governor") == userspace ||
			$(<"$POLICY$cpu/scaling_min_freq") == $(<"$POLICY$cpu/scaling_max_freq") ]] || return
	done
}

cpus_are_free() {
	local cpu

	for cpu in 0 1; do
		assert_equal "$(cat "$POLICY$cpu"/scaling_{governor,min_freq,max_freq})" \
			"$BOOT_GOVERNOR"$'\n1200000\n3000000' || return
	done
}

wait_for_hold() {
	while_probing cpus_held_at 3000000
}

# loads_both_cpus PID: it has a thread that is bound to each, and wants to run.
loads_both_cpus() {
	local path status cpus=''

	for path in "/proc/$1"/task/*/status; do
		status=$(<"$path")
		[[ ! $status =~ State:.R.*Cpus_allowed_list:.([01])$'\n' ]] || cpus+=${BASH_REMATCH[1]}
	done
	[[ $cpus == *0* && $cpus == *1* ]]
}

wait_for_load() {
	wait_for_hold && while_probing loads_both_cpus "$(child_of "$(supervisor)" ballast)"
}

# child_of PID NAME: the one that is alive.
child_of() {
	local pid name

	for pid in $(<"/proc/$1/task/$1/children"); do
		read -r name <"/proc/$pid/comm"
		if [[ $name == "$2" ]] && is_alive "$pid"; then
			echo "$pid"
			return
		fi
	done
	fail "$1 has no child $2"
}

supervisor() {
	child_of "$PROBE_PID" ballast
}

# Those of ballast and ballastd, but for the test's own agent; or `none`.
probe_processes() {
	local path name found=()

	for path in /proc/[1-9]*; do
		read -r name 2>/dev/null <"$path/comm" || continue
		if [[ $name =~ ^ballastd?$ && ${path#/proc/} != "${AGENT_PID:-}" ]] && is_alive "${path#/proc/}"; then
			found+=("$name")
		fi
	done
	echo "${found[*]:-none}"
}

# All that a probe could leave behind.
node_state() {
	cat "$POLICY"?/scaling_{governor,min_freq,max_freq} /proc/self/mountinfo
	has_systemd || cat /sys/fs/cgroup/cgroup.subtree_control 2>&1 || true
	find /sys/fs/bpf /sys/fs/cgroup -maxdepth 3 -name 'ballast*'
	compgen -G /run/ballast || compgen -G /var/lib/ballast || true
	probe_processes
}
