# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# docs/guides/containers.md, with the real Podman.
# guest: systemd kernels=6.12 cpus=4 memory=8192 matrix

load helpers
load guide
load containers

teardown() {
	systemctl stop 'backup-*.service'
	clean_up_guide && clean_up_containers
}

# in_image NAME ACTION...: a command of the guide's image.
in_image() {
	printf '%s\n' '#!/bin/sh' "exec workload ${*:2}" | install /dev/stdin "$ROOTFS/bin/$1"
}

make_image() {
	setup_podman
	in_image serve hold 40M sleep forever
	in_image index hold 20M burn 1h
	in_image compile hold 150M free all burn 1s
	tar -C "$ROOTFS" -c . | podman import --change ENV=PATH=/bin - localhost/lab
}

@test "the containers' guide freezes a background container for a job, and never the exempt one" {
	prepare_guest
	make_image
	start_installed_agent
	program alice forecast 'exec workload sleep forever'
	read_guide containers

	follow '1. See your containers'
	db=$(job_field db cgroup) indexer=$(job_field indexer cgroup)
	follow '2. Find out what a container needed'
	assert_between "$(job_field build anon_peak_bytes)" '145 << 20' '160 << 20'

	follow '3. Let background containers give way'
	kernel_has "$indexer" frozen 0
	follow '4. Check that it works'
	wait_for kernel_has "$indexer" frozen 1
	is_not_freezing "$db"
	follow 'When the job ends'
	kernel_has "$indexer" frozen 0

	follow '5. Treat a system service the same way'
	backup=/sys/fs/cgroup/system.slice/backup-home.service
	ballast suspend backup-home.service
	kernel_has $backup frozen 1
	follow 'Undoing it'
	wait_for kernel_has $backup frozen 0
	follow 'Removing the examples'
	wait_for test ! -e "$indexer" -a ! -e $backup
}
