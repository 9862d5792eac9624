# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# shellcheck disable=SC2034 # the tests use these
# What the tests of the cap, the meters and RAPL share.

POLICY=/sys/devices/system/cpu/cpufreq/policy
FAST=SampleInterval=150ms

use_governor() {
	echo "$1" >"${POLICY}0/scaling_governor"
	echo "$1" >"${POLICY}1/scaling_governor"
}

# So that an idle guest draws a steady 160 W.
setup() {
	use_governor performance
}

power_field() {
	ballast power --json | json "$@"
}

power_has() {
	assert_equal "$(power_field "$1")" "$2"
}

# power_between FIELD LOW HIGH, in whole units.
power_between() {
	local value

	value=$(power_field "$1")
	assert_between "${value%.*}" "$2" "$3"
}

# pass_readings N: waits until the agent has had that many more.
pass_readings() {
	wait_for power_between readings "$(power_field readings) + $1" 1000000
}

cpus_run_at() {
	assert_equal "$(<"${POLICY}0/scaling_cur_freq") $(<"${POLICY}1/scaling_cur_freq")" "$1 $2"
}

# start_burner NAME [OPTION]...
start_burner() {
	start_job "$@" -- 'then' burn 1000s
}

pin() {
	taskset -p -c "$2" "$(<"$WORK/$1.pid")" >/dev/null
}
