# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# doctor --probe on rarer nodes, and cut short in rarer ways.
# guest: plain kernels=6.12 matrix
# make: test-modules

load helpers
load firmware
load module
load probe

@test "beside an observer it skips a meter that averages for too long, and says so in its text" {
	meter_averages_over 300000
	start_agent --observe

	start_probe
	end_probe 0
	assert_matches "$(<"$WORK/report")" '^In under a minute.*start an agent.*ok +frequency +asked'
	assert_matches "$(<"$WORK/report")" 'warning +meter +skipped: .* averages over 5m'
	assert_lacks "$(<"$WORK/report")" "$HOSTNAME"
}

@test "it skips what the node lacks, and a meter that does not answer" {
	write_config ConstrainRAMSpace=no ConstrainSwapSpace=no
	mount -t tmpfs nothing "${POLICY%/*}"
	echo 'cpu io pids' >"$WORK/controllers"
	mount --bind "$WORK/controllers" /sys/fs/cgroup/cgroup.controllers
	meter_answers_after 2000

	start_probe --json --config "$AGENT_CONFIG"
	end_probe 0
	assert_matches "$(finding ceiling)" '^warning.*skipped.*no memory controller'
	assert_matches "$(finding frequency)" '^warning.*skipped.*no cpufreq driver'
	assert_matches "$(finding meter)" '^warning.*skipped: a meter did not answer'
	assert_matches "$(finding load)" '^ok'
}

@test "a cap that is set meanwhile stops it" {
	start_agent
	start_probe --json --step 10s
	wait_for_load
	ballast power cap 1000 # so high that the cap itself slows no CPU
	end_probe 1
	assert_matches "$(finding probe)" 'stopped: the node has been given a cap'
	cpus_are_free
}

@test "through the agent, a signal or a closed pipe puts everything back before it ends" {
	local signal

	start_agent
	for signal in INT:130 HUP:129; do
		start_probe --json --step 10s
		wait_for_hold
		kill "-${signal%:*}" "$PROBE_PID"
		end_probe "${signal#*:}"
		cpus_are_free
		assert_matches "$(finding probe)" '^failed.*interrupted'
	done

	ballast doctor --probe --step 60s | sed '/^ok  *agent /q' >"$WORK/report"
	cpus_are_free
	assert_equal "$(probe_processes)" none
}

@test "nothing is left if its agent or its supervisor is killed" {
	local before

	before=$(node_state)
	start_probe --step 10s
	wait_for_hold
	kill -KILL "$(child_of "$(supervisor)" ballastd)"
	end_probe 1
	assert_equal "$(node_state)" "$before"

	start_probe --step 10s
	wait_for_hold
	kill -KILL "$(supervisor)"
	end_probe 1
	assert_equal "$(node_state)" "$before"
}

@test "if all are killed at once, doctor finds what is left and restore puts it back" {
	local all

	start_probe --step 10s
	wait_for_hold
	all=("$PROBE_PID" "$(supervisor)" "$(child_of "$(supervisor)" ballastd)")
	kill -STOP "${all[@]}"
	kill -KILL "${all[2]}" "${all[@]:0:2}"
	wait_for output_is none probe_processes
	cpus_held_at 3000000

	run -1 ballast doctor
	assert_contains "$output" "a probe was killed"
	ballast restore --unpin
	cpus_are_free
	run -0 ballast doctor
}

@test "with no meter it still steps the frequency" {
	remove_board_meter
	start_agent
	start_probe --json
	end_probe 0
	assert_matches "$(finding frequency)" '^ok'
	assert_matches "$(finding meter)" '^warning.*skipped: the node has no power meter'
}

@test "it does not run beside another" {
	mkdir -p /run/ballast/probe
	run -1 flock /run/ballast/probe ballast doctor --probe
	assert_contains "$output" "another probe is running"
	test -d /run/ballast/probe
}

@test "an agent that cannot start is reported with its reason, and leaves nothing" {
	local before

	mount -t tmpfs nothing /sys/kernel/btf
	before=$(node_state)
	start_probe --json
	end_probe 1
	assert_matches "$(finding probe)" '^failed.*its agent cannot start: .*BTF'
	assert_equal "$(node_state)" "$before"
}

@test "it steps a pstate-like driver, and finds that RAPL's counter stands still" {
	local before

	load_module test_cpufreq
	load_module test_rapl
	set_module test_rapl stuck=1
	remove_board_meter
	before=$(node_state)

	start_probe --json
	end_probe 1
	assert_matches "$(finding frequency)" '^ok'
	assert_matches "$(finding meter)" '^failed.*RAPL cannot be read.*stands still'
	assert_equal "$(node_state)" "$before"
}
