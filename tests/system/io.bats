# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# Bytes and waiting on a local disk, against fio and the cgroup's own files.
# guest: plain kernels=6.1
# guest: plain matrix

load helpers
load figures
load io

TOP=/sys/fs/cgroup
READ_2M=(dd if="$DISK" of=/dev/null bs=256K count=8 iflag=direct status=none)

setup() {
	swapoff "$DISK"
	warm_programs
}

# io_stat CGROUP KEY
io_stat() {
	[[ $(<"$1/io.stat") =~ $2=([0-9]+) ]] && echo "${BASH_REMATCH[1]}"
}

# has_written PID BYTES
has_written() {
	assert_equal "$(stat_field "/proc/$1/io" wchar:)" "$2"
}

@test "bytes are fio's and io.stat's, once for each thread and process, and none are a pipe's" {
	local mover cgroup before

	echo +io >$TOP/cgroup.subtree_control
	mkdir $TOP/watched
	start_agent --watch=$TOP/watched SampleInterval=1m
	matches_fio threads --filename="$DISK" --offset=16M --size=4M --bs=64K --rw=randrw --direct=1 \
		--ioengine=libaio --iodepth=4 --thread --numjobs=4
	assert_equal "$(job_field threads 'steps[0].read_bytes')" "$(job_field threads read_bytes)"
	output_matches 'I/O +[0-9.]+M read, [0-9.]+M written' ballast show threads

	run_in $TOP/watched sh -c "for _ in 1 2 3 4 5 6; do ${READ_2M[*]}; done
		dd if=/dev/zero bs=1M count=3 status=none |
			dd of=$DISK bs=1M seek=16 iflag=fullblock oflag=direct status=none"
	has_moved watched "$(io_stat $TOP/watched rbytes)" "$(io_stat $TOP/watched wbytes)"
	has_moved watched '12 * MIB' '3 * MIB'

	# A process brings no bytes with it, and takes none away.
	mkfifo "$WORK/next"
	background dd if="$WORK/next" of="$DISK" bs=1M seek=32 iflag=fullblock oflag=direct status=none
	mover=$!
	exec 5>"$WORK/next"
	for cgroup in $TOP $TOP/watched $TOP; do
		echo "$mover" >"$cgroup/cgroup.procs"
		before=$(stat_field "/proc/$mover/io" wchar:)
		head -c "$MIB" /dev/zero >&5
		wait_for has_written "$mover" $((before + MIB))
	done
	exec 5>&-
	wait "$mover"
	has_moved watched '12 * MIB' '4 * MIB'
}

# The agent's hold on a removed cgroup ends with the job.
has_let_go() {
	assert_equal "$(stat_field "$1/cgroup.stat" nr_dying_descendants)" 0
}

@test "waits are the pressure files', and with the bytes outlast a cgroup that goes while the agent is dead" {
	local resource ours
	local -A kernels

	echo +memory +io >$TOP/cgroup.subtree_control
	mkdir -p $TOP/{kept,outer/gone}
	start_agent --watch=$TOP/kept --watch=$TOP/outer/gone SampleInterval=1m

	# Ours comes first, so it has what the kernel has yet to add up.
	run_in $TOP/kept taskset -c 1 workload fork 2 burn 150ms meet 3
	ours=$(waited_us kept cpu)
	assert_waited "$ours" "$(pressure_us $TOP/kept cpu)" 200000

	kill_agent
	swapon "$DISK"
	echo $((8 * MIB)) >$TOP/outer/memory.max
	run_in $TOP/outer/gone taskset -c 1 workload hold 32M
	echo max >$TOP/outer/memory.max
	run_in $TOP/outer/gone taskset -c 1 workload fork 1 burn 100ms meet 2
	echo "$(</sys/block/vda/dev) rbps=$((4 * MIB))" >$TOP/outer/io.max
	run_in $TOP/outer/gone "${READ_2M[@]}"
	rmdir $TOP/outer/gone
	for resource in cpu memory io; do
		kernels[$resource]=$(pressure_us $TOP/outer $resource)
	done

	start_agent --watch=$TOP/kept
	wait_for output_matches gone ballast history
	for resource in cpu memory io; do
		assert_waited "$(waited_us gone $resource)" "${kernels[$resource]}" 10000
	done
	assert_between "$(ballast history --json | json '.[name=gone].read_bytes')" '2 * MIB' '6 * MIB'
	output_matches 'Waited +[0-9.]+m?s for a CPU, [0-9.]+m?s for memory, [0-9.]+m?s for I/O' ballast report gone
	wait_for has_let_go $TOP/outer
}
