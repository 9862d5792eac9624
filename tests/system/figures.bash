# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# What the tests of measurement share. The kernel's own files are their oracle.

# stat_field FILE KEY
stat_field() {
	local key value

	while read -r key value _; do
		[[ $key != "$2" ]] || { echo "$value" && return; }
	done <<<"$(<"$1")" # read seeks after each line, and the kernel's text shifts meanwhile
	fail "no $2 in $1"
}

kernel_cpu_ns() {
	local microseconds

	microseconds=$(stat_field "$1/cpu.stat" usage_usec) && echo $((microseconds * 1000))
}

# has_used CGROUP MILLISECONDS
has_used() {
	assert_between "$(kernel_cpu_ns "$1")" "$2 * 1000000" '1 << 62'
}

# assert_near ACTUAL EXPECTED PERCENT
assert_near() {
	assert_between "$1" "($2) * (100 - $3) / 100" "($2) * (100 + $3) / 100"
}

# cpu_matches JOB PERCENT: the job may be running, so the kernel is read before and after.
cpu_matches() {
	local cgroup before ours

	cgroup=$(job_field "$1" cgroup)
	before=$(kernel_cpu_ns "$cgroup")
	ours=$(job_field "$1" cpu_ns)
	assert_between "$ours" "$before * (100 - $2) / 100" \
		"$(kernel_cpu_ns "$cgroup") * (100 + $2) / 100"
}

# hundredths NUMBER: 0.975 gives 97.
hundredths() {
	local fixed

	is_given "$1" && printf -v fixed %.3f "$1" || return
	echo $((10#${fixed/./} / 10))
}

# start_in CGROUP ACTION...: a workload that is no job of ballast run's. Its pid is in $!.
start_in() {
	{ echo "$BASHPID" >"$1/cgroup.procs" && exec workload "${@:2}"; } 3>&- &
}

# task_field PID FIELD [OPTION]...
task_field() {
	ballast tasks --json "${@:3}" | json ".[pid=$1].$2"
}

# pinned_field MAP FIELD NUMBER...: as bpftool names it, in the entry whose key is those numbers.
pinned_field() {
	local number key=()

	for number in "${@:3}"; do
		key+=($((number & 255)) $((number >> 8 & 255)) $((number >> 16 & 255)) $((number >> 24 & 255)))
	done
	# Not by `json`, which refuses numbers as large as a kernel address.
	[[ $(bpftool map lookup pinned "/sys/fs/bpf/$1" key "${key[@]}") =~ \"$2\":\ \"?([^\",]*) ]] &&
		echo "${BASH_REMATCH[1]}"
}

# The pinned maps then seem to be of a layout that no agent knows.
spoil_map_layout() {
	local size

	size=$(bpftool --json map lookup pinned /sys/fs/bpf/ballast/node key 0 0 0 0 | json '.value|length')
	# shellcheck disable=SC2046 # one word a byte
	bpftool map update pinned /sys/fs/bpf/ballast/node key 0 0 0 0 value $(yes 7 | head -"$size")
}
