# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# What the tests of CPU frequency share.

CPUS=/sys/devices/system/cpu
POLICY=$CPUS/cpufreq/policy
# shellcheck disable=SC2034 # the tests use it
FAST=(GovernorInterval=50ms SampleInterval=100ms)

# runs_at CPU KHZ: what the driver last set.
runs_at() {
	file_is "$POLICY$1/scaling_cur_freq" "$2"
}

# policy_is N "GOVERNOR MIN MAX"
policy_is() {
	assert_equal "$(<"$POLICY$1/scaling_governor") $(<"$POLICY$1/scaling_min_freq") $(<"$POLICY$1/scaling_max_freq")" "$2"
}

# shown_khz CPU: by ballast status; "null" if it is unknown.
shown_khz() {
	ballast status --json | json ".cpus[$1].khz"
}
