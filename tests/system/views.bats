# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# status, jobs, show, logs, wait, events, top and node. They only ask the agent, so one kernel does.
# guest: plain kernels=6.1
# shellcheck disable=SC2016 # single quotes hold commands for another shell

load helpers
load terminal

setup_file() {
	start_agent
}

@test "status is one screen, and its JSON has each CPU" {
	run -0 as_user alice ballast status
	assert_contains "$output" "enforcing on node1"
	assert_matches "$output" 'CPUs +2 online, [0-9]+% busy, at [0-9.]+GHz'
	assert_equal "$(ballast status --json | json '.cpus[].cpu')" $'0\n1'
}

@test "with no agent, each view fails and says what to do" {
	for view in status jobs 'show 1' events; do
		# shellcheck disable=SC2086 # two words
		BALLAST_RUN_DIR=$WORK/nothing run -1 ballast $view
		assert_contains "$output" "start ballastd as root"
	done
}

@test "jobs shows use against the limit, and show says why" {
	start_job -u alice holder --mem 100M -- hold 50M
	wait_for output_matches 'holder +alice .* running .* 5[0-9.]+M +100M +5[0-9]%' ballast jobs

	run -0 ballast show holder
	assert_matches "$output" 'Request +--mem 100M'
	assert_contains "$output" "memory.max 100M"
	assert_contains "$output" "$(job_field holder limits_reason)"
	run -1 ballast show nobody
	assert_contains "$output" nobody
}

@test "a finished job is listed only with --all, and its name stays text" {
	run -3 ballast run --name $'odd\e[2J' -- workload exit 3

	output_lacks odd ballast jobs
	for view in 'jobs --all' "show $(job_field $'odd\e[2J' id)"; do
		# shellcheck disable=SC2086 # two words
		run -0 ballast $view
		assert_contains "$output" 'odd\x1b[2J'
		assert_lacks "$output" $'\e'
	done
	assert_contains "$output" "failed, exit code 3"
	output_lacks $'\e' ballast events
}

@test "node reports the hardware, and the jobs and steps that are alive" {
	ballast run --name over -- true
	start_job alive -- sleep 0
	ballast run --job alive -- true

	SLURM_ARCH=vax ballast node --json >"$WORK/node"
	assert_equal "$(json name cpus arch '.jobs[].name' '.jobs[].steps' <"$WORK/node")" \
		$'node1\n2\nvax\nalive\n[0]'
	assert_equal "$(json config_hash <"$WORK/node")" "$(ballast status --json | json config_hash)"
	assert_matches "$(ballast node)" 'Jobs +[0-9]+, alive, running'

	BALLAST_RUN_DIR=$WORK/nothing run -0 ballast node --json
	assert_equal "$(json cpus jobs cpu_utilization <<<"$output")" $'2\nnull\nnull'
}

@test "top shows the CPUs, the jobs and the selected job's processes" {
	start_job first --mem 100M -- name worker-one hold 60M
	start_job second -- name worker-two

	open_terminal 80 24 'ballast top --interval 200ms'
	wait_for screen_shows '1 \[[| ]+\] *[0-9]+% [0-9.]+GHz'
	press s s # by id
	wait_for screen_shows 'first .* 100M +6[0-9]%'
	press Up
	wait_for screen_shows worker-one
	press Down
	wait_for screen_shows worker-two
	press q
	wait_for screen_shows 'exit status 0'
}

@test "top fits 256 CPUs and 500 jobs into a small window" {
	export BALLAST_RUN_DIR=$WORK/made-up
	background made-up-agent 256 500
	wait_for test -S "$BALLAST_RUN_DIR/agent.sock"

	open_terminal 80 24 'ballast top'
	wait_for screen_shows '192  9999#### .* 55555555.*計算1 '
	press c NPage NPage NPage NPage
	wait_for screen_shows '255  53% 3.55GHz'
	press c
	resize_terminal 36 8
	wait_for screen_shows 'ID +NAME +CPUS +MEMORY +LIMIT'
	resize_terminal 2 2
	press q
	resize_terminal 80 24
	wait_for screen_shows 'exit status 0'
}

@test "top in a pipe says what to use instead" {
	run -2 ballast top
	assert_contains "$output" "use ballast jobs"
}

# submitted USER WORD...: sets $ID.
submitted() {
	ID=$(as_user "$1" ballast submit --parsable --chdir "$WORK" --output '%j.out' "${@:2}")
}

@test "only a job's user and root read its logs, and root's terminal is safe from them" {
	submitted alice -- printf 'é\t\033[2J\0end\n'
	as_user alice ballast wait "$ID"

	as_user alice ballast logs "$ID" | cmp - "$WORK/$ID.out"
	output_is $'é\t\\x1b[2J\\x00end' ballast logs "$ID"
	run -1 as_user bob ballast logs "$ID"
	assert_equal "$output" "ballast: job $ID belongs to alice; only that user and root can read its output"
	run -1 as_user bob ballast rerun "$ID"
	assert_contains "$output" alice
	again=$(as_user alice ballast rerun --parsable "$ID")
	as_user alice ballast logs --follow "$again" | cmp - "$WORK/$ID.out"
	job_has "$again" output "$WORK/$again.out"
}

@test "root reads a job's output with that user's rights, whatever has taken its place" {
	# Readable by root's group too, so that a change of uid alone would not do.
	echo secret | install -m 640 /dev/stdin "$WORK/roots"
	as_user alice mkdir "$WORK/own"
	as_user alice ln -s "$WORK/roots" "$WORK/own/link"
	submitted alice --output "$WORK/own/out" -- mv "$WORK/own/link" "$WORK/own/out"
	ballast wait "$ID"

	run -1 ballast logs "$ID"
	assert_equal "$output" "ballast: cannot read $WORK/own/out: Permission denied"
	as_user alice mkfifo "$WORK/own/fifo"
	for target in "$WORK/own/fifo" /dev/zero; do
		as_user alice ln -sf "$target" "$WORK/own/out"
		run -1 ballast logs "$ID"
		assert_contains "$output" 'is not a regular file'
	done
}

@test "a waiting job says why in jobs and top, and logs --follow sees it through" {
	submitted alice --name hog --cpus 2 -- workload await "$WORK/go"
	hog=$ID
	submitted bob --name next --cpus 1 --array 1-3%1 -- sh -c 'echo task $BALLAST_ARRAY_TASK_ID; exit $BALLAST_ARRAY_TASK_ID'
	background as_user bob ballast logs --follow "$ID" >"$WORK/seen"
	follower=$!

	assert_matches "$(ballast jobs)" "${ID}_\[1-3%1\] +next +bob .* waiting.*Array $ID waits for 1 CPU.*alice"
	open_terminal 80 24 'ballast top --interval 200ms'
	wait_for screen_shows "${ID}_\[1-3%1\]"
	press Down
	wait_for screen_shows "Array $ID waits for 1 CPU"
	press q

	as_user bob ballast cancel "${ID}_2"
	: >"$WORK/go"
	run -1 ballast wait "$hog" "$ID"
	assert_contains "$output" 'the tasks that did not complete are 1-3'
	run -3 ballast wait "${ID}_3"
	wait "$follower"
	assert_matches "$(<"$WORK/seen")" "^==> ${ID}_1: [^=]*<==.task 1.==> ${ID}_3: [^=]*<==.task 3$"
}

@test "cancel ends several jobs without letting one start, and goes on past a refusal" {
	submitted alice --cpus 2 -- workload sleep forever
	first=$ID
	submitted alice --cpus 2 --array 1-2 -- true
	second=$ID
	submitted alice --dependency "afterany:$first:$second" -- true
	wait_for job_has "$first" state running

	run -1 --separate-stderr as_user alice ballast cancel --json "$first" typo "$second" "$ID"
	assert_equal "$(json '.[0].state' '.[1]' '.[2].state' '.[3].state' <<<"$output" | xargs)" 'cancelled null cancelled cancelled'
	assert_equal "$(job_field "$second" start_time) $(job_field "$ID" start_time)" 'null null'
	json '.[3].end_time' '.[2].end_time' '.[0].end_time' <<<"$output" | sort --check --general-numeric-sort
	run -125 ballast wait "$ID"
}
