# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# Submitted jobs through crashes, time and a full disk. Under systemd, with the packaged unit.
# guest: plain kernels=5.10
# guest: plain matrix
# guest: systemd kernels=6.12 matrix
# guest: systemd cgroup=hybrid kernels=5.10 matrix
# shellcheck disable=SC2016 # single quotes hold commands for another shell

load helpers
load service

setup() {
	cd "$WORK" || return
}

teardown() {
	remove_service
	clean_up
}

@test "a job that ends while the agent is dead keeps its exit status, and the next one starts" {
	end_first() {
		: >go
		wait_for is_gone "$(<first.pid)"
	}

	start_service
	as_user alice ballast submit --cpus 2 --name first -- workload ready first.pid await go exit 7
	as_user alice ballast submit --cpus 2 --name second -- workload ready second.pid await end exit 8
	wait_for test -s first.pid
	[[ ! -e second.pid ]]
	while_agent_is_dead end_first
	run -7 ballast wait first
	wait_for test -s second.pid
	if has_systemd; then start_unit restart; else restart_agent; fi
	: >end
	run -8 ballast wait second
}

@test "every task runs once, wherever the agent is killed" {
	has_run() {
		local lines

		lines=$(wc -l <ran) && ((lines >= $1))
	}

	start_service
	install -m 666 /dev/null ran
	as_user alice ballast submit --array 1-12 --output /dev/null -- sh -c 'echo $BALLAST_ARRAY_TASK_ID >>ran'
	for count in 1 4 7; do
		wait_for has_run "$count"
		while_agent_is_dead true
	done
	ballast wait 1
	assert_equal "$(sort -n ran | xargs)" "$(seq 12 | xargs)"
}

@test "a job keeps its time to begin through a crash, and its environment goes when its retention ends" {
	secret_is_gone() { ! grep -rq hunter2 /var/lib/ballast /run/ballast; }

	start_service RerunRetention=2s
	earliest=$((EPOCHSECONDS + 8))
	as_user alice env TOKEN=hunter2 ballast submit --begin +8s -- sh -c 'date +%s >began; exec workload await go'
	while_agent_is_dead true
	wait_for test -s began
	assert_between "$(<began)" "$earliest" "$EPOCHSECONDS"
	run -1 secret_is_gone
	: >go
	ballast wait 1
	wait_for secret_is_gone
	run -1 as_user alice ballast rerun 1
	assert_contains "$output" 'no longer kept'
}

@test "a full disk refuses a new job, and a waiting one starts once there is room" {
	says_why() { assert_contains "$(job_field second reason)" 'No space left on device'; }

	mkdir -p /var/lib/ballast
	mount -t tmpfs -o size=1M,mode=755 small /var/lib/ballast
	start_service History=no
	as_user alice ballast submit --cpus 2 --name first -- workload ready first.pid await go
	as_user alice ballast submit --cpus 2 --name second -- touch second
	wait_for test -s first.pid
	run -1 dd if=/dev/zero of=/var/lib/ballast/filler
	run -1 as_user alice ballast submit -- touch third
	assert_contains "$output" 'No space left on device'
	: >go
	wait_for says_why
	[[ ! -e second ]]
	rm /var/lib/ballast/filler
	ballast wait second
	[[ -e second && ! -e third ]]
}
