# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# ExemptPrograms with the real gcc, and through an upgrade.
# guest: systemd kernels=5.10,backports matrix
# shellcheck disable=SC2016 # single quotes hold commands for another shell

load helpers
load logins

RULES=('[users]' 'Enforce=yes Cpus=0.5 Penalties=50%:1h PenaltyAfter=8s')

# Bob has been at his limit for longer than alice, who has now got a penalty for it.
only_alice_is_penalized() {
	wait_for -t 60 quota_is alice 25000
	quota_is bob 50000
	output_lacks 'bob has been at the limit' ballast events
	assert_between "$(job_field bob throttled_seconds | cut -d . -f 1)" 2 1000
}

@test "gcc's cc1 is exempt, and a program that gcc is made to start is not" {
	for ((i = 0; i < 20; i++)); do
		echo "int f$i(int n) { int s = 0; while (n--) s += n * $i % 7; return s; }"
	done >"$WORK/a.c"
	start_agent "${RULES[@]}" ExemptPrograms=gcc
	background session bob bash -c 'while gcc -O2 -S -o /dev/null "$0"; do :; done' "$WORK/a.c"
	wait_for quota_is bob 50000
	printf '#!/bin/sh\nexec workload burn 1h\n' | install /dev/stdin "$WORK/wrapper"
	background session alice gcc -wrapper "$WORK/wrapper" -S -o /dev/null "$WORK/a.c"
	only_alice_is_penalized
}

@test "an upgraded program is exempt, old and new, and a link with its name is not" {
	install /run/guest/bin/workload /usr/local/bin/cruncher
	ln -s /run/guest/bin/workload "$WORK/cruncher"
	start_agent "${RULES[@]}" ExemptPrograms=cruncher
	background session bob /usr/local/bin/cruncher ready "$WORK/old" await "$WORK/go" burn 1h
	wait_for quota_is bob 50000
	install /run/guest/bin/workload /usr/local/bin/cruncher.new
	mv /usr/local/bin/cruncher{.new,}
	reload_agent "${RULES[@]}" ExemptPrograms=cruncher
	wait_for agent_logged 'settings are reloaded'
	touch "$WORK/go"
	background session alice "$WORK/cruncher" burn 1h
	only_alice_is_penalized

	background session bob /usr/local/bin/cruncher ready "$WORK/new" burn 1h
	wait_for test -s "$WORK/new"
	kill "$(<"$WORK/old")"
	ballast forgive alice
	wait_for quota_is alice 50000
	only_alice_is_penalized
}
