# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# doctor --probe where its job's cgroups are made in other ways.
# guest: systemd kernels=6.12
# guest: systemd cgroup=hybrid kernels=5.10 matrix
# guest: plain cgroup=v1 kernels=6.1 matrix

load helpers
load probe

@test "a probe with its own agent runs its job, and after SIGTERM leaves no cgroup, pin or unit" {
	local before

	! has_systemd || systemctl stop ballast.slice
	# Earlier tests' agents have made it in the v1 hierarchies that systemd leaves alone, too.
	find /sys/fs/cgroup -maxdepth 2 -name ballast.slice -delete
	before=$(node_state)
	start_probe --json --step 10s
	wait_for_hold
	kill "$PROBE_PID"
	end_probe 143
	assert_equal "$(node_state)" "$before"
	assert_matches "$(finding ceiling)" '^ok'
	assert_matches "$(finding peak)" '^ok'
}
