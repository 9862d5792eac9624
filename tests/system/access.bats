# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# Users act only on their own jobs, within what they are allowed.
# guest: plain kernels=6.1
# sanitized too
# shellcheck disable=SC2016 # single quotes hold commands for another shell

load helpers

setup_file() {
	start_agent PrivateData=no '[queue default]' MaxUserPriority=5 MaxTime=1h DefaultMem=80M
}

@test "a user cannot change another's job, or undo what root did to their own" {
	start_job -u alice hers -- hold 1M
	for command in suspend resume cancel 'update --mem 1G'; do
		# shellcheck disable=SC2086 # the command is words
		run -1 as_user bob ballast $command hers
		assert_contains "$output" 'belongs to alice'
	done
	run -125 as_user bob ballast run --job hers -- true

	ballast suspend hers
	run -1 as_user alice ballast resume hers
	file_is "$(job_field hers cgroup)/cgroup.freeze" 1
	ballast update hers --mem 50M
	run -1 as_user alice ballast update hers --mem 60M
	as_user alice ballast update hers --mem 40M
}

@test "the queue bounds priority and time, and gives defaults" {
	as_user alice ballast run --name plain --priority 5 -- true
	assert_equal "$(job_field plain limits.memory_max request.time_seconds | xargs)" "$((80 << 20)) 3600.0"
	for option in '--priority 6' '--time 2h' '--time unlimited' --protect; do
		# shellcheck disable=SC2086 # the option is words
		run -125 as_user alice ballast run $option -- true
		assert_matches "$output" 'MaxUserPriority|MaxTime|AllowProtect'
	done
	ballast run --priority 6 --protect -- true
}

@test "run is no way out of a limit, or of a Slurm job" {
	from() {
		mkdir -p "/sys/fs/cgroup/$1"
		echo "$BASHPID" >"/sys/fs/cgroup/$1/cgroup.procs"
		as_user alice ballast run -- true
	}
	run -0 from free/inner
	echo 500M >/sys/fs/cgroup/free/memory.max
	run -125 from free/inner
	assert_contains "$output" /sys/fs/cgroup/free/memory.max
	run -125 from system.slice/slurmstepd.scope/job_7/step_0/user
	assert_contains "$output" 'inside a Slurm job'

	start_job -u alice roomy --mem 200M -- hold 1M
	run -125 as_user alice ballast run --mem 40M -- ballast run --job roomy -- true
}

@test "the agent places only the caller's own child" {
	background sleep 99
	before=$(<"/proc/$!/cgroup")
	for pid in 1 $! "$AGENT_PID"; do
		assert_contains "$(as_user alice talk send '{"op":"run"}' "$pid")" '"denied"'
	done
	assert_contains "$(talk send '{"op":"run"}' 1)" '"denied"'
	assert_contains "$(talk send '{"op":"run"}')" 'needs a pidfd'
	file_is "/proc/$!/cgroup" "$before"
}

@test "malformed and oversized requests are refused" {
	for request in '' 'hello' '[]' '{"op":7}' '{"op":"dance"}' '{"op":"show"}' '{"op":"show","job":5}' \
		'{"op":"status","version":99}' "$(printf '%070000d' 1)"; do
		assert_contains "$(as_user alice talk send "$request")" '"code":"invalid"'
	done
}

@test "one user's idle connections do not lock out another" {
	background as_user alice talk crowd 1100 >"$WORK/crowd"
	wait_for test -s "$WORK/crowd"
	run -1 as_user alice ballast status
	assert_contains "$output" '1024 connections'
	as_user bob ballast run -- true
}

@test "PrivateData hides other users' jobs and events" {
	as_user alice ballast run --name secret -- true
	assert_contains "$(as_user bob ballast jobs --all)" secret
	reload_agent PrivateData=yes
	wait_for agent_logged 'settings are reloaded'
	assert_lacks "$(as_user bob ballast jobs --all; as_user bob ballast events)" secret
	run -1 as_user bob ballast show secret
	assert_contains "$(as_user alice ballast events)" secret
	assert_contains "$(ballast jobs --all)" secret
}
