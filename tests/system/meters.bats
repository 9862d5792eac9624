# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# Which meter the agent uses, and what it does when one fails.
# The kernel's acpi_power_meter gives 72, 92, 120 or 160 W with both CPUs at 1.2, 1.8, 2.4 or 3 GHz.
# make: test-modules
# guest: plain matrix

load helpers
load power
load firmware
load module

# With both CPUs busy, these zones draw about 35 W less than the ACPI meter says.
add_rapl() {
	load_module test_rapl busy_watts=52
	background taskset -c 0 nice workload spin 1000s
	background taskset -c 1 nice workload spin 1000s
}

has_learned_the_difference() {
	power_between 'meters[source=rapl].difference_watts' 25 45
}

@test "RAPL stands in for an ACPI meter that dies, the cap covers as much, and it is taken back" {
	add_rapl
	start_agent "$FAST" PowerBackstop=no
	ballast power cap 80
	wait_for cpus_run_at 1200000 1200000
	wait_for has_learned_the_difference
	fail_meter
	ballast power cap 170
	wait_for cpus_run_at 3000000 3000000
	wait_for power_has source rapl
	assert_equal "$(power_field scope modelled)" $'node\ntrue'
	assert_matches "$(ballast power)" "the ACPI power meter (is stuck|has failed).*RAPL steers, with"
	assert_contains "$(ballast status)" "(modelled), cap 170 W"
	assert_matches "$(ballast doctor --config "$AGENT_CONFIG")" "the ACPI power meter, (stuck|failed)"

	# RAPL alone would allow 2.4 GHz.
	ballast power cap 100
	revive_meter
	wait_for meter_between 72 100
	power_has source rapl
	wait_for power_has source acpi
	power_has modelled false
}

@test "RAPL steers beside an ACPI meter that averages over five minutes" {
	add_rapl
	meter_averages_over 300000
	start_agent "$FAST" PowerBackstop=no
	assert_equal "$(power_field source scope modelled 'meters[0].fault')" $'rapl\nnode\ntrue\nslow'
	ballast power cap 85
	wait_for -t 10 cpus_run_at 1200000 1200000
	ballast power cap 200
	wait_for -t 10 cpus_run_at 3000000 3000000
}

@test "of a socket's several ACPI meters, the widest are summed" {
	add_socket_meters
	remove_board_meter
	start_agent "$FAST"
	assert_equal "$(power_field source scope)" $'acpi\ncpu'
	wait_for power_between watts 150 150
	ballast power cap 70
	wait_for cpus_run_at 1200000 1200000
	wait_for power_between watts 62 62
}

@test "a stop leaves the safe share in force, though the meter repeats itself for seconds" {
	meter_repeats_for 2000
	start_agent "$FAST" '[cluster] SafeShare=100 User=bob'
	pass_readings 8
	stop_agent
	meter_repeats_for 0
	wait_for -t 5 meter_between 72 100
}

@test "a file of watts that goes stale is unknown, not 0 W, and loosens nothing" {
	echo 500 >"$WORK/watts"
	start_agent "$FAST" PowerMeter="$WORK/watts" PowerMeterTimeout=1h
	power_has source file
	touch -d '2 hours ago' "$WORK/watts"
	wait_for agent_logged "it is stale"
	power_has watts null
	ballast power cap 200
	wait_for cpus_run_at 1200000 1200000
	ballast power cap 5000
	assert_equal "$(power_field 'ceilings|length')" 1
	cpus_run_at 1200000 1200000
	touch "$WORK/watts"
	wait_for cpus_run_at 3000000 3000000
}

@test "with no meter a cap is refused, and a configured one is said to be unenforced" {
	start_agent PowerMeter=none PowerCap=100
	agent_logged "NOT ENFORCED"
	assert_equal "$(power_field watts energy_joules reachable)" $'null\nnull\nfalse'
	run -1 ballast power cap 90
	run -1 ballast doctor --config "$AGENT_CONFIG"
	assert_contains "$output" "PowerCap"
}
