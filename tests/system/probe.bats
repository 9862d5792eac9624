# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# doctor --probe. The board's meter follows frequency and not load; the module's RAPL follows both.
# guest: plain kernels=6.1
# guest: plain matrix
# make: test-modules

load helpers
load firmware
load module
load probe

@test "with no agent it steps the load and the frequency, sees what follows, and leaves nothing" {
	local before

	load_module test_rapl
	before=$(node_state)
	start_probe --json --step 3s
	wait_for_load
	cpus_held_at 3000000
	while_probing cpus_held_at 1200000
	end_probe 0
	assert_equal "$(node_state)" "$before"

	assert_contains "$(<"$WORK/errors")" "start an agent for itself"
	assert_equal "$(report kernel page_bytes cpu.cpus cgroup driver)" \
		"$(uname -r; getconf PAGESIZE; printf '%s\n' 2 v2 acpi-cpufreq)"
	assert_equal "$(report measurements.job.kernel_ceiling_bytes)" $((256 << 20))
	assert_between "$(report measurements.job.peak_bytes)" '116 << 20' '140 << 20'
	assert_matches "$(finding peak)" '^ok'
	assert_matches "$(finding frequency)" '^ok.*read 3GHz and then 1.2GHz'
	assert_matches "$(finding meter)" 'did not follow the load: stayed at 160 W.*160 W to 72 W'
	assert_matches "$(finding meter)" 'RAPL: [^;]* W in [^;]* under load; [^;]* W in '
	assert_matches "$(finding restored)" '^ok'
}

@test "through the agent it finds a dead meter and a CPU that does not move, and names nobody" {
	local config="$WORK/alice and bob/ballast.conf"

	mkdir "${config%/*}"
	printf '%s\n' 'PowerMeter="/no/alice and bob"' '[queue default] Weights=alice:1 Weights=bob:2' >"$config"
	start_agent SampleInterval=500ms 'PowerMeter="/nor/bob or alice"'
	wait_for output_matches 'or alice' ballast doctor
	ballast run --name secret -- true
	reload_agent Secret=bob
	wait_for output_matches Secret ballast status
	firmware_limit_cpu 1 3
	wait_for file_is "${POLICY}1/scaling_max_freq" 1200000
	fail_meter

	start_probe --json --config "$config"
	end_probe 1
	assert_matches "$(finding meter)" '^failed.failed.*cannot be read: PATH.*ACPI power meter (is stuck|cannot be read)'
	assert_matches "$(finding frequency)" '^failed.*1 of 2 policies did not move'
	assert_matches "$(finding agent)" 'has [12] warning'
	for name in alice bob ecret "$HOSTNAME"; do
		assert_lacks "$(<"$WORK/report") $(<"$WORK/errors")" "$name"
	done
	firmware_lift_limit 1
	wait_for cpus_are_free
}

@test "it declines, and changes nothing, for a user, a cap, a cluster, a busy node or a job" {
	local before

	before=$(node_state)
	run -1 as_user alice ballast doctor --probe
	assert_contains "$output" "only root may probe"
	write_config PowerCap=150
	run -1 ballast doctor --probe --config "$AGENT_CONFIG"
	assert_contains "$output" "capped at 150 W"
	write_config '[cluster] SafeShare=150'
	run -1 ballast doctor --probe --config "$AGENT_CONFIG"
	assert_contains "$output" "a cluster's member may not"
	background workload burn 100s
	run -1 ballast doctor --probe
	assert_matches "$output" "of the node's 2 CPUs are busy"
	kill $!
	assert_equal "$(node_state)" "$before"

	start_agent PowerCap=off
	start_job -u alice secret -- sleep 0
	run -1 ballast doctor --probe
	assert_contains "$output" "the node has 1 job"
	assert_lacks "$output" secret
	ballast cancel secret
	ballast power cap 170
	run -1 ballast doctor --probe
	assert_contains "$output" "capped at 170 W"
	stop_agent
	run -1 ballast doctor --probe
	assert_contains "$output" "capped at 170 W"
}

@test "after kill -9 of the command's whole group, nothing of it or of its own agent is left" {
	local before

	before=$(node_state)
	start_probe --step 10s
	wait_for_hold
	run -1 ballastd --config /dev/null
	assert_contains "$output" "already running"
	kill -KILL -- "-$PROBE_PID"
	end_probe 137
	wait_for output_is "$before" node_state
}
