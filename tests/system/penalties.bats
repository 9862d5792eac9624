# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# Bursts and penalties, by the quota that the kernel has.
# guest: systemd matrix
# guest: systemd cgroup=hybrid kernels=5.10 matrix

load helpers
load logins

@test "a burst ends, a penalty follows and outlasts the agent, and an exempt program brings none" {
	install -D /run/guest/bin/workload "$WORK/bin/cruncher"
	install -D -o alice /run/guest/bin/workload "$WORK/alice/cruncher"
	start_agent PrivateData=yes '[users]' 'Enforce=yes Cpus=0.2 Burst=2s Penalties=50%:1h PenaltyAfter=4s' \
		"ExemptPrograms=$WORK/bin/cruncher"
	background session bob "$WORK/bin/cruncher" burn 1h
	background session alice "$WORK/alice/cruncher" ready "$WORK/ready" await "$WORK/go" burn 1h
	wait_for test -s "$WORK/ready"
	wait_for quota_is alice max
	wait_for quota_is bob 20000
	quota_is alice max
	touch "$WORK/go"
	wait_for quota_is alice 10000
	quota_is bob 20000
	output_lacks 'bob has been at the limit' ballast events
	assert_matches "$(as_user alice ballast status)" 'Penalty +alice is limited to 0.1 CPUs .* until'
	assert_contains "$(as_user alice ballast users)" 'as a penalty'
	output_lacks alice as_user bob ballast status

	stop_agent
	wait_for quota_is alice max
	start_agent
	wait_for quota_is alice 10000
	run -1 as_user alice ballast forgive alice
	ballast forgive alice
	wait_for quota_is alice max
	reload_agent '[users]' 'Enforce=yes Cpus=0.2 Burst=2s'
	wait_for output_matches 'ballast_login_quota_cpus\{user="bob",uid="2002"\} 0.2' ballast metrics
}
