# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# On the guest's real acpi-cpufreq and ACPI meter, and on made-up trees where it says so. The meter
# gives 40 W, plus 16, 26, 40 or 60 W for each CPU at 1.2, 1.8, 2.4 or 3 GHz, busy or not.
# guest: plain kernels=5.10
# guest: plain matrix

load helpers
load power

# job_keeps NAME KHZ WATTS: for several readings, its CPU may run that fast and the meter says that.
job_keeps() {
	local look stat ceiling

	for ((look = 0; look < 3; look++)); do
		pause 0.4
		read -r stat <"$WORK/$1.pid"
		read -ra stat <"/proc/$stat/stat"
		read -r ceiling <"$POLICY${stat[38]}/scaling_max_freq"
		assert_equal "$ceiling" "$2" && meter_between "$3" "$3" || return
	done
}

# settled_on KHZ KHZ WATTS: and neither of the jobs low and high has a quota.
settled_on() {
	cpus_run_at "$1" "$2" && meter_between "$3" "$3" &&
		has_no_quota "$(job_field low cgroup)" && has_no_quota "$(job_field high cgroup)"
}

# quota_between CGROUP LOW HIGH, in hundredths of a CPU.
quota_between() {
	local quota period

	read -r quota period <"$1/cpu.max"
	[[ $quota != max ]] || fail "$1 has no quota" || return
	assert_between $((100 * quota / period)) "$2" "$3"
}

@test "a cap is met, survives the agent, is lifted, and leaves the node as it was" {
	start_agent "$FAST"
	assert_equal "$(power_field source scope cap_watts)" $'acpi\nnode\nnull'
	wait_for power_between watts 160 160
	run -1 as_user alice ballast power cap 100
	assert_contains "$output" "only root"
	run -2 ballast power cap lots

	start_burner work
	run -0 ballast power cap 110
	wait_for meter_between 92 110
	assert_contains "$(ballast status)" "(acpi), cap 110 W"
	kill_agent
	# Lifted ceilings would give 160 W.
	meter_between 72 110
	start_agent
	power_between cap_watts 110 110
	pass_readings 3
	wait_for meter_between 92 110
	power_has reachable true

	ballast power cap off
	wait_for cpus_run_at 3000000 3000000
	has_no_quota "$(job_field work cgroup)"

	reload_agent "$FAST" PowerCap=0.085kW
	wait_for meter_between 72 85
	stop_agent
	wait_for meter_between 160 160
	file_is "${POLICY}0/scaling_max_freq" 3000000
	file_is "${POLICY}0/scaling_governor" performance
}

@test "a cap under the floor is unreachable, and quotas that save nothing are undone" {
	start_agent "$FAST"
	start_burner work
	run -0 ballast power cap 50
	assert_contains "$output" unreachable
	power_has reachable false
	wait_for agent_logged "that saved no watts"
	has_no_quota "$(job_field work cgroup)"
	cpus_run_at 1200000 1200000
	wait_for power_between floor_watts 70 74 # an estimate, which closes in on 72
	run -75 ballast run --no-wait -- true
	assert_contains "$output" power_not_available

	ballast power cap 200
	wait_for cpus_run_at 3000000 3000000
	power_has reachable true
}

@test "jobs on separate CPUs are slowed lowest priority first, under the load governor too" {
	start_agent "$FAST" Governor=load GovernorInterval=50ms
	start_burner low --priority 1
	start_burner high --priority 5
	pin low 0
	pin high 1
	wait_for cpus_run_at 3000000 3000000
	ballast power cap 130
	wait_for cpus_run_at 1800000 3000000
	ballast power cap 100
	wait_for cpus_run_at 1200000 2400000
	ballast update low --priority 9
	wait_for cpus_run_at 2400000 1200000
	ballast power cap off
	wait_for cpus_run_at 3000000 3000000
}

@test "each cap settles on the best step that fits, and the urgent job comes first" {
	start_agent "$FAST"
	start_burner low --priority 1
	start_burner high --priority 5
	pin low 0
	pin high 1
	ballast power cap 120
	wait_for settled_on 1200000 3000000 116
	ballast power cap 110
	wait_for settled_on 1800000 2400000 106
	ballast power cap 145
	wait_for settled_on 2400000 3000000 140
	ballast power cap 85
	wait_for settled_on 1200000 1800000 82
}

@test "under the kernel's own governor, a cap holds and full speed returns" {
	use_governor schedutil
	start_agent "$FAST"
	start_burner one
	start_burner two
	wait_for meter_between 160 160
	ballast power cap 125
	wait_for meter_between 106 125
	file_is "${POLICY}0/scaling_governor" schedutil
	ballast power cap off
	wait_for meter_between 160 160
}

@test "under the kernel's own governor, a lone job gets the speed that an idle CPU leaves it" {
	use_governor schedutil
	start_agent "$FAST"
	start_burner work
	ballast power cap 90
	wait_for meter_between 72 90
	ballast power cap 120
	wait_for job_keeps work 3000000 116
}

# Its start keeps an emulated CPU busy for several readings.
history_helper_has_started() {
	assert_between "$(ballast status --json | json history.bytes)" 1 '1 << 30'
}

@test "calibration writes the node's layout, by which jobs start slower, or wait and then start" {
	start_agent SampleInterval=110ms
	wait_for history_helper_has_started
	run -0 --separate-stderr ballast power calibrate --readings 1 --output "$WORK/layout"
	# shellcheck disable=SC2154 # set by run
	assert_matches "$stderr" '#] 100%  loaded at 3GHz +160 W'
	wait_for cpus_run_at 3000000 3000000
	run -0 ballast plan power --json --layout "$WORK/layout" --cap 130 \
		--nodes "$HOSTNAME" --cpu-freq low-high
	assert_equal "$(json kind max_watts projected_watts freq_khz <<<"$output")" \
		$'cpufreq\n160\n120\n2400000'
	run -2 ballast plan power --layout "$WORK/layout" --cap 161

	restart_agent "$FAST" PowerLayout="$WORK/layout" PowerCap=130
	run -1 ballast power calibrate
	pass_readings 6
	start_burner fair --cpus 1 --cpu-freq low-high:performance
	wait_for file_is "${POLICY}1/scaling_cur_freq" 2400000
	background ballast run --name fast --cpu-freq high -- touch "$WORK/ran" &>"$WORK/fast.out"
	wait_for grep -q "waits for power (power_not_available)" "$WORK/fast.out"
	job_has fast state waiting
	ballast cancel fair
	wait_for test -e "$WORK/ran"

	reload_agent "$FAST" PowerLayout="$WORK/layout" PowerCap=160 PowerReserved=60
	wait_for power_between cap_watts 160 160
	run -75 ballast run --no-wait --cpu-freq high -- true
	assert_contains "$output" power_reserved
}

@test "with no driver and a modelled meter, quota sheds the lower job and spares the higher" {
	local low high

	mount -t tmpfs made-up "${POLICY%/*}"
	echo "Entity=any Type=Node IdleWatts=100 MaxWatts=300 DownWatts=0 PowerSaveWatts=0" \
		>"$WORK/layout"
	start_agent SampleInterval=300ms PowerMeter=model PowerLayout="$WORK/layout" PowerFreeze=yes
	start_burner low --priority 1
	start_burner high --priority 5
	low=$(job_field low cgroup) high=$(job_field high cgroup)
	assert_contains "$(ballast power)" "modelled, not measured"

	ballast power cap 260
	wait_for quota_between "$low" 20 62
	has_no_quota "$high"
	wait_for power_between watts 225 260
	ballast power cap 170
	wait_for file_is "$low/cgroup.freeze" 1
	wait_for quota_between "$high" 30 72
	ballast power cap off
	file_is "$low/cgroup.freeze" 0
	has_no_quota "$low"
	has_no_quota "$high"

	# A job that is resumed takes its room at once, with no reading to show it.
	ballast cancel low
	ballast suspend high
	pass_readings 2
	reload_agent PowerMeter=model PowerLayout="$WORK/layout" PowerInterval=1m PowerCap=270
	wait_for power_between cap_watts 270 270
	wait_for power_between watts 100 270 # the last reading for a minute
	ballast resume high
	run -75 ballast run --no-wait -- true
	assert_contains "$output" power_not_available
}

@test "jobs' joules, the system's and idle add up to what the meter gave" {
	local began=$SECONDS long short total idle system

	start_agent "$FAST"
	ballast run --name long -- workload burn 1s
	ballast run --name short -- workload burn 250ms
	pass_readings 2
	long=$(job_field long energy_joules) short=$(job_field short energy_joules)
	{ read -r total && read -r idle && read -r system; } \
		< <(power_field energy_joules idle_joules system_joules)
	# 160 W, since some moment of the agent's start.
	assert_between "${total%.*}" "160 * 5 / 4" $((160 * (SECONDS + 1 - began)))
	awk "BEGIN { parts = $long + $short + $idle + $system
		exit !($short > 0 && $long > $short && parts > 0.99 * $total && parts < 1.01 * $total) }" ||
		fail "$long + $short + $idle + $system against $total"
}
