# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# docs/guides/lab-server.md, beside the packaged unit. guide_install.bats follows it on real installations.
# guest: systemd kernels=6.12 cpus=4 memory=8192

load helpers
load guide
load guide_lab_server

teardown() {
	clean_up_guide
}

@test "three people get through the night as the guide says" {
	prepare_guest
	start_installed_agent
	follow_lab_server
}
