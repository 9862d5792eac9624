# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# guest: cgroup=v1 kernels=6.1
# guest: cgroup=v1 kernels=5.10 matrix
# guest: cgroup=hybrid kernels=6.1 matrix

load helpers
load figures

@test "an observer measures jobs in v1 hierarchies, and needs no bpf file system" {
	local memory=/sys/fs/cgroup/memory/sized timed=/sys/fs/cgroup/cpu,cpuacct/timed

	mkdir $memory $timed
	echo 1 >$memory/memory.use_hierarchy # before 5.11, it had to be asked for
	mount -t tmpfs none /sys/fs/bpf
	start_agent --observe --watch=$memory --watch=$timed
	mkdir $memory/step $timed/step
	start_in $memory/step hold 40M sleep 20ms free all hold 10M ready "$WORK/sized" sleep forever
	start_in $timed/step burn 500ms storm 4 ready "$WORK/timed" sleep forever
	wait_for test -s "$WORK/sized" -a -s "$WORK/timed"

	assert_near "$(job_field sized anon_peak_bytes)" '40 << 20' 10
	assert_near "$(job_field sized anon_bytes)" '10 << 20' 10
	assert_near "$(job_field timed cpu_ns)" "$(<$timed/cpuacct.usage)" 2
	assert_equal "$(job_field timed processes memory_bytes incomplete)" $'5\nnull\nfalse'
	assert_equal "$(task_field "$(<"$WORK/sized")" job)" "$(job_field sized id)"
	assert_between "$(hundredths "$(ballast load --json -- workload fork 1 spin 500ms |
		json .system)")" 40 100
	output_is '' ls /sys/fs/bpf
}
