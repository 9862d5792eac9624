# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# Which meter the agent uses, and what it does when one fails.
# guest: plain kernels=5.10
# guest: plain matrix

load helpers
load power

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
