# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# Root's containers, with the real Podman.
# guest: systemd kernels=6.12
# guest: systemd cgroup=hybrid kernels=5.10 matrix
# guest: plain kernels=6.1 matrix

load helpers
load containers

teardown() {
	clean_up_containers
}

@test "a short container leaves its name, true peak and energy in history" {
	setup_podman
	start_agent
	podman run --rm --name brief --rootfs "$ROOTFS" workload hold 80M sleep 20ms free all burn 500ms
	wait_for output_matches brief ballast history --name brief
	record=$(ballast history --json --name brief)
	assert_equal "$(json '.[0].source' '.[0].state' '.[0].labels.runtime' <<<"$record" | xargs)" \
		'container completed podman'
	assert_between "$(json '.[0].anon_peak_bytes' <<<"$record")" '78 << 20' '90 << 20'
	assert_between "$(json '.[0].cpu_ns' <<<"$record")" 500000000 5000000000
	assert_matches "$(json '.[0].energy_joules' <<<"$record")" '^[1-9]'
	run -0 ballast report brief
	assert_contains "$output" runtime=podman
	assert_lacks "$output" --mem
}

@test "a container is only measured until Enforce=, then gives way, and can still be stopped" {
	setup_podman
	podman run --detach --name web -v "$WORK:$WORK" --rootfs "$ROOTFS" \
		workload ready "$WORK/web.pid" burn 1000s
	start_agent SampleInterval=200ms '[containers]' Priority=-1
	wait_for job_has web source container
	cgroup=$(job_field web cgroup)
	assert_contains "$(ballast metrics)" 'job_name="web",user="root",runtime="podman"'
	start_job first --cpus 2 -- hold 1M
	wait_for agent_logged 'with Enforce=suspend under [containers] it would be suspended'
	is_not_freezing "$cgroup"
	ballast cancel first

	reload_agent SampleInterval=200ms '[containers]' 'Priority=-1 Enforce=suspend' \
		'[queue default]' 'Grace=0 MinRunTime=0'
	wait_for job_has web queue default
	start_job second --cpus 2 -- hold 1M
	kernel_has "$cgroup" frozen 1
	kill_agent
	start_agent
	job_has web state suspended
	ballast cancel second
	wait_for kernel_has "$cgroup" frozen 0

	ballast suspend web
	podman stop --time 0 web
	wait_for job_has web state completed
}
