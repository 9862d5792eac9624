# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# [users] Gpus=no, with the real logind and a real service manager of the user's.
# guest: systemd matrix
# guest: systemd cgroup=hybrid kernels=5.10 matrix
# guest: systemd cgroup=v1 kernels=6.1 matrix

load helpers
load gpus
load gpu_isolation
load service

setup() {
	add_gpus_and_opener
}

teardown() {
	clean_up_systemd
}

# log_in USER COMMAND...: through PAM and logind, which start the user's service manager.
log_in() {
	runuser --login "$1" --command "PATH=$PATH ${*:2}"
}

# Each is the user's own to make: a tree 300 deep, and names that are a job's or root's.
hide_in_own_cgroups() {
	install /dev/stdin "$WORK/hide" <<-END
		#!/bin/bash
		cd "/sys/fs/cgroup\$(cut -d: -f3 /proc/self/cgroup)" || exit
		for path in ballast-1.scope/job user.slice/user-0.slice \$(printf 'a/%.0s' {1..40}) \$(printf 'b/%.0s' {1..300}); do
			mkdir -p "\$path" && echo \$\$ >"\$path/cgroup.procs" && "$WORK/opener"
		done
	END
	output_is $'ctl\nctl\nctl\nctl' log_in alice systemd-run --user --quiet --scope -p Delegate=yes "$WORK/hide"
}

@test "a real login and its service manager are denied, and systemd's own policy still counts" {
	start_service '[users]' Gpus=no
	# The user's manager would take a minute over these.
	mount -t tmpfs none /usr/lib/systemd/user-generators
	mount -t tmpfs none /usr/lib/systemd/user-environment-generators
	mount -t tmpfs none /etc/systemd/user
	systemctl start systemd-logind
	wait_for gpus_are_read
	start_opener shell log_in alice
	file_is "$WORK/shell.first" ctl
	assert_contains "$(<"/proc/$(<"$WORK/shell.pid")/cgroup")" user-2001.slice/session-
	start_opener service log_in alice systemd-run --user --quiet
	file_is "$WORK/service.first" ctl
	assert_contains "$(<"/proc/$(<"$WORK/service.pid")/cgroup")" /user@2001.service/
	is_v1 || hide_in_own_cgroups
	output_is '0 1 2 new ctl' log_in alice ballast run --gpus 1 -- "$WORK/opener"
	output_is 1 systemd-run --quiet --pipe --wait -p DevicePolicy=closed -p "DeviceAllow=${GPU_NODES[1]}" "$WORK/opener"
}
