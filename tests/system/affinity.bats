# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# Threads keep their pins while another job has a CPU to itself. From 6.2 that is the kernel's doing.
# guest: plain kernels=6.1
# guest: plain matrix
# guest: systemd kernels=6.1 matrix
# guest: cgroup=v1 kernels=5.10,6.1 matrix

load helpers

# Those of $THREADS, in order.
affinities_are() {
	local lists

	lists=$(sed -sn 's/^Cpus_allowed_list:\t//p' "${THREADS[@]/%//status}")
	assert_equal "${lists//$'\n'/ }" "$1"
}

@test "each thread has its pin back when a job's own CPU is, even with no agent" {
	start_agent
	start_job -u bob pinned -- threads 2
	THREADS=(/proc/"$(<"$WORK/pinned.pid")"/task/*)
	taskset -pc 0 "${THREADS[1]##*/}"
	taskset -pc 1 "${THREADS[2]##*/}"

	ballast run --cpus 1 --cpu-freq low -- true
	wait_for affinities_are "0-1 0 1"

	start_job -u alice own --cpus 1 --cpu-freq low -- say hello
	affinities_are "0 0 0"
	kill_agent
	start_agent
	ballast cancel own
	affinities_are "0-1 0 1"

	start_job -u alice again --cpus 1 --cpu-freq low -- say hello
	affinities_are "0 0 0"
	kill_agent
	ballast restore
	affinities_are "0-1 0 1"
}

@test "a pinned process outside any job keeps its pin when the agent turns cpusets on" {
	if has_systemd || is_v1; then
		skip "the agent does not turn them on here"
	fi
	mkdir /sys/fs/cgroup/service
	background workload sleep forever
	echo $! >/sys/fs/cgroup/service/cgroup.procs
	taskset -pc 1 $!
	THREADS=("/proc/$!")
	start_agent
	ballast run -- true
	assert_contains "$(</sys/fs/cgroup/cgroup.subtree_control)" cpuset
	affinities_are 1
}
