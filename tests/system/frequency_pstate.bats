# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# On the test module's driver, which like intel_pstate has no table and no userspace governor.
# It runs from 800 MHz to 1.6 GHz, or to 3.4 GHz with turbo.
# guest: plain kernels=5.10
# guest: plain matrix
# make: test-modules

load helpers
load frequency
load module

BOOST=$CPUS/cpufreq/boost

load_driver() {
	load_module test_cpufreq "$@"
	tee "$POLICY"*/scaling_governor <<<powersave >/dev/null
}

@test "steps are derived, and a shared policy follows its busiest CPU" {
	load_driver share=2 base_khz=1250000
	start_agent Governor=load "${FAST[@]}"
	wait_for policy_is 0 "powersave 800000 800000"
	background taskset -c 1 workload burn 100s
	wait_for policy_is 0 "powersave 1250000 1250000"
	kill -KILL $!

	output_is 1200000 ballast run --cpu-freq highm1 -- cat "${POLICY}0/scaling_max_freq"
	start_job whole --cpu-freq highm1 -- say hello
	wait_for policy_is 0 "powersave 1200000 1200000"
	run -125 ballast run --cpus 1 --cpu-freq low -- true
	assert_contains "$output" "one stays shared"
	run -125 ballast run --cpu-freq ondemand -- true
	assert_contains "$output" "it has: performance powersave"
	stop_agent
	wait_for policy_is 0 "powersave 800000 1250000"
}

@test "a core is not split, and a failed write is no step" {
	load_driver base_khz=1250000
	echo 0-1 >"$WORK/siblings"
	mount --bind "$WORK/siblings" "$CPUS/cpu1/topology/thread_siblings_list"
	mount --bind -o ro "$CPUS/cpufreq" "$CPUS/cpufreq"
	start_agent Governor=load Performance=1 "${FAST[@]}"
	wait_for agent_logged "Read-only file system"
	run -125 ballast run --cpus 1 --cpu-freq low -- true
	assert_contains "$output" "make 1 set of CPUs"
	run -125 ballast run --cpu-freq 1GHz -- true
	assert_contains "$output" "Read-only file system"

	umount -l "$CPUS/cpufreq"
	wait_for policy_is 1 "powersave 800000 800000"
	agent_logged "from 1.25GHz to 1.2GHz: load"
}

@test "turbo is followed, and the top without it is not left behind" {
	load_driver
	start_agent "${FAST[@]}"
	start_job own --cpus 1 --cpu-freq high -- say hello
	wait_for policy_is 1 "powersave 1600000 1600000"
	echo 1 >"$BOOST"
	wait_for policy_is 1 "powersave 3400000 3400000"
	echo 0 >"$BOOST"
	wait_for agent_logged "is now 1.6GHz, not 3.4GHz"
	policy_is 1 "powersave 1600000 1600000"
	assert_lacks "$(<"$AGENT_LOG")" "another program"
	stop_agent
	echo 1 >"$BOOST"
	wait_for policy_is 1 "powersave 800000 3400000"
}

@test "with no bios_limit to tell them apart, an administrator's limit is kept and the firmware's is not" {
	load_driver
	echo 1000000 >"${POLICY}0/scaling_max_freq"
	set_module test_cpufreq limit_khz=1200000
	wait_for policy_is 1 "powersave 800000 1200000"
	start_agent "${FAST[@]}"
	start_job whole --cpu-freq high -- say hello
	wait_for agent_logged "is held to 1.2GHz by firmware"
	wait_for policy_is 0 "powersave 1200000 1200000"
	set_module test_cpufreq limit_khz=0
	wait_for policy_is 1 "powersave 1600000 1600000"
	set_module test_cpufreq limit_khz=1100000
	wait_for policy_is 1 "powersave 1100000 1100000"
	kill_agent
	assert_lacks "$(<"$AGENT_LOG")" "another program"

	run -0 ballast restore
	assert_contains "$output" "policy1/scaling_max_freq: 1100000 -> 1600000"
	set_module test_cpufreq limit_khz=0
	wait_for policy_is 0 "powersave 800000 1000000"
	wait_for policy_is 1 "powersave 800000 1600000"
}

@test "low is the lowest efficient frequency, and the driver's 81 MHz is put back" {
	load_driver min_khz=81000 efficient_khz=1026000
	start_agent "${FAST[@]}"
	start_job own --cpus 1 --cpu-freq low -- say hello
	wait_for policy_is 1 "powersave 1026000 1026000"
	ballast cancel own
	wait_for policy_is 1 "powersave 81000 1600000"
}

@test "the agent serves requests while a read of the frequency sleeps" {
	! kernel_at_least 5.19 || skip "such a read cannot sleep"
	load_driver
	start_agent "${FAST[@]}"
	set_module test_cpufreq get_ms=20000
	wait_for file_is /sys/module/test_cpufreq/parameters/asleep Y
	timeout 10 ballast status
	file_is /sys/module/test_cpufreq/parameters/asleep Y
	set_module test_cpufreq get_ms=0
	wait_for output_is 1600000 shown_khz 1
}
