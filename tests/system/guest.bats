# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# The guest and the helpers, on which every other file relies.
# guest: plain kernels=6.1
# guest: plain matrix

load helpers
load churn

@test "the guest has swap, P-states, a power meter and ordinary users" {
	assert_contains "$(</proc/swaps)" /vda
	file_is /sys/devices/system/cpu/cpu1/cpufreq/scaling_driver acpi-cpufreq
	assert_between "$(meter_microwatts)" 72000000 160000000
	assert_equal "$(as_user alice id -u)" 2001
	assert_equal "$(as_user bob workload say hello)" hello
}

@test "cleaning up removes a test's processes, cgroups, mounts and settings" {
	local policy=/sys/devices/system/cpu/cpufreq/policy0 pid

	background workload ready "$WORK/ready" sleep forever
	pid=$!
	wait_for test -s "$WORK/ready"
	mkdir -p /sys/fs/cgroup/left/over
	echo "$pid" >/sys/fs/cgroup/left/over/cgroup.procs
	echo 1 >/sys/fs/cgroup/left/cgroup.freeze
	echo powersave >$policy/scaling_governor
	mount -t tmpfs made-up /sys/devices/system/cpu

	clean_up

	is_gone "$pid"
	[[ ! -e /sys/fs/cgroup/left && ! -e $WORK/ready ]]
	file_is $policy/scaling_governor "$BOOT_GOVERNOR"
}

@test "a job or a query of the churn that fails is noticed" {
	for LANE in quick reader; do
		nothing_was_unexpected
		PATH=/usr/bin AGENT_PID='' "lane_$LANE" || true
		run -1 nothing_was_unexpected
		assert_contains "$output" 'from as_user'
		rm "$WORK/unexpected"
	done
}

@test "json selects by path, and fails on one that selects nothing" {
	local jobs='[{"id":1,"name":"a","limits":{"max":null}},{"id":2,"name":"b"}]'

	assert_equal "$(json '.[name=b].id' '.[0].limits.max' '.|length' <<<"$jobs")" $'2\nnull\n2'
	assert_equal "$(json '.[-1].name' <<<"$jobs $jobs")" $'b\nb'
	run -1 json '.[].nmae' <<<"$jobs"
}
