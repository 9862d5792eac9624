# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# RAPL's counters and limits.
# guest: plain kernels=5.10
# guest: plain matrix

load helpers
load power

ZONE=/sys/class/powercap/intel-rapl

# Rewrites in place, so that a reader never finds the file empty.
feed_counters() {
	local socket count

	while pause 0.01; do
		printf -v count %012d $((${EPOCHREALTIME/./} * 50 % 1000000000))
		for socket in 0 1; do
			echo "$count" 1<>"$ZONE:$socket/energy_uj"
		done
	done
}

# Two sockets of 50 W each, whose counters wrap every 20 s, and no other meter.
make_up_rapl() {
	local socket

	mount -t tmpfs made-up /sys/class
	for socket in 0 1; do
		mkdir -p "$ZONE:$socket"
		echo "package-$socket" >"$ZONE:$socket/name"
		echo 1000000000 >"$ZONE:$socket/max_energy_range_uj"
		echo 0 >"$ZONE:$socket/energy_uj"
		echo 125000000 >"$ZONE:$socket/constraint_0_power_limit_uw"
		echo 0 >"$ZONE:$socket/enabled"
	done
	background feed_counters
}

limit_is() {
	assert_equal "$(<"$ZONE:$1/constraint_0_power_limit_uw") $(<"$ZONE:$1/enabled")" "$2"
}

@test "on a made-up RAPL tree, limits back the cap up and are put back, and none is needed" {
	make_up_rapl
	start_agent SampleInterval=300ms OtherWatts=20
	assert_equal "$(power_field source scope)" $'rapl\ncpu'
	wait_for power_between watts 115 125
	ballast power cap 200
	wait_for file_is "$ZONE:1/enabled" 1
	wait_for power_between backstop_watts 175 195
	ballast power cap off
	limit_is 0 "125000000 0"
	limit_is 1 "125000000 0"

	rm "$ZONE":?/constraint_0_power_limit_uw
	ballast power cap 200
	pass_readings 3
	assert_equal "$(grep -c "no RAPL backstop" "$AGENT_LOG")" 1
	wait_for power_between watts 115 125
}
