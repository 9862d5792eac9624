# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# Users act only on their own jobs, within what they are allowed.
# guest: plain sanitized kernels=6.1
# guest: plain kernels=6.1 matrix
# shellcheck disable=SC2016 # single quotes hold commands for another shell

load helpers

setup_file() {
	: >/etc/subuid # or your machine's ranges would make one person of the crowd below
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
	assert_contains "$(as_user bob talk send '{"op":"attach","job":"hers","step":0}')" '"denied"'
	run -1 as_user alice ballast update hers --priority 6
	assert_contains "$output" MaxUserPriority
	run -1 as_user alice ballast power cap 100
	assert_contains "$output" root
	job_has hers state running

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
	assert_contains "$(as_user alice talk send '{"op":"run"}' ended)" 'has already ended'
	assert_contains "$(talk send '{"op":"run"}')" 'needs a pidfd'
	file_is "/proc/$!/cgroup" "$before"
}

@test "malformed and oversized requests are refused" {
	for request in '' 'hello' '[]' '{"op":7}' '{"op":"dance"}' '{"op":"show"}' '{"op":"show","job":5}' \
		'{"op":"status","version":99}' "$(printf '%070000d' 1)"; do
		assert_contains "$(as_user alice talk send "$request")" '"code":"invalid"'
	done
}

@test "a descriptor that is slow to close does not hold up the agent" {
	# Stopped, so that the agent has the last reference, whether it reads that far or not.
	kill -STOP "$AGENT_PID"
	background setpriv --reuid 3001 talk linger '' >"$WORK/read"
	background setpriv --reuid 3002 talk linger "$(printf '%090000d' 1)" >"$WORK/unread"
	wait_for test -s "$WORK/read" -a -s "$WORK/unread"
	kill -CONT "$AGENT_PID"
	timeout -s KILL 20 ballast run -- ballast run -- true
}

@test "one user's idle connections do not lock out another" {
	background as_user alice talk crowd 1100 '{"op":' >"$WORK/crowd"
	wait_for test -s "$WORK/crowd"
	run -1 as_user alice ballast status
	assert_contains "$output" '1024 connections'
	as_user bob ballast run -- true
}

holds_descriptors() {
	local open=("/proc/$AGENT_PID"/fd/*)

	assert_between ${#open[@]} "$1" "$2"
}

@test "thousands of users who are slow to ask, or never read, lock out nobody" {
	start_job -u alice patient -- hold 1M
	before=("/proc/$AGENT_PID"/fd/*)
	background as_user alice talk crowd 20 "$(printf '{"op":"events"}\n%.0s' {1..300})" >"$WORK/deaf"
	background talk crowds 4500 '{"op":' >"$WORK/crowds"
	wait_for test -s "$WORK/crowds" -a -s "$WORK/deaf"
	as_user bob ballast run -- true
	holds_descriptors 4000 $((${#before[@]} + 4096 + 10))
	ballast suspend patient
	wait_for grep -q 'is suspended' "$WORK/patient.out"
	kill $!
	wait_for holds_descriptors 1 $((${#before[@]} + 20)) # alice may still have hers
}

@test "PrivateData hides other users' jobs and events" {
	as_user alice ballast run --name secret -- true
	assert_contains "$(as_user bob ballast jobs --all)" secret
	reload_agent PrivateData=yes
	wait_for agent_logged 'settings are reloaded'
	output_lacks secret as_user bob ballast jobs --all
	output_lacks secret as_user bob ballast events
	run -1 as_user bob ballast show secret
	assert_contains "$(as_user alice ballast events)" secret
	assert_contains "$(ballast jobs --all)" secret
}
