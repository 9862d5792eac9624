# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# doctor, and the views across the agent's death: each test here has the node to itself.
# guest: plain kernels=6.1
# guest: plain matrix

load helpers
load doctor
load terminal

@test "doctor finds a sound node sound, as an ordinary user with no agent" {
	run -0 as_user alice ballast doctor --json
	assert_equal "$(json '.[result=warning].check' <<<"$output")" agent
	assert_contains "$(finding cpufreq)" "acpi-cpufreq, 4 steps from 1.2GHz to 3GHz"
}

@test "doctor gives the line of a bad setting, and the nearest key" {
	write_config '# a comment' ConstrainRAMSpac=yes
	run -1 ballast doctor --config "$AGENT_CONFIG"
	assert_matches "$output" 'failed +settings +.*ballast.conf:2.*ConstrainRAMSpace'
}

@test "doctor names what the node lacks, each with its remedy" {
	write_config Governor=load
	for hidden in /sys/kernel/btf /sys/fs/bpf /sys/devices/system/cpu/cpufreq; do
		mount -t tmpfs nothing $hidden
	done
	echo 'cpu io pids' >"$WORK/controllers"
	mount --bind "$WORK/controllers" /sys/fs/cgroup/cgroup.controllers

	run -1 ballast doctor --config "$AGENT_CONFIG" --json
	assert_matches "$(finding btf)" '^failed.*CONFIG_DEBUG_INFO_BTF'
	assert_matches "$(finding bpffs)" '^failed.*mount -t bpf'
	assert_matches "$(finding cpufreq)" '^failed.*no driver.*acpi-cpufreq'
	assert_matches "$(finding controllers)" '^failed.*NOT ENFORCED.*cgroup_disable=memory'
}

@test "a kernel before 5.10 is refused, though it has BTF" {
	run -1 setarch --uname-2.6 ballast doctor --json
	assert_matches "$(finding kernel)" '^failed.*Linux 2\.6.* is too old.*RHEL 9'
	run -1 setarch --uname-2.6 ballastd
	assert_matches "$output" 'Linux 2\.6.* is too old.*RHEL 9'
}

@test "doctor warns of an escape into swap, and of another writer of frequencies" {
	write_config ConstrainSwapSpace=no
	background workload name thermald ready "$WORK/ready" sleep forever
	wait_for test -s "$WORK/ready"

	run -0 ballast doctor --config "$AGENT_CONFIG" --json
	assert_matches "$(finding swap)" '^warning.*escape into swap.*ConstrainSwapSpace=yes'
	assert_matches "$(finding writers)" '^warning.*disable --now thermald'
}

@test "doctor repeats the agent's warnings, and finds the journal of a crash" {
	start_agent ConstrainSwapSpace=no
	start_job quota --cpus 0.5 -- sleep 0
	run -0 ballast doctor --json
	assert_contains "$(finding agent)" "escape into swap"

	kill_agent
	run -1 ballast doctor --json
	assert_matches "$(finding journal)" '^failed.*ballast restore'
	ballast restore
	run -0 ballast doctor
}

@test "top and events --follow carry on across the agent's death" {
	start_agent
	ballast run --name before -- true
	background ballast events --follow --json >"$WORK/followed"
	open_terminal 80 24 'ballast top --interval 200ms'
	wait_for screen_shows "pid $AGENT_PID"

	kill_agent
	wait_for screen_shows 'Out of date'
	start_agent
	start_job after -- sleep 0
	wait_for screen_shows "pid $AGENT_PID.*after"
	wait_for file_is "$WORK/followed" "$(ballast events --json)"
}
