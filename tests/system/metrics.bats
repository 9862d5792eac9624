# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# Metrics of the real agent. tests/host/metrics.bats has promtool and Prometheus.
# guest: plain kernels=6.1

load helpers
load figures
load gpus

PORT=9753

# Sets $METRICS.
scrape() {
	local socket

	exec {socket}<>"/dev/tcp/127.0.0.1/$PORT" || return
	printf 'GET /metrics HTTP/1.0\r\n\r\n' >&"$socket"
	read -rd '' -u "$socket" METRICS || true
	exec {socket}<&-
	[[ $METRICS == *'ballast_up 1'* ]]
}

scraped() {
	scrape && assert_contains "$METRICS" $'\n'"$1"
}

# value_of SERIES: its whole part.
value_of() {
	local rest=${METRICS#*$'\n'"$1 "}

	echo "${rest%%[!0-9]*}"
}

# The alerts and the dashboard are tried on made-up answers, so check their names here. A login's
# quota needs systemd, and penalties.bats has it.
has_every_name() {
	local name

	scrape || return
	while read -r name; do
		[[ $METRICS == *"# TYPE $name "* ]] || fail "there is no $name" || return
	done < <(grep -ohE 'ballast_[a-z_]+' /ballast/packaging/monitoring/* | grep -vx ballast_login_quota_cpus)
}

file_has() {
	[[ -f $1 ]] && assert_contains "$(<"$1")" "$2"
}

@test "an unprivileged process serves the node, jobs, users, actions and health" {
	add_gpus 1
	start_agent MetricsListen=127.0.0.1:$PORT MetricsUser=bob SampleInterval=200ms PowerCap=1000 Hook=/bin/true HookUser=bob \
		'[slurm]' AskController=yes '[watch labelled]' Path=labelled
	run -137 as_user alice ballast run --mem 32M -- workload burn 1100ms hold 100M
	start_job -u alice held --mem 64M --cpus 1 --gpus 1 -- hold 20M
	wait_for scraped 'ballast_job_anon_bytes{job_id="2"'

	helper=$(pgrep -P "$AGENT_PID" -x ballast-metrics)
	assert_matches "$(<"/proc/$helper/status")" \
		$'Uid:(\t2002){4}\nGid:(\t2002){4}.*Groups:\t *\n.*CapPrm:\t0{16}.*NoNewPrivs:\t1'
	file_is "/proc/$helper/oom_score_adj" 0

	labels='job_id="2",job_name="held",user="alice"' alice='user="alice",uid="2001",source="run"'
	assert_equal "$(value_of ballast_node_cpus)" 2
	assert_equal "$(value_of "ballast_job_memory_limit_bytes{$labels}")" \
		"$(<"$(job_field held cgroup)/memory.max")"
	assert_between "$(value_of "ballast_job_anon_bytes{$labels}")" '20 << 20' '24 << 20'
	assert_between "$(value_of "ballast_user_jobs_cpu_seconds_total{$alice}")" 1 5
	assert_equal "$(value_of "ballast_user_jobs_finished_total{$alice,state=\"oom\"}")" 1
	assert_equal "$(value_of 'ballast_events_total{type="oom"}')" 1
	assert_equal "$(value_of ballast_history_working)" 1

	mkdir /sys/fs/cgroup/labelled
	start_in /sys/fs/cgroup/labelled sleep forever
	wait_for has_every_name

	kill_agent
	wait_for is_gone "$helper"
}

@test "under PrivateData the totals remain, and no user or job is named" {
	start_agent MetricsListen=:$PORT MetricsUser=alice "MetricsTextfile=$WORK/ballast.prom" \
		MetricsInterval=200ms PrivateData=yes
	start_job -u alice secret -- hold 20M
	start_job -u bob hidden -- hold 20M
	wait_for scraped 'ballast_jobs{source="run",state="running"} 2'
	wait_for file_has "$WORK/ballast.prom" 'ballast_jobs{source="run",state="running"} 2'
	assert_between "$(value_of 'ballast_jobs_anon_bytes{source="run"}')" '40 << 20' '48 << 20'
	[[ ! $METRICS$(<"$WORK/ballast.prom") =~ alice|bob|uid=|secret|hidden ]]
}

@test "the textfile belongs to its directory's owner, and says when the agent is gone" {
	install -d -o bob -g bob "$WORK/textfiles"
	file=$WORK/textfiles/ballast.prom
	start_agent "MetricsTextfile=$file"
	wait_for file_has "$file" 'ballast_up 1'
	assert_equal "$(stat -c '%U %a' "$file")" 'bob 644'
	kill_agent
	wait_for file_has "$file" 'ballast_up 0'

	start_agent
	wait_for file_has "$file" 'ballast_up 1'
	reload_agent History=yes
	wait_for test ! -e "$file"
}

@test "a reload moves the port, and one that cannot be had is a warning" {
	start_agent MetricsListen=192.0.2.1:$PORT # not an address of this node
	wait_for agent_logged "cannot listen on 192.0.2.1:$PORT"
	reload_agent MetricsListen=127.0.0.1:$PORT MetricsUser=mallory
	wait_for agent_logged 'mallory is no user here'
	assert_contains "$(ballast status)" 'set MetricsUser to an unprivileged account'

	reload_agent MetricsListen=127.0.0.1:$PORT
	wait_for scrape
	output_lacks MetricsListen ballast status
	reload_agent MetricsListen=127.0.0.1:$((PORT + 1))
	PORT=$((PORT + 1)) wait_for scrape
	run -1 scrape
	assert_contains "$output" 'Connection refused'
}
