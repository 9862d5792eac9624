# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# What is chosen at boot: a CPU with no tick, and a turbo entry in the firmware's table.
# guest: plain append=nohz_full=1 firmware=turbo kernels=6.1
# guest: plain append=nohz_full=1 firmware=turbo matrix
# make: test-modules

load helpers
load frequency
load module

@test "high is the turbo entry, and the base frequency leaves it out" {
	start_agent "${FAST[@]}"
	run -0 ballast run --cpus 1 --cpu-freq high -- cat "${POLICY}1/scaling_cur_freq"
	assert_equal "$output" 3001000
	start_job own --cpus 1 --cpu-freq 3GHz -- say hello
	runs_at 1 3000000
	assert_equal "$(shown_khz 1)" 3000000
}

@test "a tickless CPU under a pstate driver is never shown at the minimum that the kernel gives" {
	kernel_at_least 6.1 || skip "Debian builds this kernel without CONFIG_NO_HZ_FULL"
	file_is "$CPUS/nohz_full" 1
	load_module test_cpufreq
	runs_at 1 800000
	start_agent "${FAST[@]}"
	assert_equal "$(shown_khz 0) $(shown_khz 1)" "1600000 null"
	start_job own --cpus 1 --cpu-freq 1.3GHz -- say hello
	wait_for output_is 1300000 shown_khz 1
}
