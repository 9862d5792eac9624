# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# --pin on four cores of two threads, in two NUMA nodes.
# guest: plain cpus=8 numa=2 threads=2 kernels=6.12
# guest: cgroup=v1 cpus=8 numa=2 threads=2 kernels=6.1 matrix

load helpers

CPUS=/sys/devices/system/cpu

@test "a pinned job gets whole cores of one NUMA node, and others when those go offline" {
	file_is $CPUS/cpu7/topology/thread_siblings_list 6-7
	file_is /sys/devices/system/node/node1/cpulist 4-7
	start_agent SampleInterval=200ms
	start_job -u bob shared -- say hello
	start_job -u alice small --cpus 1 --pin -- say hello
	start_job -u alice large --cpus 3 --pin -- say hello
	job_is_on small 6-7
	job_is_on large 0-3
	job_is_on shared 4-5
	run -75 ballast run --no-wait --cpus 3 -- true

	ballast cancel large
	echo 0 >$CPUS/cpu7/online
	echo 0 >$CPUS/cpu6/online
	wait_for job_is_on small 4-5
	wait_for job_is_on shared 0-3
}
