# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# The kernel's own cgroup files under their v2 names, so that one test serves v2 and v1.

is_v1() {
	[[ ! -f /sys/fs/cgroup/cgroup.controllers ]]
}

# Of the shell that calls it. On v1, in the memory hierarchy.
own_cgroup() {
	local controllers path

	while IFS=: read -r _ controllers path; do
		if is_v1; then
			[[ $controllers != memory ]] || echo "/sys/fs/cgroup/memory$path"
		else
			[[ $controllers ]] || echo "/sys/fs/cgroup$path"
		fi
	done <<<"$(<"/proc/$$/cgroup")"
}

# v1_file CGROUP NAME
v1_file() {
	case $2 in
	memory.max) echo "$1/memory.limit_in_bytes" ;;
	memory.high) echo "$1/memory.soft_limit_in_bytes" ;;
	memory.swap.max) echo "$1/memory.memsw.limit_in_bytes" ;;
	memory.current) echo "$1/memory.usage_in_bytes" ;;
	memory.swap.current) echo "$1/memory.memsw.usage_in_bytes" ;;
	cpu.max) echo "${1/memory/cpu}/cpu.cfs_quota_us" ;;
	cpuset.cpus) echo "${1/memory/cpuset}/cpuset.cpus" ;;
	pids.max) echo "${1/memory/pids}/pids.max" ;;
	frozen) echo "${1/memory/freezer}/freezer.state" ;;
	esac
}

v1_value() {
	local value memory

	value=$(<"$(v1_file "$1" "$2")")
	case $2:$value in
	frozen:FROZEN) echo 1 ;;
	frozen:?*) echo 0 ;;
	cpu.max:*) echo "${value/-1/max} 100000" ;;
	*:9223372036854771712) echo max ;;
	memory.swap.*) memory=$(v1_value "$1" "${2/swap./}") && echo $((value - memory)) ;;
	*) echo "$value" ;;
	esac
}

# kernel_values CGROUP NAME...: on one line. A name is a v2 file, or "frozen" from cgroup.events.
kernel_values() {
	local name values=()

	for name in "${@:2}"; do
		if is_v1; then
			values+=("$(v1_value "$1" "$name")")
		elif [[ $name == frozen ]]; then
			[[ $(<"$1/cgroup.events") =~ frozen\ (.) ]] || return
			values+=("${BASH_REMATCH[1]}")
		else
			values+=("$(<"$1/$name")")
		fi
	done
	echo "${values[*]}"
}

# kernel_has CGROUP NAME VALUE
kernel_has() {
	assert_equal "$(kernel_values "$1" "$2")" "$3"
}

# Not frozen, nor on its way there.
is_not_freezing() {
	if is_v1; then
		file_is "$(v1_file "$1" frozen)" THAWED
	else
		file_is "$1/cgroup.freeze" 0
	fi
}

# A cgroup has no cpu.max until its parent hands down the controller.
has_no_quota() {
	[[ -d $1 ]] || fail "there is no cgroup \"$1\"" || return
	[[ ! -f $1/cpu.max ]] || assert_matches "$(<"$1/cpu.max")" ^max
}

# lift_limit CGROUP NAME
lift_limit() {
	if is_v1; then
		echo -1 >"$(v1_file "$1" "$2")"
	else
		echo max >"$1/$2"
	fi
}

export -f is_v1 own_cgroup v1_file v1_value kernel_values
