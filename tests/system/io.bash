# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# What the tests of bytes and waiting share.
# shellcheck disable=SC2034 # the tests use these

MIB=$((1 << 20))

# The swap disk, past its header, is the guest's local disk. clean_up makes it swap again.
DISK=/dev/vda

# A job's programs come over 9p, and what it reads of them counts.
PROGRAM_BYTES=$((MIB / 2))

# Each is read once, outside any job, so that the job finds it in the cache.
warm_programs() {
	fio --name=warm --ioengine=null --size=1M >/dev/null
	workload exit 0
	dd if=/dev/null status=none
}

# has_moved JOB READ WRITTEN: in bytes.
has_moved() {
	local figures

	mapfile -t figures < <(job_field "$1" read_bytes written_bytes io_incomplete)
	echo "$1 has ${figures[*]}, and should have $(($2)) $(($3)) false"
	assert_between "${figures[0]}" "$2" "$2 + $PROGRAM_BYTES" &&
		assert_between "${figures[1]}" "$3" "$3 + 65536" && assert_equal "${figures[2]}" false
}

# matches_fio JOB FIO-OPTION...: runs fio as that job, which then has the bytes that fio reports.
matches_fio() {
	local report fields

	report=$(ballast run --name "$1" -- fio --name="$1" --minimal --group_reporting "${@:2}")
	IFS=';' read -ra fields <<<"$report"
	assert_between $((fields[5] + fields[46])) 1024 '1 << 30' &&
		has_moved "$1" "${fields[5]} * 1024" "${fields[46]} * 1024"
}

# pressure_us CGROUP RESOURCE. Reading the file also brings the kernel's totals up to date.
pressure_us() {
	[[ $(<"$1/$2.pressure") =~ ^some[^$'\n']*total=([0-9]+) ]] && echo "${BASH_REMATCH[1]}"
}

# waited_us JOB RESOURCE
waited_us() {
	local seconds

	seconds=$(job_field "$1" "$2_wait_seconds") && printf -v seconds %.6f "$seconds" &&
		echo $((10#${seconds/./}))
}

# assert_waited OURS KERNELS LEAST, in microseconds. The kernel weighs CPUs by whole ticks.
assert_waited() {
	assert_between "$2" "$3" '1 << 40' &&
		assert_between "$1" "$2 * 90 / 100 - 8000" "$2 * 110 / 100 + 8000"
}

# run_in CGROUP COMMAND...
run_in() {
	(echo "$BASHPID" >"$1/cgroup.procs" && exec "${@:2}")
}
