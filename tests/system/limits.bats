# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# What only the agent reads, far past its limit, under a cap on memory and CPU time.
# guest: plain kernels=6.12 matrix

load helpers

STATE=/var/lib/ballast

start_capped_agent() {
	ulimit -S -v $((1024 * 1024)) -t 60
	start_agent "$@"
	ulimit -S -v unlimited -t unlimited
}

@test "a vast or endless state file is named and passed over" {
	local file files=(jobs/1.json submissions/2.json jobs/3.json power-cap.json events.jsonl)

	mkdir -p $STATE/{jobs,submissions}
	for file in "${files[@]}"; do
		truncate -s 1T "$STATE/$file"
	done
	ln -sf /dev/zero $STATE/jobs/3.json
	start_capped_agent
	for file in "${files[@]}"; do
		assert_contains "$(<"$AGENT_LOG")" "$STATE/$file is not read: it is larger than the limit of 64M"
	done
	as_user alice ballast run -- true
}

@test "a vast journal stops the start, since what it would restore is unknown" {
	mkdir -p $STATE
	truncate -s 1T $STATE/journal
	write_config
	run -1 ballastd --config "$AGENT_CONFIG"
	rm $STATE/journal
	assert_contains "$output" 'larger than the limit of 256M'
}

@test "a vast /etc/subuid is named and passed over" {
	truncate -s 1T /etc/subuid
	start_capped_agent
	rm /etc/subuid
	agent_logged '/etc/subuid is larger than the limit of 16M'
}

@test "a helper whose reply never ends is killed" {
	mkdir -p /opt/endless
	cp "$(command -v ballastd)" /opt/endless
	printf '%s\n' '#!/bin/sh' 'exec /bin/cat /dev/zero' >/opt/endless/ballast-history
	chmod +x /opt/endless/ballast-history
	PATH=/opt/endless:$PATH start_capped_agent Recording=no
	wait_for agent_logged 'history: its helper sent a line longer than the limit of 2M'
	as_user alice ballast run -- true
}
