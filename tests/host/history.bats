# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# ballast history and ballast report, on files that ballast-history records from made-up jobs.

load helpers

export TZ=UTC-2 LC_ALL=C.UTF-8
NOON=1772366400 # 2026-03-01, UTC

# job ID NAME USER UID STATE END_TIME [FIELDS]: the agent's line for a job that ran 100 s.
job() {
	printf 'job {"id":%d,"name":"%s","user":"%s","uid":%d,"state":"%s","queue":"q%d",' "${@:1:5}" $(($1 % 2))
	printf '"submit_time":%d,"start_time":%d,"end_time":%d,' $(($6 - 130)) $(($6 - 100)) "$6"
	printf '"elapsed_seconds":100,"steps":[],"events":[]%s}\n' "${7:+,$7}"
}

# many_jobs FIRST_ID LAST_ID END_TIME: a loop in the shell would be slow under bats.
many_jobs() {
	local line

	line=$(job 0 'job&' alice 2001 completed "$3")
	seq "$1" "$2" | sed "s/.*/${line/:0,/:\&,}/"
}

# record [KEEP_SECONDS [MAX_BYTES]] <LINES
record() {
	ballast-history record history.db "${1:-0}" "${2:-1000000000}" >reports
}

ids() {
	ballast history --database history.db --csv "$@" | tail -n +2 | cut -d, -f1 | paste -sd ' '
}

five_jobs() {
	job 1 make alice 2001 completed $((NOON - 86400))
	job 3 make-test bob 2002 failed "$NOON"
	job 2 train alice 2001 oom $((NOON + 3600))
	job 4 train gone 2003 timeout $((NOON + 7200))
	job 5 make root 0 completed $((NOON + 86400))
}

# It idles for 40 s, then works on 2.9 CPUs. For a moment between two samples it holds 1000M.
measured_job() {
	local second busy

	for second in {1..99}; do
		busy=$((second > 40 ? second - 40 : 0))
		echo "sample 7 ${second}000 $((busy * 2900000000)) $((second * 5000 + busy * 30000))" \
			"$((300 << 20)) $(((300 + second * 4) << 20)) 0 $(((second < 70 ? 300 : 1000) << 20)) -1 0"
	done
	job 7 "${1:-train}" alice 2001 completed "$NOON" '"cpu_ns":174000000000,"energy_joules":2300,"energy_modelled":true,
		"anon_peak_bytes":1048576000,"memory_peak_bytes":1400000000,"swap_peak_bytes":0,
		"request":{"mem_bytes":4294967296,"cpus":8,"time_seconds":400}' | tr -d '\n\t'
	echo
}

@test "history filters by user, time, state, name and queue" {
	five_jobs | record
	assert_equal "$(ids)" '1 3 2 4 5'
	assert_equal "$(ids --user alice)" '1 2'
	assert_equal "$(ids --user 2003)" 4
	assert_equal "$(ids --user root)" 5
	assert_equal "$(ids --state OOM,failed)" '3 2'
	assert_equal "$(ids --since 2026-03-01 --until 2026-03-02)" '3 2 4'
	assert_equal "$(ids --since '2026-03-01 14:00' --until 2026-03-01T14:00:00Z)" '3 2'
	assert_equal "$(ids --name 'make*' --queue q1 --state completed)" '1 5'
	assert_equal "$(ids --name make --limit 1)" 5
	assert_equal "$(ids --limit 3)" '2 4 5'
	output_is '[]' ballast history --database history.db --json --user "alice' OR 1 --"
	assert_equal "$(ballast history --database history.db --user bob --json | json '.[].name')" make-test
	assert_equal "$(ballast history --database history.db --user nobody --json)" '[]'
}

@test "a table has the latest 50 and says so, and an export has them all" {
	many_jobs 1 3000 "$NOON" | record
	run -0 ballast history --database history.db
	assert_matches "${lines[1]}" '^2951 +job2951 +alice +completed .* 2026-03-01 14:00 +1m40s'
	assert_contains "${lines[51]}" 'These are the latest 50'
	assert_equal "$(ballast history --database history.db --json | json '.[].id')" "$(seq 3000)"
}

@test "bad options and bad files are refused with their cause" {
	five_jobs | record
	for words in '--state running' '--since 2026-02-30' '--since 2026' '--limit 0' '--json --csv' \
		'--since 1h --until 2h'; do
		# shellcheck disable=SC2086 # several words
		run -2 ballast history --database history.db $words
		assert_contains "$output" "${words%% *}"
	done
	run -1 ballast history --database missing.db --json
	assert_matches "$output" '^ballast: cannot read missing.db: .*No such file'
	run -1 ballast report --database history.db 9
	assert_contains "$output" 'there is no job "9"'
	run -1 ballast report --database history.db 1 --html /dev/full
	assert_contains "$output" 'No space left'
}

@test "names stay text in a terminal, in JSON and in CSV" {
	job 1 '=1+1,\"x\"\n\u001b[2J' alice 2001 failed "$NOON" '"reason":"a, b"' | record
	output_lacks $'\e' ballast history --database history.db
	output_lacks $'\e' ballast report --database history.db 1
	assert_equal "$(ballast history --database history.db --json | json '.[0].name')" $'=1+1,"x"\n\e[2J'
	ballast history --database history.db --csv >jobs.csv
	assert_equal "$(sqlite3 :memory: '.import --csv jobs.csv t' 'SELECT name, end_time, cpu_ns, reason FROM t')" \
		"'=1+1,\"x\"\\x0a\\x1b[2J|2026-03-01T12:00:00Z||a, b"
}

@test "a job that is sent twice is kept once, and an id that is used again is kept twice" {
	five_jobs | record
	{ five_jobs && job 1 other bob 2002 completed $((NOON + 90000)); } | record
	assert_equal "$(ids)" '1 3 2 4 5 1'
	assert_equal "$(ballast report --database history.db --json 1 | json .name)" other
	assert_equal "$(ballast report --database history.db --json train | json .id)" 4
}

@test "retention deletes the oldest jobs, by age and by size" {
	many_jobs 1 2500 $((EPOCHSECONDS - 7200)) | record
	job 2501 new alice 2001 completed "$EPOCHSECONDS" | record 3600
	assert_equal "$(ids)" 2501
	assert_equal "$(sqlite3 history.db 'SELECT count(*) FROM records, details')" 1

	many_jobs 3001 6000 "$EPOCHSECONDS" | record
	assert_between "$(stat -c %s history.db)" 800000 5000000
	record 0 400000 </dev/null
	assert_between "$(stat -c %s history.db)" 300000 400000
	kept=$(ids)
	assert_equal "$kept" "$(seq -s ' ' "${kept%% *}" 6000)"
}

@test "a damaged or foreign file is set aside as it is, and never over another" {
	five_jobs | record
	head -c 6000 history.db >truncated
	echo 'not a database, but long enough to have a header' >text
	sqlite3 foreign 'CREATE TABLE recipes (name)'
	for file in truncated text foreign; do
		cp "$file" history.db
		job 9 after alice 2001 completed "$NOON" | record
		assert_contains "$(<reports)" 'is set aside as history.db.damaged-'
		assert_equal "$(ids)" 9
		rm -f history.db-{wal,shm}
	done
	assert_equal "$(find . -name '*.damaged-*' ! -name '*-wal' ! -name '*-shm' -exec cksum {} + | cut -d' ' -f1 | sort)" \
		"$(cksum truncated text foreign | cut -d' ' -f1 | sort)"
}

@test "a file from a newer ballast is left alone" {
	five_jobs | record
	sqlite3 history.db 'PRAGMA user_version = 3'
	before=$(cksum history.db)
	run -1 record < <(job 9 after alice 2001 completed "$NOON")
	assert_contains "$(<reports)" 'format 3, from a newer ballast'
	assert_equal "$(cksum history.db)" "$before"
}

@test "a report has use against request, energy, plots and a suggestion" {
	measured_job | record
	run -0 ballast report --database history.db train
	assert_contains "$output" 'CPU        2m54s, or 1.74 CPUs: 22% of the 8 requested'
	assert_contains "$output" 'Memory     peak 1000M: 24% of the 4G requested'
	assert_contains "$output" 'Time       1m40s: 25% of the 6m40s requested'
	assert_contains "$output" 'Energy     2300 J, or 23 W on average (modelled, not measured)'
	assert_contains "$output" 'Next time  --mem 1.25G --cpus 3'
	assert_matches "$output" $'│ {27}(█){41}\n +└' # idle for 40% of 68 columns
	assert_matches "$output" '│ {46}▄▄ ' # the spike that no sample saw
	assert_lacks "$output" Swap
	LC_ALL=C output_matches $'^[ -~\n]+$' ballast report --database history.db 7
	assert_equal "$(ballast report --database history.db 7 --json | json .suggested.mem_bytes .efficiency.cpu)" \
		$'1342177280\n0.2175'
}

@test "the page stands alone, and a name cannot add to it" {
	measured_job '</title><script src=//x>&' | record
	ballast report --database history.db 7 --html page.html
	page=$(<page.html)
	assert_contains "$page" '<h1>Job 7, &#60;/title&#62;&#60;script src=//x&#62;&#38;</h1>'
	assert_contains "$page" '<code>--mem 1.25G --cpus 3</code>'
	assert_equal "$(grep -c '<svg' page.html)" 3
	[[ ! $page =~ \<(script|link|img)|https?:|url\(|nan ]]
}

# killed_job ID STATE [FIELDS]: it asked for 1200M, and lost a process to the OOM killer at 1000M.
killed_job() {
	job "$1" killed alice 2001 "$2" "$NOON" '"oom_kills":1,"anon_peak_bytes":1048576000,
		"request":{"mem_bytes":1258291200},"limits":{"memory_max":1258291200}'"${3:+,$3}" | tr -d '\n\t'
	echo
}

@test "a kill shows in the table and the report, whatever the state" {
	{ killed_job 1 completed && killed_job 2 oom && killed_job 3 timeout &&
		job 4 sound alice 2001 completed "$NOON" '"oom_kills":0'; } | record
	run -0 ballast history --database history.db
	assert_matches "${lines[1]}" 'alice +completed, oom '
	assert_matches "${lines[2]}" 'alice +oom  '
	assert_matches "${lines[3]}" 'alice +timeout, oom '
	assert_matches "${lines[4]}" 'alice +completed  '
	assert_contains "${lines[5]}" 'killed for memory'
	output_lacks oom ballast history --database history.db --name sound
	output_matches 'OOM kills +the kernel killed 1 ' ballast report --database history.db 1
	ballast history --database history.db --csv >jobs.csv
	output_is 'completed|1' sqlite3 :memory: '.import --csv jobs.csv t' 'SELECT state, oom_kills FROM t LIMIT 1'
}

@test "advice on memory fits the cause of a kill, and the node" {
	local most='"most_mem_bytes":1811939328' full='"memory_peak_bytes":1258291200'

	{
		killed_job 1 oom "\"oom_cause\":\"node\",$full,$most"
		killed_job 2 oom '"oom_cause":"user","oom_limit_bytes":1073741824'
		killed_job 3 oom "\"oom_cause\":\"job\",$most"
		killed_job 4 oom '"oom_cause":"job","most_mem_bytes":1258291200'
		killed_job 5 oom '"memory_peak_bytes":1048576000' # these two are from an earlier release
		killed_job 6 oom "$full"
		job 7 big alice 2001 completed "$NOON" "\"anon_peak_bytes\":1677721600,$most"
	} | record
	advice() { ballast report --database history.db --json "$1" | json .suggested.mem_bytes .suggested.mem_reason; }
	assert_matches "$(advice 1)" '^null.*the node was full'
	assert_matches "$(advice 2)" "^null.*user's limit of 1G"
	assert_matches "$(advice 3)" '^1811939328.*the most'
	assert_matches "$(advice 4)" '^null.*all that this node gives'
	assert_matches "$(advice 5)" '^null.*within its own limit'
	assert_matches "$(advice 6)" '^2684354560.*twice'
	assert_matches "$(advice 7)" '^1811939328.*cut to the most'
	output_matches 'memory +it was within its own limit' ballast report --database history.db 1
	ballast report --database history.db 3 --html page.html
	assert_contains "$(<page.html)" '<code>--mem 1728M</code>'
}

@test "a record with absurd figures still gets a report" {
	local most=9223372036854775807

	job 1 big alice 2001 completed "$NOON" "\"anon_peak_bytes\":$most,\"source\":\"slurm\",\"slurm_job_id\":7,\"slurm_restart_count\":$most" | record
	output_matches 'run 9223372036854775808 of.*Next time' timeout 10 ballast report --database history.db 1
}

@test "bytes and waits have their columns and are in a report, and a record without them has none" {
	{
		job 1 old alice 2001 completed "$NOON"
		job 2 new alice 2001 completed "$NOON" '"read_bytes":3221225472,"written_bytes":1048576,"io_incomplete":true,
			"cpu_wait_seconds":2.5,"memory_wait_seconds":0,"io_wait_seconds":65' | tr -d '\n'
		echo
	} | record
	run -0 ballast history --database history.db --csv
	assert_equal "$(cut -d , -f 44-50 <<<"$output")" 'gpu_damaged,read_bytes,written_bytes,io_incomplete,cpu_wait_seconds,memory_wait_seconds,io_wait_seconds
,,,,,,
,3221225472,1048576,true,2.5,0,65'
	output_matches 'I/O +3G read, 1M written \(measured in part\).Waited +2.5s for a CPU, 0s for memory, 1m05s for I/O' \
		ballast report --database history.db new
	output_matches 'I/O +not measured.Waited +not measured' ballast report --database history.db old
}

# slurm_job ID SLURM_ID [FIELDS]
slurm_job() {
	job "$1" "slurm-$2" alice 2001 "${STATE:-completed}" $((NOON + $1)) "\"source\":\"slurm\",\"slurm_job_id\":$2${3:+,$3}"
}

id_of() {
	ballast report --database history.db --json "$1" | json .id
}

@test "Slurm's job, task or component is found by Slurm's name, whatever another job is called" {
	{
		slurm_job 1 7
		slurm_job 2 9 '"slurm_array_job_id":8,"slurm_array_task_id":0'
		slurm_job 3 8 '"slurm_array_job_id":8,"slurm_array_task_id":1'
		slurm_job 4 20 '"slurm_het_job_id":20,"slurm_het_job_offset":0'
		slurm_job 5 21 '"slurm_het_job_id":20,"slurm_het_job_offset":1'
		job 6 slurm-7 bob 2002 completed $((NOON + 60)) '"source":"run"'
		job 7 slurm-8_0 bob 2002 completed $((NOON + 60)) '"source":"run"'
		job 8 slurm-99 bob 2002 completed $((NOON + 60)) '"source":"run"'
	} | record
	for pair in 7=1 7.batch=1 8_0=2 9=2 8_1=3 20+0=4 20+1=5 21=5 99=8; do
		assert_equal "${pair%=*}=$(id_of "slurm-${pair%=*}")" "$pair"
	done
	run -1 ballast report --database history.db slurm-8_2
}

@test "what Slurm tells after a job's end reaches its record, which keeps its plots" {
	{
		echo 'sample 1 50000 1000000000 -1 4096 4096 0 4096 4096 0'
		slurm_job 1 7 '"cpu_ns":5000000000,"exit_code":0'
		STATE=timeout slurm_job 1 7 '"cpu_ns":1,"exit_code":null,"slurm_state":"TIMEOUT","slurm_account":"lab"'
	} | record
	assert_equal "$(ids --state timeout)" 1
	assert_equal "$(ballast report --database history.db 1 --json | json .slurm_state .exit_code .cpu_ns '.series[].seconds' | paste -sd ' ')" \
		'TIMEOUT null 5000000000 50.0 100.0'
	assert_equal "$(sqlite3 history.db 'SELECT count(*), account FROM usage')" '1|lab'
}

@test "a job of Slurm's is listed by the name that it has there, and its advice is in sbatch's words" {
	{
		slurm_job 1 7 '"slurm_job_name":"train","anon_peak_bytes":1048576000,"cpu_ns":290000000000'
		slurm_job 2 8 '"slurm_job_name":"test"'
		job 3 trainer bob 2002 completed $((NOON + 60))
	} | record
	assert_equal "$(ids --name 'train*')" '1 3'
	assert_equal "$(ids --name slurm-8)" 2
	output_matches 'Next time  --mem 1280M --cpus-per-task 3' ballast report --database history.db slurm-7
	assert_contains "$(ballast report --database history.db --json slurm-7 | json suggested.cpus_reason)" 'with several tasks'
	output_lacks "ballast's id" bash -c 'ballast report --database history.db slurm-7 2>&1'
	run -0 ballast report --database history.db 2
	assert_contains "$output" "2 is ballast's id for slurm-8; for Slurm's job 2, write slurm-2"
}
