# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# [users] Gpus=no and Isolate=yes under systemd, with the packaged unit and real device nodes.
# guest: systemd matrix
# guest: systemd cgroup=hybrid kernels=5.10 matrix
# guest: systemd cgroup=v1 kernels=6.1 matrix
# shellcheck disable=SC2016 # single quotes hold commands for another shell

load helpers
load gpus
load gpu_isolation
load service

export TEST_SECONDS=300
ALL='0 1 2 new ctl'

setup() {
	add_gpus_and_opener
}

teardown() {
	remove_service
	systemctl stop user.slice systemd-logind
	rm -rf /run/systemd/system.control
	clean_up
}

# session USER COMMAND...: in a scope of that user's slice, which is where logind puts a session.
session() {
	systemd-run --quiet --scope --slice "user-$(id -u "$1").slice" \
		setpriv --reuid "$1" --regid "$1" --clear-groups "${@:2}"
}

# log_in USER COMMAND...: through PAM and logind, which start the user's service manager.
log_in() {
	runuser --login "$1" --command "PATH=$PATH ${*:2}"
}

reload_service() {
	printf '%s\n' "$@" >/etc/ballast/ballast.conf
	systemctl reload ballastd
}

new_sessions_are_judged() {
	output_is ctl session alice "$WORK/opener"
	uses_device_program || return 0
	output_is "$ALL" session bob "$WORK/opener"
	output_is "$ALL" session root "$WORK/opener"
}

everything_holds() {
	opens shell ctl
	opens one "$(<"$WORK/one.first")"
	opens none ctl
}

while_down() {
	systemctl daemon-reload
	everything_holds
	new_sessions_are_judged
}

@test "a user has a GPU only through the queue, whatever happens to the agent or to systemd" {
	start_opener shell session alice
	start_opener exempt session bob
	start_opener admin session root
	start_service '[gpus]' Isolate=yes '[users]' Gpus=no '[user bob]' Exempt=yes
	wait_for gpus_are_read
	wait_for opens shell ctl
	start_opener one session alice ballast run --name one --gpus 1 --
	start_opener none session bob ballast run --name none --
	file_is "$WORK/one.first" "$(gpu_of one) ctl"
	assert_contains "$(job_field one cgroup)" /user-2001.slice/
	session alice ballast submit --name batch --gpus 1 --output "$WORK/batch.out" --chdir "$WORK" -- "$WORK/opener"
	wait_for job_has batch state completed
	file_is "$WORK/batch.out" "$(gpu_of batch) ctl"
	wait_for opens_all exempt
	wait_for opens_all admin
	output_is "$ALL" systemd-run --quiet --pipe --wait --uid alice "$WORK/opener"
	everything_holds

	while_agent_is_dead while_down
	start_unit restart
	everything_holds
	new_sessions_are_judged

	reload_service '[users]' Gpus=no
	wait_for opens_all one
	wait_for opens exempt ctl
	opens none ctl
	opens shell ctl

	systemctl stop ballastd
	for opener in shell exempt none; do
		opens_all $opener
	done
	wait_for nothing_is_installed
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
	systemctl start systemd-logind
	wait_for gpus_are_read
	start_opener shell log_in alice
	file_is "$WORK/shell.first" ctl
	assert_contains "$(<"/proc/$(<"$WORK/shell.pid")/cgroup")" user-2001.slice/session-
	output_is ctl log_in alice systemd-run --user --quiet --pipe --wait "$WORK/opener"
	is_v1 || hide_in_own_cgroups
	output_is "$ALL" log_in alice ballast run --gpus 1 -- "$WORK/opener"
	output_is 1 systemd-run --quiet --pipe --wait -p DevicePolicy=closed -p "DeviceAllow=${GPU_NODES[1]}" "$WORK/opener"
}
