# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# What doctor says of a logout, with the real logind.
# guest: systemd kernels=backports
# guest: systemd kernels=6.1 matrix

load helpers
load doctor

DROP_INS=/run/systemd/logind.conf.d

teardown() {
	rm -rf $DROP_INS
	systemctl stop systemd-logind
	clean_up
}

@test "doctor warns of KillUserProcesses for as long as it is written or in force" {
	systemctl restart systemd-logind
	run -0 ballast doctor --json
	assert_matches "$(finding logind)" $'^ok\nok\n.*kills no process.*RemoveIPC=no'

	mkdir $DROP_INS
	printf '%s\n' '[Login]' KillUserProcesses=yes >$DROP_INS/test.conf
	run -0 ballast doctor --json
	assert_matches "$(finding logind)" '^warning.*once logind restarts.*every user but root'
	systemctl restart systemd-logind
	rm $DROP_INS/test.conf
	run -0 as_user alice ballast doctor --json
	assert_matches "$(finding logind)" $'^warning.*\na logout ends the ballast run .*ballast submit'
}
