# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# Rootless Podman from a real login, users' own trees, and services under [watch NAME].
# guest: systemd kernels=5.10,backports matrix

load helpers
load containers
load service
load terminal

TREE=/sys/fs/cgroup/user.slice/user-2001.slice/user@2001.service

teardown() {
	systemctl stop 'backup-*.service'
	[[ ${AGENT_PARENT:-} != systemd ]] || remove_service
	clean_up_containers
}

containers_are() {
	assert_contains "$(ballast metrics)" "ballast_jobs{source=\"container\",state=\"running\"} $1"$'\n'
}

@test "the packaged agent names root's container, and takes a rootless one for its user's" {
	setup_podman
	start_service SampleInterval=200ms '[containers]' Enforce=suspend
	podman run --detach --name web --rootfs "$ROOTFS" sleep 1d
	id=$(in_login alice podman run --detach --name claimed -v "$WORK:$WORK" --rootfs "$ROOTFS" \
		workload hold 60M ready "$WORK/ready" await "$WORK/go" burn 3s)
	name=podman-${id:0:12}
	wait_for test -s "$WORK/ready"
	assert_equal "$(job_field "$name" user labels.rootless | xargs)" 'alice yes'
	open_terminal 160 30 'ballast top'
	wait_for screen_shows "$name"
	screen_shows web
	output_lacks claimed ballast jobs --json

	run -1 as_user bob ballast suspend "$name"
	as_user alice ballast suspend "$name"
	kernel_has "$TREE/user.slice/libpod-$id.scope" frozen 1
	as_user alice ballast resume "$name"

	before=$(job_field alice energy_joules)
	touch "$WORK/go"
	wait_for job_has "$name" state completed
	assert_between "$(job_field "$name" anon_peak_bytes)" '58 << 20' '70 << 20'
	inner=$(job_field "$name" energy_joules) outer=$(job_field alice energy_joules)
	assert_between "${inner%.*}" 10 2000
	assert_between "${outer%.*}" 0 "${before%.*} + ${inner%.*} / 2"
}

@test "what a user makes in their own tree is no pod, and uses up neither jobs nor watches" {
	start_agent
	in_login alice true
	printf -v ids '%064x ' {1..3000}
	read -ra ids <<<"$ids"
	as_user alice mkdir -p $TREE/user.slice "$TREE/kubepods.slice/kubepods-pod${ids[0]:32}.slice"
	ids=("${ids[@]/#/$TREE/user.slice/libpod-}")
	ids=("${ids[@]/%/.scope}")
	as_user alice mkdir "${ids[@]:0:100}"
	wait_for agent_logged 'counted only with their logins'
	as_user alice mkdir "${ids[@]:100}"
	wait_for agent_logged 'user 2001 makes too many cgroups'
	containers_are 64
	output_lacks '"pod"' ballast jobs --json
	ballast run -- true
	as_user alice rmdir "${ids[@]}"
	wait_for containers_are 0
}

@test "a watched service is throttled through a reload of systemd, and gets its own quota back" {
	start_agent_with_meter '[watch all]' 'Path=system.slice/*.service Enforce=power'
	run -1 ballast suspend guest.service
	assert_contains "$output" 'has PID 1 or the agent in it'
	stop_agent
	start_agent_with_meter '[watch backup]' 'Path=system.slice/backup-*.service Priority=-5 Enforce=power'
	systemd-run --unit backup-db -p CPUQuota=80% /run/guest/bin/workload burn 1000s
	cgroup=/sys/fs/cgroup/system.slice/backup-db.service
	wait_for job_has backup-db.service labels.watch backup
	ballast power cap 50
	wait_for has_quota $cgroup 30 30
	systemctl daemon-reload # systemd 252 writes the quota again, and 257 does not
	wait_for has_quota $cgroup 30 30
	systemctl set-property --runtime backup-db CPUQuota=90%
	wait_for agent_logged 'something else has set the CPU quota'
	wait_for has_quota $cgroup 30 30
	kill_agent
	ballast restore
	has_quota $cgroup 90 90
}
