# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# ballast usage, and copies and migrations of history, on files that ballast-history records from made-up jobs.

load helpers

export TZ=UTC LC_ALL=C.UTF-8
MARCH=1772323200 # 2026-03-01 00:00, UTC
HOUR=3600 DAY=86400

# job ID USER START SECONDS CPU_SECONDS [FIELDS]: the agent's line. Later fields take the place of earlier ones.
job() {
	printf 'job {"id":%d,"name":"solver","user":"%s","uid":%d,"source":"run","queue":"default",' "$1" "$2" "'$2"
	printf '"state":"completed","submit_time":%d,"start_time":%d,"end_time":%d,' "$3" "$3" $(($3 + $4))
	printf '"elapsed_seconds":%d,"cpu_ns":%d000000000%s}\n' "$4" "$5" "${6:+,$6}"
}

# of_slurm ID [FIELDS]
of_slurm() {
	echo "\"source\":\"slurm\",\"name\":\"slurm-$1\",\"slurm_job_id\":$1${2:+,$2}"
}

# record [FILE [NODE]] <LINES
record() {
	ballast-history record "${1:-history.db}" 0 1000000000 >reports
	[[ -z ${2:-} ]] || sqlite3 "$1" "UPDATE about SET node = '$2'"
}

# sums FIELD,... [OPTION]...: a row's values have colons between them, and times are in seconds.
sums() {
	ballast usage --csv "${@:2}" --database "${FILES[@]:-history.db}" | awk -F , -v wanted="$1" '
		NR == 1 { for (i = 1; i <= NF; i++) at[$i] = i; count = split(wanted, names); next }
		{
			for (i = 1; i <= count; i++) {
				value = $at[names[i]]
				if (names[i] ~ /_ns$/ && value != "") value = sprintf("%.10g", value / 1e9)
				printf "%s%s", (i > 1 ? ":" : NR > 2 ? " " : ""), value
			}
		}'
}

# The tables of format 1 are the same in format 2.
to_first_format() {
	sqlite3 "$1" 'DROP TABLE usage; DROP TABLE unfinished; DROP TABLE about; PRAGMA user_version = 1'
}

a_month() {
	local gib=1073741824
	local gpu_use='"request":{"cpus":8},"gpu_seconds":400,"gpu_utilization":0.25,"gpu_energy_joules":9000,"energy_joules":30'

	job 1 alice "$MARCH" 100 100 "\"request\":{\"cpus\":4,\"mem_bytes\":$((4 * gib))},\"anon_peak_bytes\":$gib,\"energy_joules\":500"
	job 2 alice $((MARCH + DAY)) 100 250 '"request":{"cpus":2},"name":"make","energy_joules":70,"energy_modelled":true'
	job 3 bob $((MARCH + DAY)) 200 50 "$(of_slurm 7 '"slurm_account":"lab","slurm_partition":"gpu","slurm_job_name":"train"'),$gpu_use"
	job 4 carol $((MARCH + 2 * DAY)) 10 5 "$(of_slurm 8),\"incomplete\":true"
	echo 'job {"id":5,"name":"never","user":"dave","uid":9,"state":"cancelled","submit_time":1,"start_time":null,"end_time":2}'
}

@test "use is summed by each key, beside what was asked for and left idle" {
	a_month | record history.db n1
	assert_equal "$(sums key,jobs,cpu_ns,requested_cpu_ns,idle_cpu_ns)" 'alice:2:350:600:300 bob:1:50:1600:1550 carol:1:5::'
	assert_equal "$(sums key,gpu_seconds,idle_gpu_seconds,gpu_energy_joules)" 'alice:0:: bob:400:300:9000 carol:0::'
	assert_equal "$(sums requested_mem_byte_seconds,idle_mem_byte_seconds --user alice)" 429496729600:322122547200
	assert_equal "$(sums key,cpu_ns --by account)" ':355 lab:50'
	assert_equal "$(sums key,cpu_ns --by QUEUE)" 'default:350 gpu:50 :5'
	assert_equal "$(sums key,cpu_ns --by name)" 'make:250 solver:100 train:50 :5'
	assert_equal "$(sums key,jobs --by node)" n1:4
	assert_equal "$(sums key,jobs,cpu_ns --by day)" '2026-03-01:1:100 2026-03-02:2:300 2026-03-03:1:5'
	assert_equal "$(sums key --sort cpu-idle)" 'bob alice carol'
	assert_equal "$(sums key --sort idle_mem_byte_seconds --limit 1)" alice
	assert_equal "$(sums key --sort name --by name)" 'make solver train '
	assert_equal "$(ballast usage --database history.db --json | json '.[0].key' '.[0].cpu_ns' '.[2].energy_joules' | paste -sd ' ')" \
		'alice 350000000000 null'
	output_is '[]' ballast usage --database history.db --json --until 2026-03
	output_is 'No job ran in that time.' ballast usage --database history.db --since 2026-04
}

@test "modelled and missing figures stay marked" {
	{
		a_month
		job 6 bob "$MARCH" 10 1
	} | record
	assert_equal "$(sums key,energy_joules,modelled_joules,energy_modelled,energy_incomplete,incomplete)" \
		'alice:570:70:true:false:false bob:30:0:false:true:false carol::0:false:true:true'
	run -0 ballast usage --database history.db
	assert_matches "${lines[1]}" '^alice +2 +5m50s +10m00s +5m00s \(50%\) +300.0 GiBs \(75%\) .* ~570 J'
	assert_matches "${lines[2]}" ' 30 J\+ '
	assert_matches "${lines[3]}" '^carol +1 +5s\+ '
	assert_matches "${lines[4]}" '^\(total\) +5 +6m46s\+ .* ~600 J\+ '
	assert_contains "$output" '~ modelled, not measured: up to 70 J of the total.'
}

@test "a login counts without the jobs inside it, and one that cannot be split is shown apart" {
	{
		job 1 alice "$MARCH" 100 30 '"own_cpu_ns":30000000000'
		job 2 alice "$MARCH" 200 32 '"source":"user","own_cpu_ns":2000000000,"energy_joules":4'
		job 3 alice "$MARCH" 200 700 '"source":"user","energy_joules":1'
		job 4 alice "$MARCH" 200 50 '"source":"user","own_cpu_ns":null'
	} | record
	assert_equal "$(sums jobs,logins,cpu_ns,unsplit_login_cpu_ns,energy_joules)" 1:3:32:750:5
	output_matches 'OLD-LOGINS.* 12m30s.*so it is shown apart' ballast usage --database history.db
}

# From 22:00 it idles for two hours at 1 W, and after midnight works for two on 3 of its 4 CPUs, at 10 W.
late_worker() {
	local minute busy

	for minute in {1..239}; do
		busy=$((minute > 120 ? 60 * (minute - 120) : 0))
		echo "sample 1 $((minute * 60000)) $((busy * 3))000000000 $((minute * 60000 + busy * 9000)) 0 0 0 0 0 0"
	done
	job 1 alice $((MARCH - 2 * HOUR)) $((4 * HOUR)) 21600 '"request":{"cpus":4},"energy_joules":79200'
}

# is_near ACTUAL EXPECTED: lists of numbers, to within the 131 s that a point of that series spans.
is_near() {
	awk -v a="$1" -v b="$2" 'BEGIN { n = split(a, x, /[: ]/); if (n != split(b, y, /[: ]/)) exit 1
		for (i = 1; i <= n; i++) if ((x[i] - y[i]) ^ 2 > 330 ^ 2) exit 1 }' || fail "expected about $2, got $1"
}

@test "a job that crosses an edge is split by when it did its work, and the parts add up" {
	late_worker | record
	is_near "$(sums cpu_ns,idle_cpu_ns,energy_joules --by day)" '0:28800:7200 21600:7200:72000'
	assert_equal "$(sums jobs,requested_cpu_ns --by day)" '1:28800 1:28800'
	is_near "$(sums cpu_ns --since 2026-03-01T01:00)" 10800
	is_near "$(sums cpu_ns --since 2026-03-01T00:30 --until 2026-03-01T01:00 --by day)" 5400
	for field in cpu_ns=21600 idle_cpu_ns=36000 energy_joules=79200; do
		assert_equal "$(awk "BEGIN { print $(sums "${field%=*}" --until 2026-03) + $(sums "${field%=*}" --since 2026-03) }")" "${field#*=}"
	done
	output_is '[]' ballast usage --database history.db --json --since 2026-03-01T02:00
	output_is '[]' ballast usage --database history.db --json --until 2026-02-28T22:00
	output_is '[]' ballast usage --database history.db --json --since 2026-03 --until 2026-03
}

@test "a login is split by its own work, and not by that of the jobs inside it" {
	{
		echo "sample 1 $((HOUR * 1000)) 1000000000000 -1 0 0 0 0 0 0"
		echo 'inner 1 1000000000000'
		job 1 alice $((MARCH - HOUR)) $((2 * HOUR)) 1060 '"source":"user","own_cpu_ns":60000000000'
	} | record
	assert_equal "$(sums cpu_ns --by day)" '0 60'
}

@test "days are those of whoever asks, across each kind of change of clocks" {
	job 1 alice $((MARCH - 59 * DAY)) $((365 * DAY)) $((365 * DAY)) | record
	odd_days() {
		TZ=$1 sums key,cpu_ns --by day --since 2026-01-03 --until 2026-12-29 | tr ' ' '\n' | grep -v ":$DAY\$" | paste -sd ' '
	}
	assert_equal "$(odd_days 'CET-1CEST,M3.5.0,M10.5.0/3')" '2026-03-29:82800 2026-10-25:90000'
	# Cuba's skip midnight and repeat it, Chile's go back from it, and Lord Howe's move by half an hour.
	assert_equal "$(odd_days 'CST5CDT,M3.2.0/0,M11.1.0/1')" '2026-03-08:82800 2026-11-01:90000'
	assert_equal "$(odd_days '<-04>4<-03>,M9.1.6/24,M4.1.6/24')" '2026-04-04:90000 2026-09-06:82800'
	assert_equal "$(odd_days '<+1030>-10:30<+11>-11,M10.1.0,M4.1.0')" '2026-04-05:88200 2026-10-04:84600'
	assert_equal "$(TZ=UTC-14 sums key,cpu_ns --by day --limit 1)" 2026-01-01:36000
}

@test "several nodes give one report, in which a job on several counts once" {
	{
		job 1 alice "$MARCH" 100 10 "$(of_slurm 7)"
		job 2 alice "$MARCH" 100 10 "$(of_slurm 8 '"slurm_het_job_id":8')"
		job 3 bob "$MARCH" 100 1
		job 4 carol "$MARCH" 100 1 "$(of_slurm 20 '"slurm_cluster":"east"')"
	} | record n1.db n1
	{
		job 11 alice $((MARCH + 1)) 100 20 "$(of_slurm 7 '"slurm_cluster":"east"')"
		job 12 alice "$MARCH" 100 20 "$(of_slurm 9 '"slurm_het_job_id":8')"
		job 3 bob "$MARCH" 100 1
		job 4 carol "$MARCH" 100 1 "$(of_slurm 20 '"slurm_cluster":"west"')"
		job 13 carol $((MARCH + 90 * DAY)) 100 1 "$(of_slurm 20 '"slurm_cluster":"west"')"
	} | record n2.db n2
	FILES=(n1.db n2.db)
	assert_equal "$(sums key,jobs,cpu_ns)" 'alice:2:60 carol:3:3 bob:2:2'
	assert_equal "$(sums key,jobs,cpu_ns --by node)" 'n2:5:43 n1:4:22'
	assert_equal "$(sums jobs --by day)" '6 1'
	output_matches '.total. +7 .*From 2026-03-01 00:00 to 2026-05-30 00:01, on 2 nodes' ballast usage --by node --database n1.db --database n2.db
	ballast history --database n1.db --backup again.db
	FILES=(again.db n1.db n2.db n2.db)
	assert_equal "$(sums key,jobs,cpu_ns)" 'alice:2:60 carol:3:3 bob:2:2'
	run -1 ballast usage --database n1.db missing.db
	assert_matches "$output" '^ballast: cannot read missing.db: '
}

@test "a cluster's year is more nanoseconds than 64 bits hold" {
	for id in 1 2 3; do
		job "$id" alice "$MARCH" 100 9000000000
	done | record
	assert_equal "$(sums cpu_ns)" 2.7e+10
	output_matches 'alice +3 +7500000 h' ballast usage --database history.db
}

# many_jobs COUNT: a loop in the shell would be slow under bats. Two jobs have each name.
many_jobs() {
	seq "$1" | awk -v line="$(job 0 alice "$MARCH" 100 1)" -v names=$(($1 / 2)) \
		'{ print "job {" substr(line, 13, length(line) - 13) ",\"id\":" $1 ",\"name\":\"n" $1 % names "\"}" }'
}

@test "more keys than memory holds are summed all the same" {
	many_jobs 17000 | record
	assert_equal "$(sums jobs,cpu_ns --by name | tr ' ' '\n' | uniq -c | xargs)" '8500 2:2'
	output_matches '.total. +17000 .*These are the first 1000, and the total is of all' \
		ballast usage --by name --database history.db
}

@test "a name stays text in each form" {
	{
		job 1 alice "$MARCH" 100 2 '"name":"=cmd(),\"x\"\u001b[2J</table><script>&"'
		job 2 alice $((MARCH + DAY)) 100 1 '"energy_joules":5,"gpu_seconds":7,"gpu_utilization":0.5'
	} | record
	usage=(ballast usage --by name --database history.db)
	output_matches '.=cmd\(\),"x"\\x1b\[2J' "${usage[@]}"
	assert_contains "$("${usage[@]}" --csv)" $'\n"\'=cmd(),""x""\\x1b[2J</table><script>&",1,'
	assert_equal "$("${usage[@]}" --json | json '.[0].key')" $'=cmd(),"x"\e[2J</table><script>&'
	output_is '' "${usage[@]}" --html page.html
	page=$(<page.html)
	assert_contains "$page" '<td>=cmd(),&#34;x&#34;\x1b[2J&#60;/table&#62;&#60;script&#62;&#38;</td>'
	assert_equal "$(grep -c '<svg' page.html) $(grep -c 'class=bars' page.html)" '3 3'
	[[ ! $page =~ \<(script|link|img)|https?:|url\(|nan|inf ]]
}

@test "bad options are refused by name" {
	a_month | record
	refused() {
		run -2 ballast "${@:2}"
		assert_contains "$output" "$1"
	}
	refused '--by: "colour" is not user, account' usage --database history.db --by colour
	refused '--sort: "key; DROP" is not user, jobs' usage --database history.db --sort 'key; DROP'
	refused '--since is later' usage --database history.db --since 2026-04 --until 2026-03
	refused '"2026-13" is not a time' usage --database history.db --since 2026-13
	refused 'unexpected argument "history.db"' usage history.db
	refused 'takes 4096 files at most' usage --database {0..4096}.db
	refused '--sort: "size" is not cpu' history --database history.db --sort size
	refused 'takes no --user' history --database history.db --backup copy.db --user alice
	for request in '"by":"uid"' '"sort":"1) --"' '"zone":[[2,0],[1,0]]' '"zone":[[1,90000]]' '"zone":7'; do
		run -1 ballast-history read history.db <<<"{\"op\":\"usage\",$request}"
		assert_contains "$output" '"code":"invalid"'
	done
}

@test "history sorts by any field, and a limit keeps the first" {
	a_month | record
	ids() {
		ballast history --database history.db --csv "$@" | tail -n +2 | cut -d, -f1 | paste -sd ' '
	}
	assert_equal "$(ids --sort cpu)" '2 1 3 4 5'
	assert_equal "$(ids --sort request_cpus --limit 2)" '3 1'
	assert_equal "$(ids --sort user --state completed)" '2 1 3 4'
	output_matches 'These are the first 1;' ballast history --database history.db --sort energy --limit 1
	many_jobs 3000 | record many.db
	assert_equal "$(ballast history --database many.db --sort id --json | json '.[].id')" "$(seq 3000 -1 1)"
}

has_jobs() {
	output_is "$1" sqlite3 -readonly history.db 'SELECT count(*) FROM jobs'
}

# Its input stays open on descriptor 5.
start_recorder() {
	rm -f input && mkfifo input
	exec 5<>input
	background ballast-history record history.db 0 1000000000 <input >reports 5>&-
}

@test "a plain copy of a file in use gives a warning, and a backup has everything" {
	start_recorder
	a_month >&5
	wait_for has_jobs 5
	cp history.db copy.db
	for command in history usage 'report 1'; do
		# shellcheck disable=SC2086 # it is split on purpose
		run ballast $command --database copy.db
		assert_contains "$output" 'copy.db was copied while it was in use, so it may lack the latest jobs; ballast history --backup'
	done
	output_matches '^Copied +5 finished jobs' ballast history --database history.db --backup copy.db
	assert_equal "$(stat -c %a copy.db) $(sqlite3 copy.db 'PRAGMA journal_mode')" '600 delete'
	for command in history usage; do
		assert_equal "$(ballast "$command" --database copy.db --json 2>&1)" "$(ballast "$command" --database history.db --json 2>&1)"
		run -0 ballast "$command" --database copy.db
		assert_lacks "$output" 'in use'
	done
	ln history.db link.db
	run -2 ballast history --database history.db --backup link.db
	assert_contains "$output" 'it is the history itself'
	run -2 ballast history --database copy.db --backup history.db
	assert_contains "$output" 'it is a history in use'
	run -1 ballast history --database history.db --backup missing/copy.db
	assert_contains "$output" 'No such file or directory'
	has_jobs 5
	output_is '' find . -name '*.db.*'
}

@test "a backup has the running jobs, which count once beside a later copy" {
	entry='{"slurm_id":0,"uid":97,"cluster":"","submit_ms":'$MARCH'000,"id":1,"start_ms":'$MARCH'000,"end_ms":'$((MARCH + 50))'000,"user":"alice","cpu_ns":4e9}'
	record </dev/null
	ballast-history copy history.db early.db <<<"{\"running\":[$entry]}"
	job 1 alice "$MARCH" 100 10 | record
	FILES=(early.db)
	assert_equal "$(sums jobs,cpu_ns)" 1:4
	FILES=(early.db history.db)
	assert_equal "$(sums jobs,cpu_ns)" 1:10
	record early.db </dev/null
	output_is '[]' ballast usage --database early.db --json
}

@test "a job counts once in a first release's file and a later copy, whatever they are called" {
	a_month | record new.db n1.example.org
	cp new.db before.db
	to_first_format before.db
	job 1 alice "$MARCH" 100 99 | record n2.db
	to_first_format n2.db
	FILES=(before.db new.db n2.db)
	assert_equal "$(sums key,jobs,cpu_ns --by node)" 'n1.example.org:4:405 n2:1:99'
}

# Root, too, is then held to a file's mode.
without_privileges() {
	if ((EUID)); then "$@"; else setpriv --bounding-set=-dac_override --inh-caps=-all "$@"; fi
}

@test "a file is read whatever its name, and where nothing can be written; a pipe is refused" {
	a_month | record
	mkdir 'a?b#c%41'
	for name in file:x.db :memory: 'a?b#c%41/n1.db'; do
		cp history.db "$name"
		chmod 555 'a?b#c%41'
		run without_privileges ballast usage --database "$name"
		chmod 755 'a?b#c%41'
		assert_matches "$output" '.total. +4 '
	done
	run -1 ballast usage --database <(cat history.db)
	assert_contains "$output" 'it is not a regular file'
}

@test "neither a backup that finds no room nor a page harms a history" {
	a_month | record
	ballast history --database history.db --backup copy.db
	before=$(cksum copy.db)
	run -1 bash -c 'ulimit -f 40; ballast history --database history.db --backup copy.db'
	assert_matches "$output" '^ballast: cannot copy history.db to copy.db: '
	output_is '' find . -name '*.db.*'
	run -1 ballast usage --html copy.db --database history.db
	assert_contains "$output" 'cannot write copy.db: it is a database'
	assert_equal "$(cksum copy.db)" "$before"
	run -2 ballast history --database history.db --backup history.db-wal
	assert_contains "$output" 'it is the history itself'
}

@test "a backup that is interrupted leaves the earlier copy, and nothing else" {
	a_month | record
	many_jobs 5000 | record many.db
	echo earlier >copy.db
	mkfifo gone
	for history in history.db many.db; do
		run bash -c "exec 7<>gone >gone 7<&-; exec env --default-signal=PIPE ballast-history copy $history copy.db <<<{}"
		assert_equal "$status $(<copy.db)" '141 earlier'
		output_is '' find . -name 'copy.db.*'
	done
}

is_migrated() {
	output_is 0 sqlite3 -readonly history.db 'SELECT unsummed FROM about'
}

has_begun_to_migrate() {
	output_is 1 sqlite3 -readonly history.db "SELECT EXISTS (SELECT 1 FROM usage)"
}

@test "format 1 reads whole as it is, and at every stage of a migration that is cut short" {
	{
		a_month
		many_jobs 6000 | tail -n +6
	} | record
	everything() {
		sums key,jobs,cpu_ns,idle_cpu_ns,energy_joules --by day
		ballast history --database history.db --json | cksum
		ballast report --database history.db --json 1 | cksum
	}
	expected=$(everything)
	to_first_format history.db
	before=$(cksum history.db)
	assert_equal "$(everything)" "$expected"
	assert_equal "$(sums key --by node)" "${WORK##*/}"
	assert_equal "$(cksum history.db)" "$before"

	record </dev/null
	run -1 is_migrated
	has_begun_to_migrate
	assert_equal "$(everything)" "$expected"
	for _ in 1 2 3; do
		start_recorder
		wait_for test -s reports
		kill -KILL $!
		wait $! || true
		assert_equal "$(everything)" "$expected"
	done
	start_recorder
	wait_for is_migrated
	assert_equal "$(everything)" "$expected"
	assert_equal "$(sqlite3 -readonly history.db 'PRAGMA integrity_check; SELECT count(*) FROM usage' | xargs)" 'ok 5999'
}

@test "what retention deletes is no longer summed" {
	{
		job 1 alice "$MARCH" 100 1
		job 2 bob "$(date +%s)" 0 1
	} | ballast-history record history.db "$HOUR" 1000000000 >reports
	assert_equal "$(sums key)" bob
}
