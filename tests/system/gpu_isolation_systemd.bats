# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# [users] Gpus=no and Isolate=yes under systemd, with the packaged unit and real device nodes.
# guest: systemd kernels=6.12
# guest: systemd matrix
# guest: systemd cgroup=hybrid kernels=5.10 matrix
# guest: systemd cgroup=v1 kernels=6.1 matrix

load helpers
load gpus
load gpu_isolation
load service

export TEST_SECONDS=240
ALL='0 1 2 new ctl'

setup() {
	add_gpus_and_opener
}

teardown() {
	clean_up_systemd
}

# session USER COMMAND...: in a scope of that user's slice, which is where logind puts a session.
session() {
	systemd-run --quiet --scope --slice "user-$(id -u "$1").slice" \
		setpriv --reuid "$1" --regid "$1" --clear-groups "${@:2}"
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

# A reload reads the rules back at once.
pin_and_rules_are_mended() {
	local no_subject=(0 0 0 0 0 0 0 0)

	wait_for programs_loaded_are 1
	rm "$GPU_PIN"
	everything_holds
	wait_for test -e "$GPU_PIN"
	wait_for programs_loaded_are 1
	bpftool map update name gpu_rules key 3 "${no_subject[@]:1}" "${no_subject[@]}" value 0 0 1 0 0 0 0 0
	systemctl reload ballastd
	wait_for repairs_are 2
	everything_holds
}

repairs_are() {
	assert_equal "$(ballast events | grep -c 'isolates the GPUs; putting it back')" "$1"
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
	if uses_device_program; then pin_and_rules_are_mended; fi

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
