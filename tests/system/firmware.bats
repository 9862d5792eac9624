# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# The orders that the guest's ACPI table takes, on which other files rely.
# guest: plain kernels=5.10
# guest: plain matrix

load helpers
load power
load firmware

socket_meters() {
	cat "$METER_DEVICES":0[1-6]/{,hwmon/hwmon*/}power1_oem_info 2>/dev/null | sort -u | wc -l
}

@test "the firmware limits a CPU, and lifts the limit" {
	firmware_limit_cpu 1 2
	wait_for file_is "${POLICY}1/scaling_max_freq" 1800000
	wait_for meter_between 126 126
	firmware_lift_limit 1
	wait_for file_is "${POLICY}1/scaling_max_freq" 3000000
}

@test "the meter lies as it is told" {
	meter_scales_by 200
	wait_for meter_between 320 320
	meter_says 7
	wait_for meter_between 7 7
	reset_firmware
	board_draws 100
	wait_for meter_between 220 220

	meter_averages_over 3000
	file_is "$(board_meter power1_average_interval)" 3000
	use_governor powersave
	wait_for meter_between 132 180
	meter_repeats_for 300000
	file_is "$(board_meter power1_average_interval)" 100
	wait_for meter_between 132 132
	use_governor performance
	pause 0.3
	meter_between 132 132
}

@test "cleaning up undoes every order" {
	firmware_limit_cpu 0 3
	fail_meter
	add_socket_meters
	remove_board_meter
	output_is 6 socket_meters

	clean_up

	output_is 0 socket_meters
	use_governor performance
	wait_for meter_between 160 160
}
