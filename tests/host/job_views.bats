# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# What wait, logs, jobs and show make of a job's record. tests/system/views.bats has a real agent.
# shellcheck disable=SC2154 # run sets $stderr

load helpers

start_replay() {
	rm -f "$BALLAST_RUN_DIR/agent.sock"
	background replay-agent . >asked
	REPLAY=$!
	wait_for ballast status --json
}

setup() {
	set_up
	echo '{}' >status.json
	start_replay
}

# record ID STATE [FIELDS]: of a submitted job of ours that has started. A later field wins.
record() {
	printf '{"id":%s,"state":"%s","name":"night","user":"me","uid":%s,"submitted":true,
		"source":"run","start_time":1,"output":"%s"%s}' "$1" "$2" "$EUID" "$WORK/$1.out" "${3:+,$3}"
}

was_asked() {
	output_matches "$1" cat asked
}

@test "wait exits as the first job that did not succeed, and never with 0 for one that was ended" {
	record 1 completed '"exit_code":0' >show-1.json
	record 2 failed '"exit_code":3,"reason":"exited with status 3"' >show-2.json
	record 3 timeout '"exit_code":0,"reason":"it ran for its 1s"' >show-3.json
	record 4 cancelled '"start_time":null,"reason":"job 2 \u001b[2Jfailed"' >show-4.json

	output_is '' ballast wait 1
	run -3 --separate-stderr ballast wait 1 2 3
	assert_equal "$stderr" $'ballast: job 2 (night): failed, exit code 3\nballast: job 3 (night): timeout, exit code 0: it ran for its 1s'
	run -1 ballast wait 3 2
	run -125 ballast wait 4
	assert_contains "$output" 'cancelled: job 2 \x1b[2Jfailed'
	run -3 --separate-stderr ballast wait --json 2
	assert_equal "$(json id <<<"$output")" 2
	run -3 --separate-stderr ballast wait --json 2 1
	assert_equal "$(json '.[].id' <<<"$output")" $'2\n1'
}

@test "wait names an unknown job before it waits for any" {
	record 1 running >show-1.json
	run -125 ballast wait 1 typo
	assert_contains "$output" 'no such job'
	output_lacks wait cat asked
}

@test "wait outlasts the agent, and keeps to the job that had the name" {
	record 1 running >show-night.json
	mkfifo wait-1.json
	background ballast wait night 2>said
	waiter=$!
	wait_for was_asked wait

	kill -KILL "$REPLAY"
	wait_for grep -q 'waiting for it to come back' said
	rm wait-1.json
	record 1 failed '"exit_code":7' >wait-1.json
	record 2 completed | tee show-night.json >wait-night.json
	start_replay
	wait "$waiter" || status=$?
	assert_equal "$status" 7
}

@test "logs gives the two files to the two streams, byte for byte, and then the reason" {
	record 1 oom "\"error_output\":\"$WORK/1.err\",\"reason\":\"it needed more\"" >show.json
	printf 'red \e[31m\0\377' >1.out
	echo warning >1.err

	ballast logs 1 >out 2>err
	cmp out 1.out
	file_is err $'warning\nballast: job 1 (night): oom: it needed more'
}

@test "logs prints nothing that is not the job's" {
	echo 'an earlier job' >1.out
	record 1 waiting '"start_time":null,"waits_for":"waits for 2 CPUs"' >show.json
	output_is 'ballast: job 1 has not started: it waits for 2 CPUs' bash -c 'ballast logs 1 2>&1'

	record 1 running '"submitted":false' >show.json
	run -1 ballast logs 1
	assert_contains "$output" 'job 1 has no output file'

	record 1 completed >show.json
	run -1 bash -c 'ballast logs 1 >>1.out'
	assert_contains "$output" 'into itself'
	rm 1.out
	run -1 ballast logs 1
	assert_contains "$output" "cannot read $WORK/1.out: No such file"
	mkfifo 1.out
	run -1 timeout 30 ballast logs 1
	assert_contains "$output" 'is not a regular file'
}

@test "logs --follow finds a file that comes late, starts again if it shrinks, and loses no last line" {
	record 1 running >show.json
	mkfifo wait.json
	background ballast logs --follow 1 >seen
	follower=$!
	wait_for was_asked wait
	echo 'a long first line' >1.out
	wait_for file_is seen 'a long first line'
	echo short >1.out
	wait_for file_is seen $'a long first line\nshort'

	kill -STOP "$follower"
	wait_for is_stopped "$follower"
	printf last >>1.out
	record 1 completed >wait.json
	kill -CONT "$follower"
	wait "$follower"
	file_is seen $'a long first line\nshort\nlast'
}

@test "an array's logs have a header for each file, and pass over the tasks that wait" {
	record 10 running '"array":{"tasks":5,"waiting":2,"waiting_indexes":"4,10"}' >show-10.json
	record 11 completed '"array_job_id":10,"array_task_id":2' >show-11.json
	record 12 waiting '"array_job_id":10,"array_task_id":4,"start_time":null' >show-12.json
	record 13 failed '"array_job_id":10,"array_task_id":6,"exit_code":1' >show-13.json
	record 14 running "\"array_job_id\":10,\"array_task_id\":8,\"output\":\"$WORK/13.out\"" >show-14.json
	printf two >11.out
	echo stale >12.out
	echo shared >13.out

	run -0 --separate-stderr ballast logs 10
	assert_equal "$output" "==> 10_2: $WORK/11.out <=="$'\ntwo\n'"==> 10_6: $WORK/13.out <=="$'\nshared'
	assert_matches "$stderr" 'job 10_6 \(night\): failed.*have not started: 4,10'
}

@test "jobs names tasks and an array's waiting ones, says why they wait, and marks a hidden OOM kill" {
	cat >jobs.json <<-END
		[$(record 9 completed '"oom_kills":1'),
		$(record 12 running '"place":1,"waits_for":"waits for \u001b[2J",
			"array":{"indexes":"1-99","waiting":94,"waiting_indexes":"6-99","limit":8}'),
		$(record 17 running '"array_job_id":12,"array_task_id":5')]
	END
	run -0 ballast jobs --all
	assert_matches "${lines[1]}" '^ *9 .* completed, oom '
	assert_matches "${lines[2]}" '^12_\[6-99%8\] .* waiting #1 '
	assert_matches "${lines[3]}" '^ *12_5 .* running '
	assert_equal "${lines[-1]}" 'Array 12 waits for \x1b[2J'

	# shellcheck source=/dev/null
	. "$ROOT/packaging/ballast.bash"
	COMP_WORDS=(ballast logs 1) COMP_CWORD=2
	_ballast ballast 1 logs
	assert_equal "${COMPREPLY[*]}" '12 12_5'
}

# shellcheck disable=SC2016 # the words must stay as they are
@test "the command that show gives reads back as its words, and acts on no terminal" {
	record 1 running '"command":["a=b","two words","","it'\''s","$(no)*~","x=1","é","\u001b[2J\\x41'\''\nb"]' >show.json
	run -0 ballast show 1
	assert_lacks "$output" $'\e'
	line=$(sed -n 's/^Command *//p' <<<"$output")
	assert_matches "$line" "^'a=b' "
	eval "set -- $line"
	assert_equal "$(printf '<%s>' "$@")" "$(printf '<%s>' a=b 'two words' '' "it's" '$(no)*~' x=1 é $'\e[2J\\x41\'\nb')"
}

@test "show gives what was submitted, and an array's counts" {
	record 12 running '"directory":"/data","dependency":"afterok:7","begin_time":86400,
		"request":{"cpus":2,"pin":true,"tasks_max":50},"array":{"indexes":"1-99:2","tasks":50,"limit":8,
		"waiting":0,"running":8,"completed":40,"failed":2,"failed_indexes":"3,7"}' >show.json
	TZ=UTC run -0 ballast show 12
	assert_matches "$output" 'Array +1-99:2, at most 8 at once.Tasks +50: 0 waiting, 8 running, 40 completed, 2 failed. +failed +3,7'
	assert_matches "$output" "Directory +/data.Output +$WORK/12.out.Dependency afterok:7.Not before 1970-01-02 00:00:00"
	assert_matches "$output" 'Request +--cpus 2 --tasks-max 50 --pin$'
}

@test "MEMORY and PEAK leave out file cache in every table of jobs" {
	local memory='"memory_bytes":943718400,"memory_peak_bytes":1073741824,"anon_bytes":104857600,
		"anon_peak_bytes":209715200,"limits":{"memory_max":1048576000}'

	echo "[$(record 1 running "$memory")]" >jobs.json
	record 1 running "$memory,\"steps\":[{\"step\":0,$memory},{\"step\":1,$memory}]" >show.json
	output_matches 'MEMORY +LIMIT +USE +PEAK .* 100M +1000M +10% +200M ' ballast jobs
	output_matches 'MEMORY +PEAK .* 100M +200M ' ballast users
	output_matches ' PEAK +LIMIT.* 200M +1000M$' ballast show 1
}
