# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# RAPL's counters and limits, through the kernel's powercap core and the test module's zones.
# guest: plain matrix
# make: test-modules first-release

load helpers
load power
load module

ZONE=/sys/class/powercap/intel-rapl
REGISTERS=/sys/module/test_rapl/parameters/registers
ON_RAPL=(PowerMeter=rapl SampleInterval=300ms)

# Each package draws 50 W, whatever the load. $FOUND has the limits as the firmware left them.
load_zones() {
	load_module test_rapl idle_watts=50 busy_watts=0 "$@"
	FOUND=$(<$REGISTERS)
}

limits_are_as_found() {
	assert_equal "$(<$REGISTERS)" "$FOUND"
}

# limit_between ZONE CONSTRAINT LEAST MOST, in watts.
limit_between() {
	assert_between "$(<"$ZONE:$1/constraint_$2_power_limit_uw")" "$3 * 1000000" "$4 * 1000000"
}

# By the first package's counter, over a second.
package_draws_between() {
	local from_uj from_us=${EPOCHREALTIME/./}

	from_uj=$(<$ZONE:0/energy_uj)
	pause 1
	assert_between "$((($(<$ZONE:0/energy_uj) - from_uj) / (${EPOCHREALTIME/./} - from_us)))" "$1" "$2"
}

await_wrap() {
	local last_uj=0 count_uj

	while count_uj=$(<$ZONE:0/energy_uj) && ((count_uj >= last_uj)); do
		last_uj=$count_uj
		pause 0.2
	done
}

# A slow guest may lose a reading for another reason, so a test tries this more than once.
wrap_loses_no_reading() {
	local unmetered

	unmetered=$(power_field unmetered_seconds)
	await_wrap
	pass_readings 2
	power_has unmetered_seconds "$unmetered"
}

@test "dies that mirror one counter are counted once, and dies with their own are added" {
	load_zones dies=2 mirrored=1 dram=1 mmio=1 idle_watts=68
	start_agent "${ON_RAPL[@]}"
	assert_equal "$(power_field source scope)" $'rapl\ncpu'
	wait_for power_between watts 74 77
	assert_contains "$(ballast power)" "package-0-die-1 mirrors the counter of package-0-die-0"
	ballast power cap 100
	wait_for limit_between 0 0 90 98
	wait_for power_between backstop_watts 90 98
	ballast power cap off
	limits_are_as_found
	stop_agent
	unload_module test_rapl

	load_zones dies=2 dram=1 idle_watts=128
	start_agent
	wait_for power_between watts 133 138
	output_lacks mirrors ballast power
}

@test "a counter that wraps loses no reading" {
	load_zones range_joules=800 idle_watts=250
	start_agent "${ON_RAPL[@]}"
	wait_for wrap_loses_no_reading
	wait_for power_between watts 245 255
}

@test "a 56 s window is shortened, holds the cap after a crash, and is put back by restore" {
	local held_watts

	load_zones packages=2 long_window_us=56000000 short_enabled=0 obey=1
	start_agent "${ON_RAPL[@]}" OtherWatts=20 PowerCap=200
	wait_for limit_between 0 0 88 96
	wait_for limit_between 1 0 88 96
	wait_for file_is $ZONE:1/constraint_0_time_window_us 999424
	wait_for power_between backstop_watts 176 192

	kill_agent
	held_watts=$(($(<$ZONE:0/constraint_0_power_limit_uw) / 1000000))
	set_module test_rapl idle_watts=150
	wait_for -t 15 package_draws_between "$held_watts - 3" "$held_watts + 3"
	ballast restore
	limits_are_as_found
}

@test "where the long-term limit is off, the short-term one is used and stays on" {
	load_zones long_enabled=0 long_window_us=56000000
	start_agent "${ON_RAPL[@]}"
	ballast power cap 100
	wait_for limit_between 0 1 98 106
	restart_agent
	wait_for power_between backstop_watts 98 106
	ballast power cap off
	limits_are_as_found

	ballast power cap 100
	wait_for limit_between 0 1 98 106
	stop_agent
	limits_are_as_found
}

@test "a window that will not change brings in the short-term limit" {
	load_zones long_window_us=56000000 fixed_windows=1
	start_agent "${ON_RAPL[@]}" PowerCap=100
	wait_for limit_between 0 1 98 106
	wait_for agent_logged "rely on the short-term limit"
	stop_agent
	limits_are_as_found
}

@test "the first release's journal is put back with the short-term limit left on" {
	load_zones long_enabled=0
	PATH=/ballast/build/first-release:$PATH start_agent "${ON_RAPL[@]}" PowerCap=100
	[[ /proc/$AGENT_PID/exe -ef build/first-release/ballastd ]]
	wait_for file_is $ZONE:0/enabled 1
	kill_agent
	run ballast restore
	assert_equal "$status" 0
	assert_lacks "$output" "enabled: 1 -> 0"
	assert_contains "$(<$REGISTERS)" "short_term 240000000 uW 7808 us enabled=1"
	limit_between 0 0 240 240
	assert_equal "$(ballast restore)" "Nothing needed putting back."
}

@test "locked and missing limits get one event, and the counters still serve" {
	load_zones locked=1 psys=1 dram_watts=0 platform_watts=30
	start_agent "${ON_RAPL[@]}" PowerCap=100
	wait_for agent_logged "is locked"
	wait_for power_between watts 78 82
	pass_readings 3
	assert_equal "$(grep -c "no RAPL backstop" "$AGENT_LOG")" 1
	stop_agent
	limits_are_as_found
	unload_module test_rapl

	load_zones constraints=0
	start_agent
	wait_for agent_logged "has no power limit"
	wait_for power_between watts 48 52
}
