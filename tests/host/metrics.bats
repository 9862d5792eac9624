# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# ballast-metrics before Debian's promtool, Prometheus and node_exporter. The agent is made up.

load helpers

setup() {
	set_up
	cp -r "$ROOT/tests/host/answers" .
	background replay-agent answers >asked
	AGENT=$!
	wait_for ballast metrics
	mkfifo leash # an exporter runs for as long as this is open
}

# start_exporter WORD...: returns once it has made its first report, which is in $REPORT.
start_exporter() {
	local reports

	exec 9<>leash
	exec 8<leash
	rm -f reports
	mkfifo reports
	exec {reports}<>reports
	background ballast-metrics "$@" <&8 >reports 9>&-
	EXPORTER=$!
	read -rt 30 -u "$reports" REPORT
}

# Sets $TARGET, to a port that the exporter itself has opened.
start_http() {
	for _ in {1..20}; do
		TARGET=127.0.0.1:$((20000 + RANDOM % 10000))
		start_exporter http "${1:-jobs}" "$TARGET" ''
		[[ $REPORT != '{"trouble":null}' ]] || return 0
	done
	fail "$REPORT"
}

get() {
	curl --silent --show-error --noproxy '*' --max-time 20 "$@"
}

has_address() {
	[[ $(<"$1") =~ Listening\ on\"\ address=(127.0.0.1:[0-9]+) ]] && ADDRESS=${BASH_REMATCH[1]}
}

# start_server PROGRAM OPTION...: on a port of its own choosing. Sets $ADDRESS.
start_server() {
	background "$@" --web.listen-address=127.0.0.1:0 &>"$1.log" 9>&-
	wait_for has_address "$1.log"
}

# query EXPRESSION PATH: fails if Prometheus refuses it, or has no such result.
query() {
	get "$ADDRESS/api/v1/query" --data-urlencode "query=$1" | json ".data.result$2"
}

# query_gives EXPRESSION VALUE [PATH]
query_gives() {
	assert_equal "$(query "$1" "${3:-[0].value[1]}")" "$2"
}

rules_are_healthy() {
	local health

	health=$(get "$ADDRESS/api/v1/rules" | json '.data.groups[].rules[].health' | sort | uniq -c)
	assert_matches "$health" "^ *$(grep -c -- '- alert:' "$ROOT/packaging/monitoring/alerts.yml") ok$"
}

@test "every family passes promtool, and is in the manual" {
	ballast metrics >text
	run -0 promtool check metrics <text
	[[ ! $output ]]
	while read -r _ _ name _; do
		assert_contains "$(<"$ROOT/docs/reference/metrics.md")" "\`${name/#ballast_user_/ballast_}\`"
	done < <(grep '^# TYPE' text)
	assert_contains "$(<text)" $'\nballast_cpu_frequency_hertz{cpu="0"} 2400000000\n'
	assert_contains "$(<text)" $'\nballast_jobs_cpu_seconds_total{source="run"} 7200.5\n'
	assert_equal "$(sed -En 's/^ballast_(jobs?_.*(read|written|wait)_.*)_total\{.*\} /\1=/p' text | paste -sd ' ')" \
		"$(printf '%s ' jobs_{read_bytes=5000,written_bytes=6000,{cpu_wait_seconds=1,memory_wait_seconds=2,io_wait_seconds=3}.5} \
			job_{read_bytes=3000,written_bytes=4000,cpu_wait_seconds=0.5,memory_wait_seconds=1.25})job_io_wait_seconds=2.75"
	assert_equal "$(sed -En 's/^ballast_job_power_capped_seconds_total\{.*\} //p' text)" 12.5
	assert_equal "$(sed -n 's/^ballast_slurm_//p' text | xargs)" \
		'controller_up 1 questions_total 40 failures_total 3 jobs_pending 2 states_missed_total 1'
	# What is unknown is absent, not 0.
	assert_lacks "$(<text)" 'ballast_cpu_frequency_hertz{cpu="1"}'
	assert_lacks "$(<text)" 'ballast_job_energy_joules_total{job_id="44"'
}

@test "a user's penalty has their name as text, and PrivateData leaves only the count" {
	assert_contains "$(ballast metrics)" 'ballast_login_quota_cpus{user="LAB\\carol",uid="2003"} 2'
	sed -i 's/"private_data": false/"private_data": true/' answers/status.json
	assert_contains "$(ballast metrics)" 'ballast_logins_penalties 1'
	output_lacks carol ballast metrics
}

@test "Prometheus scrapes it, and runs each alert rule and each query of the dashboard" {
	start_http
	cat >prometheus.yml <<-END
		global: {scrape_interval: 500ms, evaluation_interval: 500ms}
		rule_files: [$ROOT/packaging/monitoring/alerts.yml]
		scrape_configs: [{job_name: ballast, static_configs: [{targets: ["$TARGET"]}]}]
	END
	start_server prometheus --config.file=prometheus.yml --storage.tsdb.path=data
	wait_for -t 60 query_gives 'count_over_time(ballast_up[1m]) >= bool 2' 1
	# Each query waits: a scrape that outlasts the interval hides every series until the next.
	wait_for query_gives ballast_up 1
	wait_for query_gives 'ballast_job_info{job_id="43"}' 'a"b\c\x0aballast_up 7 {計算}' \
		'[0].metric.job_name'

	mapfile -t expressions < <(json '.panels[].targets[].expr' <"$ROOT/packaging/monitoring/dashboard.json")
	assert_between "${#expressions[@]}" 20 100
	for expression in "${expressions[@]}"; do
		expression=${expression//\$instance/.+}
		wait_for query "${expression//\$__rate_interval/1m}" '[0].value[1]'
	done

	wait_for rules_are_healthy
	# This agent's ticks do stand still.
	wait_for query_gives 'absent(ALERTS{alertname!="BallastNotSampling"}) and on() ballast_up' 1
	sed -i 's/"watts": 212.5/"watts": 400/' answers/status.json
	wait_for query_gives 'ALERTS{alertname="BallastOverPowerCap"}' 1
	kill "$AGENT"
	wait_for query_gives 'ALERTS{alertname="BallastDown"}' 1
}

@test "each alert fires for its own trouble, and none on a healthy node" {
	run -0 promtool test rules "$ROOT/tests/host/alerts.yml"
	while read -r _ _ alert; do
		assert_contains "$(<"$ROOT/tests/host/alerts.yml")" "alertname=\"$alert\""
	done < <(grep -- '- alert:' "$ROOT/packaging/monitoring/alerts.yml")
}

@test "node_exporter takes the textfile" {
	mkdir textfiles
	start_exporter textfile jobs textfiles/ballast.prom 60000
	start_server prometheus-node-exporter --collector.disable-defaults --collector.textfile \
		--collector.textfile.directory=textfiles
	run -0 get "$ADDRESS/metrics"
	assert_contains "$output" $'\nnode_textfile_scrape_error 0\n'
	assert_contains "$output" $'\nballast_power_watts{meter="acpi",scope="node"} 212.5\n'
}

@test "HTTP: other paths and methods are refused, and a flood does not reach the agent" {
	start_http totals
	assert_equal "$(get -o /dev/null -w '%{http_code}' "$TARGET/other")" 404
	assert_equal "$(get -o /dev/null -w '%{http_code}' -X POST "$TARGET/metrics")" 405
	run -0 get --include "$TARGET/metrics"
	assert_contains "$output" 'Content-Type: text/plain; version=0.0.4'
	assert_contains "$output" ballast_user_jobs
	assert_lacks "$output" ballast_job_

	exec {idle}<>"/dev/tcp/${TARGET/://}"
	printf 'GET /met' >&"$idle"
	began=$SECONDS before=$(grep -c status asked)
	assert_equal "$(get "$TARGET/metrics?[1-200]" | grep -c '^ballast_up 1')" 200
	assert_between "$(grep -c status asked)" "$before" "$before + $SECONDS - $began + 2"

	exec 9>&-
	wait "$EXPORTER"
}

@test "a port that is taken is reported" {
	start_http
	start_exporter http jobs "$TARGET" ''
	assert_contains "$REPORT" "cannot listen on $TARGET"
}
