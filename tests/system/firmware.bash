# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# Orders for the guest's ACPI table, tools/guest/pstates.asl. clean_up undoes them.

# The driver moved from one bus to the other in Linux 7.
if [[ -d /sys/bus/acpi/drivers/power_meter ]]; then
	METER_DEVICES=/sys/bus/acpi/devices/ACPI000D METER_DRIVER=/sys/bus/acpi/drivers/power_meter
else
	METER_DEVICES=/sys/bus/platform/devices/ACPI000D METER_DRIVER=/sys/bus/platform/drivers/acpi-power-meter
fi

# board_meter ATTRIBUTE: its path, which depends on the kernel.
board_meter() {
	local path

	for path in "$METER_DEVICES:00"/{,hwmon/hwmon*/}"$1"; do
		[[ -f $path ]] && echo "$path" && return 0
	done
	fail "the board's meter has no $1"
}

# firmware_order NUMBER VALUE
firmware_order() {
	: >"$WORK/firmware-orders"
	echo $(($1 * 1000000 + $2)) >"$(board_meter power1_average_interval)"
}

# firmware_limit_cpu CPU ENTRY: _PPC, counted from the fastest entry. The kernel follows a moment later.
firmware_limit_cpu() {
	firmware_order $((1 + $1)) "$2"
}

firmware_lift_limit() {
	firmware_limit_cpu "$1" 0
}

# The driver then repeats the last value; the newest kernels give an error.
fail_meter() {
	firmware_order 3 1
}

revive_meter() {
	firmware_order 3 0
}

# meter_averages_over MILLISECONDS: one mean in that time, and it says so. 0 ends that.
meter_averages_over() {
	firmware_order 4 "$1"
}

# meter_repeats_for MILLISECONDS: one reading in that time, though it claims 100 ms. 0 ends that.
meter_repeats_for() {
	firmware_order 5 "$1"
}

# meter_scales_by PERCENT: 200 doubles the truth.
meter_scales_by() {
	firmware_order 6 "$1"
}

# meter_says WATTS, whatever the truth; or `truth`.
meter_says() {
	if [[ $1 == truth ]]; then
		firmware_order 8 0
	else
		firmware_order 7 "$1"
	fi
}

# board_draws WATTS besides its CPUs, in place of 40.
board_draws() {
	firmware_order 9 "$1"
}

# meter_answers_after MILLISECONDS
meter_answers_after() {
	firmware_order 10 "$1"
}

# bind_meters bind|unbind NUMBER...: those that are not so already.
bind_meters() {
	local number state

	: >"$WORK/firmware-orders"
	for number in "${@:2}"; do
		[[ -e $METER_DEVICES:0$number/driver ]] && state=bind || state=unbind
		[[ $state == "$1" ]] || echo "ACPI000D:0$number" >"$METER_DRIVER/$1" || return
	done
}

# As on Grace Hopper, for each of two sockets: the CPU, Grace (5 W more) and the module (15 W more).
add_socket_meters() {
	firmware_order 11 1 && bind_meters bind 1 2 3 4 5 6
}

# Orders go through this meter, so give them first.
remove_board_meter() {
	bind_meters unbind 0
}

restore_board_meter() {
	bind_meters bind 0
}

reset_firmware() {
	bind_meters unbind 1 2 3 4 5 6 && restore_board_meter && firmware_order 11 0 &&
		meter_answers_after 0 && revive_meter && meter_repeats_for 0 && meter_scales_by 100 &&
		meter_says truth && board_draws 40 && firmware_lift_limit 0 && firmware_lift_limit 1 &&
		rm "$WORK/firmware-orders"
}
