# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# On the guest's real acpi-cpufreq (1.2, 1.8, 2.4 and 3 GHz).
# guest: plain kernels=5.10
# guest: plain matrix

load helpers
load firmware
load frequency

is_as_at_boot() {
	policy_is "$1" "$BOOT_GOVERNOR 1200000 3000000"
}

hide_the_driver() {
	mount -t tmpfs made-up "$CPUS/cpufreq"
}

@test "the governor follows each CPU's load, through a reload, hot-plug and another writer" {
	start_agent Governor=load "${FAST[@]}"
	wait_for runs_at 1 1200000
	background taskset -c 1 workload burn 100s
	wait_for runs_at 1 3000000
	# On a slow host, the test and the agent would themselves keep CPU 0 busy.
	taskset -pc 1 "$BASHPID"
	taskset -pc 1 "$AGENT_PID"
	wait_for runs_at 0 1200000
	taskset -pc 0,1 "$BASHPID"
	taskset -pc 0,1 "$AGENT_PID"
	kill -KILL $!
	wait_for runs_at 1 1200000

	echo performance >"${POLICY}1/scaling_governor"
	wait_for file_is "${POLICY}1/scaling_governor" userspace
	wait_for runs_at 1 1200000

	echo 0 >"$CPUS/cpu1/online"
	background workload burn 100s
	wait_for runs_at 0 3000000
	kill -KILL $!
	echo 1 >"$CPUS/cpu1/online"
	wait_for runs_at 1 1200000
	background taskset -c 1 workload burn 100s
	wait_for runs_at 1 3000000
	kill -KILL $!
	wait_for runs_at 1 1200000

	reload_agent Governor=off
	wait_for is_as_at_boot 0
	wait_for is_as_at_boot 1
	run -0 ballast events
	assert_contains "$output" "set CPUs 0-1 from the kernel's choice to 1.2GHz-3GHz by load"
	assert_contains "$output" "another program had changed it"
	assert_lacks "$(<"$AGENT_LOG")" "cannot write"
}

@test "niced tasks are load only with ConsiderNice" {
	background taskset -c 1 nice -n 10 workload burn 100s
	start_agent Governor=load "${FAST[@]}"
	wait_for runs_at 1 1200000
	reload_agent Governor=load ConsiderNice=yes "${FAST[@]}"
	wait_for runs_at 1 3000000
}

@test "after kill -9 at 1.2 GHz, the original setting is the one that comes back" {
	echo userspace >"${POLICY}1/scaling_governor"
	echo 2400000 >"${POLICY}1/scaling_setspeed"
	start_agent Governor=load "${FAST[@]}"
	wait_for runs_at 1 1200000
	run -1 ballast restore
	assert_contains "$output" "the agent is running"
	kill_agent
	start_agent
	wait_for runs_at 1 1200000
	kill_agent
	file_is "${POLICY}0/scaling_governor" userspace

	run -0 ballast restore --unpin
	assert_contains "$output" "policy0/scaling_governor: userspace -> $BOOT_GOVERNOR"
	is_as_at_boot 0
	runs_at 1 2400000
	[[ ! -e /sys/fs/bpf/ballast ]]
}

@test "a job gets a CPU and a frequency of its own, and the next waits for them" {
	start_agent "${FAST[@]}"
	start_job shared -- say hello
	start_job -u alice first --cpus 1 --cpu-freq 1.5GHz -- say hello
	runs_at 1 1800000
	is_as_at_boot 0
	job_is_on first 1
	job_is_on shared 0
	file_is "$(job_field first cgroup)/cpu.max" "max 100000"
	assert_equal "$(ballast status --json | json '.cpus[1].khz')" 1800000
	run -0 ballast run -- grep Cpus_allowed_list /proc/self/status
	assert_equal "$output" $'Cpus_allowed_list:\t0'

	ballast suspend first
	job_is_on shared 0-1
	wait_for is_as_at_boot 1
	background ballast run --name second --cpus 1 --cpu-freq low-medium:performance -- \
		workload ready "$WORK/second.pid" sleep forever
	wait_for agent_logged "waits for a free frequency policy"
	ballast resume first
	job_is_on shared 0
	runs_at 1 1800000

	ballast cancel first
	wait_for policy_is 1 "performance 1200000 1800000"
	wait_for test -s "$WORK/second.pid"
	job_is_on second 1
	ballast cancel second
	job_is_on shared 0-1
	wait_for is_as_at_boot 1
}

@test "a job's CPU and frequency outlive the agent, and a clean stop lifts them until it returns" {
	start_agent "${FAST[@]}"
	start_job shared -- say hello
	start_job own --cpus 1 --cpu-freq low -- say hello
	kill_agent
	start_agent
	runs_at 1 1200000
	run -75 ballast run --no-wait --cpus 1 --cpu-freq high -- true
	stop_agent
	is_as_at_boot 1
	job_is_on shared 0-1

	start_agent
	wait_for file_is "${POLICY}1/scaling_governor" userspace
	wait_for job_is_on shared 0
	runs_at 1 1200000
	ballast cancel own
	is_as_at_boot 1
	job_is_on shared 0-1
}

@test "only root sets the whole node, and the highest priority decides" {
	start_agent Governor=load "${FAST[@]}"
	run -125 as_user alice ballast run --cpu-freq low -- true
	assert_contains "$output" "needs root"
	run -125 ballast run --cpu-freq high-low -- true
	assert_contains "$output" "runs backward"

	start_job urgent --priority 5 --cpu-freq highm1 -- say hello
	start_job later --cpu-freq medium-high -- say hello
	runs_at 0 2400000
	runs_at 1 2400000
	ballast cancel urgent
	wait_for runs_at 1 1800000
	background taskset -c 1 workload burn 100s
	wait_for runs_at 1 3000000
}

@test "an observer says what it would do, and writes nothing" {
	echo performance >"${POLICY}1/scaling_governor"
	start_agent --observe Governor=load "${FAST[@]}"
	wait_for agent_logged "from 3GHz to 2.4GHz: load"
	agent_logged "would set CPUs 0-1"
	is_as_at_boot 0
	runs_at 1 3000000
	[[ ! -e /var/lib/ballast/journal ]]
}

@test "a firmware limit is not kept, and an administrator's limits are" {
	echo 2400000 >"${POLICY}0/scaling_max_freq"
	echo 2400000 >"${POLICY}1/scaling_min_freq"
	firmware_limit_cpu 1 2
	wait_for policy_is 1 "$BOOT_GOVERNOR 1800000 1800000"
	start_agent "${FAST[@]}"
	for ending in release stop restore; do
		start_job "$ending" --cpu-freq low-low:performance -- say hello
		wait_for policy_is 0 "performance 1200000 1200000"
		wait_for policy_is 1 "performance 1200000 1200000"
		case $ending in
		release) ballast cancel release ;;
		stop) stop_agent ;;
		restore) kill_agent && ballast restore ;;
		esac
		firmware_lift_limit 1
		wait_for policy_is 0 "$BOOT_GOVERNOR 1200000 2400000"
		wait_for policy_is 1 "$BOOT_GOVERNOR 2400000 3000000"
		firmware_limit_cpu 1 2
		wait_for file_is "${POLICY}1/scaling_max_freq" 1800000
		[[ $ending != stop ]] || { start_agent && ballast cancel stop; }
	done
}

@test "a firmware limit that comes and goes under a job is told, and blamed on no program" {
	start_agent "${FAST[@]}"
	start_job own --cpus 1 --cpu-freq high -- say hello
	firmware_limit_cpu 1 2
	wait_for agent_logged "CPU 1 is held to 1.8GHz by firmware"
	runs_at 1 1800000
	firmware_lift_limit 1
	wait_for agent_logged "CPU 1 is no longer held"
	runs_at 1 3000000
	echo 1800000 >"${POLICY}1/scaling_max_freq"
	wait_for agent_logged "another program had changed it"
	runs_at 1 3000000
	assert_equal "$(grep -c 'another program' "$AGENT_LOG")" 1
	ballast cancel own
	wait_for policy_is 1 "$BOOT_GOVERNOR 1200000 1800000"
}

@test "with no driver, the governor warns and requests are refused, until one is loaded" {
	hide_the_driver
	start_agent Governor=load "${FAST[@]}"
	agent_logged "no cpufreq driver"
	run -125 ballast run --cpu-freq low -- true
	assert_contains "$output" "no cpufreq driver"
	umount "$CPUS/cpufreq"
	wait_for file_is "${POLICY}1/scaling_governor" userspace
}
