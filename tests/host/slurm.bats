# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# What stands between ballast and Slurm's commands, against stand-ins for those, and how Slurm's
# jobs are shown. tests/system/slurm_controller.bats has the real Slurm.
# shellcheck disable=SC2016 # for the stand-ins

load helpers

# stand_in NAME LINE...: a program in $WORK/bin, which starts in $WORK.
stand_in() {
	mkdir -p bin
	printf '%s\n' '#!/bin/bash' "cd $WORK" "${@:2}" >"bin/$1"
	chmod 755 bin "bin/$1"
}

# squeue_prints LINE...: its lines may call `row [FIELD=VALUE]...`, which prints a job as it was asked to.
squeue_prints() {
	stand_in squeue 'row() {
		local -A job=([UserID]=2001 [RestartCnt]=0 [State]=RUNNING [QOS]="(null)")
		local field fields
		for field; do job[${field%%=*}]=${field#*=}; done
		IFS=, read -ra fields <<<"$SQUEUE_FORMAT2"
		for field in "${fields[@]}"; do printf %s "${job[${field%%:*}]-N/A}" "${field#*:0}"; done
		echo
	}' "$@"
}

# ask ID...: one batch, with a question for each. The reply is in the file of that name.
ask() {
	local id questions=''

	for id; do questions+=",{\"id\":$id,\"jobs\":[$id]}"; done
	ballast-slurm nobody "$WORK/bin/squeue" /site/slurm.conf <<<"{\"questions\":[${questions#,}]}" >reply
}

reply_is() {
	assert_equal "$(json "${@:1:$#-1}" <reply | paste -sd ' ')" "${!#}"
}

@test "squeue is asked about one id at a time, with no privileges, and only wanted rows are passed on" {
	squeue_prints '[[ $(</proc/self/status) == *CapEff:?0000000000000000* && $EUID != 0 ]] || exit 9' \
		'row JobID=6 Name=other' 'row "JobID=${1#--jobs=}" "Name=$* $SLURM_CONF" exit_code=768 NumNodes=2' \
		'row "JobID=${1#--jobs=}" Name=again'
	ask 7 8
	reply_is answered trouble 'jobs[].job_id' '2 null 7 8'
	reply_is 'jobs[0].status' 'jobs[0].nodes' 'jobs[0].qos' 'jobs[0].array_task_id' '768 2 null null'
	assert_matches "$(json 'jobs[1].name' <reply)" '^--jobs=8 --local .* /site/slurm.conf$'
}

@test "a newer squeue's exit codes read as an older one's" {
	squeue_prints 'case $1 in *7) row JobID=7 exit_code=3:0 ;; *) row JobID=8 exit_code=0:9 ;; esac'
	ask 7 8
	reply_is 'jobs[].status' '768 9'
}

@test "a job's name stays its name, whatever it holds" {
	local forged=$'x|\n8|0|0|COMPLETED|\n|0123456789abcdef0123456789abcdef.|\n"\\'

	printf %s "$forged" >name
	chmod 644 name
	squeue_prints 'row JobID=7 "Name=$(<name)" Account=$'\''\n\xff,'\''' 'row JobID=8 State=FAILED "Name=$(printf %02000d 0)"'
	ask 7 8
	assert_equal "$(json 'jobs[0].name' <reply)" "$forged"
	assert_equal "$(json 'jobs[0].account' <reply)" $'\n\xef\xbf\xbd,'
	reply_is 'jobs[].state' 'RUNNING FAILED'
	reply_is 'jobs[1].name' "$(printf %0256d 0)"
}

@test "a forgotten job is an answer; any other failure is told, and ends the batch" {
	squeue_prints 'case $1 in' '*7) echo "slurm_load_jobs error: Invalid job id specified" >&2; exit 1 ;;' \
		'*8) printf "noise\nslurm_load_jobs error: Unable to contact slurm controller\n" >&2; exit 1 ;;' \
		'*9) row JobID=9 ;;' '*10) echo JOBID PARTITION ;;' '*11) exec yes ;;' '*12) row JobID=twelve ;;' 'esac'
	ask 7 8 9
	reply_is answered 'jobs|length' trouble \
		"1 0 $WORK/bin/squeue ended with status 1: slurm_load_jobs error: Unable to contact slurm controller"
	for id in 10 11 12; do
		ask $id
		assert_contains "$(json trouble <reply)" 'does not print the fields'
	done
	rm bin/squeue
	ask 9
	reply_is trouble "cannot run $WORK/bin/squeue (No such file or directory); set Squeue= under [slurm]"
}

@test "a hung squeue dies with the helper" {
	local helper

	: >pid
	chmod 666 pid
	stand_in squeue 'echo $$ >pid' 'exec sleep 60'
	background ballast-slurm nobody "$WORK/bin/squeue" '' <<<'{"questions":[{"id":7}]}'
	helper=$!
	wait_for test -s pid
	kill -KILL "$helper"
	wait_for is_gone "$(<pid)"
}

# hold_back SQUEUE_LINE...: wait-for-power for job 4, which is task 2 of its array 4. There is room at the third try.
hold_back() {
	stand_in ballast 'echo "$*" >>asked' '[[ $(wc -l <asked) == 3 ]] || { echo The job waits; exit 75; }' 'echo The job starts'
	stand_in scontrol 'echo "$*" >>comments'
	stand_in sleep
	stand_in squeue "$@"
	PATH=$WORK/bin:$PATH SLURM_JOB_ID=4 SLURM_ARRAY_JOB_ID=4 SLURM_ARRAY_TASK_ID=2 SLURM_JOB_NODELIST=n1 \
		"$ROOT/packaging/slurm/wait-for-power"
}

# The lines of a squeue that lists the array, with job 4 in that state.
array_with() {
	echo 'row() { local text=${FORMAT/\%A/$1}; text=${text/\%T/$2}; echo "${text/\%l/$3}"; }' \
		"; FORMAT=\${!#}; row 5 RUNNING 5:00; row 4 $1 1:00:00; row 14 COMPLETED 5:00"
}

@test "wait-for-power holds back the task that has its array's id, and comments on it alone" {
	hold_back "$(array_with CONFIGURING)"
	assert_equal "$(uniq -c asked | xargs)" '3 cluster admit --nodes n1 --time 3600'
	file_is comments $'update JobId=4_2 AdminComment=The job waits\nupdate JobId=4_2 AdminComment=The job starts'
}

@test "wait-for-power lets go of a job that was cancelled" {
	hold_back "$(array_with CANCELLED)"
	assert_equal "$(wc -l <asked)" 1
}

@test "wait-for-power goes on holding a job back when squeue fails, and says what it could not check" {
	hold_back 'echo Socket timed out >&2; exit 1'
	assert_equal "$(wc -l <asked)" 3
	assert_contains "$(tail -n 1 comments)" 'The job starts. Later reservations were not checked, since squeue failed: Socket timed out'
}

# job ID STATE FIELDS: the agent's line for a job of Slurm's.
job() {
	printf 'job {"id":%d,"state":"%s","source":"slurm","user":"alice","uid":2001,%s,' "$@"
	echo '"submit_time":1,"start_time":1,"end_time":9,"elapsed_seconds":8,"events":[]}'
}

@test "tables, reports and CSV give Slurm's number, name, account and state, or say that it is unknown" {
	{
		job 1 timeout '"name":"slurm-44","slurm_job_id":44,"slurm_array_job_id":42,"slurm_array_task_id":7,"slurm_state":"TIMEOUT","slurm_job_name":"fit\n\u001b[2J","slurm_account":"physics"'
		job 2 completed '"name":"slurm-45","slurm_job_id":45'
		job 3 completed '"name":"slurm-46","slurm_job_id":46,"exit_code":0'
		job 4 oom '"name":"slurm-47","slurm_job_id":47,"slurm_state":"FAILED"'
	} | ballast-history record history.db 0 1000000000 >reports
	run -0 ballast history --database history.db
	assert_matches "${lines[1]}" '^slurm-42_7 +fit[^ ]+ +alice +physics +TIMEOUT '
	assert_lacks "$output" $'\e'
	assert_matches "${lines[2]}" '^ *slurm-45 .* unknown\? '
	assert_matches "${lines[3]}" ' completed\? '
	assert_matches "${lines[4]}" ' FAILED, oom '
	assert_contains "${lines[5]}" 'Slurm has not said how the job ended'
	output_matches 'Job +slurm-42_7, fit.*State +timeout \(Slurm: TIMEOUT\).Slurm +account physics' ballast report --database history.db 1
	output_matches 'State +unknown' ballast report --database history.db 2
	output_matches ',physics,fit[^,]*,42,7,,,,,TIMEOUT' ballast history --database history.db --csv
}

@test "completion offers Slurm's jobs" {
	stand_in ballast '[[ $1 == jobs ]] && printf "%s\n" "ID NAME" "12 make" "slurm-42_7 fit" || exec '"$ROOT"'/build/ballast "$@"'
	# shellcheck source=/dev/null
	source "$ROOT/packaging/ballast.bash"
	# shellcheck disable=SC2034 # _ballast reads them
	COMP_WORDS=(bin/ballast show sl) COMP_CWORD=2
	_ballast bin/ballast sl show
	assert_equal "${COMPREPLY[*]}" slurm-42_7
}
