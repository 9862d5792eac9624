# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# Jobs whose processes ask the user's own service manager for cgroups, as rootless Podman does.
# guest: systemd kernels=6.1,6.12 matrix
# shellcheck disable=SC2016 # single quotes hold commands for another shell

load helpers
load containers

MIB=$((1 << 20))
# shellcheck disable=SC2034 # the watchdog reads it
TEST_SECONDS=240

teardown() {
	clean_up_containers
}

# start_container [OPTION]... -- ACTION...: alice's job "job", from a login, runs the container "box".
start_container() {
	local options=()

	while [[ $1 != -- ]]; do options+=("$1") && shift; done
	background in_login alice ballast run --name job "${options[@]}" -- \
		podman run --rm --cgroups=enabled --name box -v "$WORK:$WORK" --rootfs "$ROOTFS" workload name payload "${@:2}" \
		&>"$WORK/job.out"
}

find_payload() {
	wait_for -t 90 test -s "$WORK/ready" || fail "$(<"$WORK/job.out")" || return
	PAYLOAD=$(pgrep -x payload)
	BOX=/sys/fs/cgroup$(cut -d: -f3 "/proc/$PAYLOAD/cgroup")
	BOX=${BOX%/container}
}

@test "a rootless container is counted with its job, and by default outlasts it" {
	setup_podman
	start_agent
	start_container --mem 150M -- hold 300M burn 1s ready "$WORK/ready" sleep forever
	find_payload
	assert_matches "$BOX" 'user@2001.service/.*libpod-'
	wait_for grep -q 'FollowProcesses=yes would have ended it' "$WORK/job.out"
	assert_between "$(job_field job anon_bytes)" "300 * MIB" "400 * MIB"
	assert_between "$(job_field job cpu_ns)" 1000000000 100000000000
	kernel_has "$BOX" memory.max max

	output_lacks '"container"' ballast jobs --all --json

	ballast cancel job
	wait_for grep -q 'leaves processes running' "$WORK/job.out"
	is_alive "$PAYLOAD"
	wait_for output_matches '"source": "container"' ballast jobs --json
	assert_between "$(job_field job anon_peak_bytes)" "300 * MIB" "400 * MIB"
}

@test "under FollowProcesses=yes a rootless container cannot pass its job's ceiling" {
	setup_podman
	start_agent FollowProcesses=yes
	start_container --mem 150M -- ready "$WORK/ready" await "$WORK/go" hold 300M sleep forever
	find_payload
	wait_for kernel_has "$BOX" memory.max $((150 * MIB))
	: >"$WORK/go"
	wait_for is_gone "$PAYLOAD"
	wait_for job_has job state oom
	assert_between "$(job_field job anon_peak_bytes)" "140 * MIB" "220 * MIB"
	in_login alice podman run --rm --rootfs "$ROOTFS" true
}

@test "ballast run fails when its container is ended for its memory, though Podman exits with 0" {
	setup_podman
	start_agent FollowProcesses=yes
	run in_login alice ballast run --name job --mem 150M -- \
		podman run --rm --cgroups=enabled --rootfs "$ROOTFS" workload hold 300M sleep forever
	# Podman's answer to SIGTERM races with the SIGKILL that follows it.
	assert_matches "$status" '^(1|137|143)$'
	job_has job state oom
}

@test "under FollowProcesses=yes it is suspended and ended with its job, and exec and stop still work" {
	setup_podman
	start_agent FollowProcesses=yes KillWait=2s
	start_container --mem 300M --cpus 1 -- ready "$WORK/ready" sleep forever
	find_payload
	wait_for kernel_has "$BOX" memory.max $((300 * MIB))
	output_is inside in_login alice podman exec box echo inside
	ballast suspend job
	kernel_has "$BOX" frozen 1
	ballast resume job
	kernel_has "$BOX" frozen 0
	in_login alice podman stop --time 1 box
	wait_for job_has job exit_code 137

	rm "$WORK/ready"
	start_container --time 1h -- ready "$WORK/ready" sleep forever
	find_payload
	ballast update job --time 1s
	wait_for job_has job state timeout
	is_gone "$PAYLOAD"
	output_is '[]' in_login alice podman ps --all --format json
	in_login alice podman run --rm --rootfs "$ROOTFS" true
}

@test "a Podman that can be told to stay in the job's cgroup does, and an older one is followed" {
	setup_podman
	start_agent FollowProcesses=yes
	background in_login alice ballast run --name job --mem 150M -- podman run --rm --name box \
		-v "$WORK:$WORK" --rootfs "$ROOTFS" workload name payload ready "$WORK/ready" sleep forever &>"$WORK/job.out"
	find_payload
	if grep -q CONTAINERS_CONF_OVERRIDE /usr/bin/podman; then
		assert_equal "$BOX" "$(job_field job cgroup)/step_0"
	else
		assert_contains "$(job_field job followed_cgroups)" "$BOX"
	fi
	wait_for kernel_has "$BOX" memory.max $((150 * MIB))
	output_is inside in_login alice podman exec box echo inside
	in_login alice podman stop --time 1 box
	wait_for job_has job exit_code 137
}

@test "a command that moves to a scope of its own keeps its job's quota and time limit" {
	start_agent FollowProcesses=yes
	background in_login alice ballast run --name job --cpus 0.3 --time 1h -- \
		systemd-run --quiet --user --scope workload name payload ready "$WORK/ready" burn forever &>"$WORK/job.out"
	find_payload
	wait_for kernel_has "$BOX" cpu.max '30000 100000'
	ballast update job --time 1s
	wait_for job_has job state timeout
	is_gone "$PAYLOAD"
	job_has job outside_daemons null

	run -0 in_login alice ballast run --name service -- systemd-run --quiet --user true
	assert_contains "$output" 'with systemd-run --scope it stays with the job'
}
