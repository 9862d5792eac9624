# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# History through the real agent. tests/host/history.bats has filters, formats and retention.
# guest: plain kernels=6.1

load helpers

STATE=/var/lib/ballast

find_helper() {
	HELPER=$(pgrep -P "$AGENT_PID" -x ballast-history)
}

history_names() {
	local names

	names=$("$@" --json | json '.[].name')
	echo "${names//$'\n'/ }"
}

history_is() {
	assert_equal "$(history_names ballast history)" "$1"
}

has_points() {
	assert_between "$(ballast report "$1" --json | json '.series|length')" "$2" 255
}

point_ms() {
	local seconds

	seconds=$(ballast report "$1" --json | json ".series[$2].seconds") && printf %.0f "${seconds}e3"
}

history_working() {
	assert_equal "$(ballast status --json | json .history.working)" "$1"
}

# So that only history has it. A stop sends it there, provided that the helper has started.
forget_job() {
	stop_agent
	rm "$STATE/jobs/$1.json"
	start_agent
}

@test "a finished job is in history at once, with its series, and show finds it there" {
	start_agent SampleInterval=100ms
	run ballast run --name spiky --mem 512M --cpus 2 --report "$WORK/record" -- \
		workload hold 20M burn 600ms hold 100M sleep 20ms free 1 sleep 300ms exit 3
	assert_equal "$(ballast history --json | json '.[0]')" "$(json . <"$WORK/record")"

	ballast report spiky --json >"$WORK/report"
	peak=$(json .anon_peak_bytes <"$WORK/report")
	assert_between "$peak" '110 << 20' '130 << 20'
	assert_between "$(json '.series[].anon_bytes' <"$WORK/report" | sort -n | tail -1)" \
		"$peak - 1024" "$peak"
	assert_between "$(json '.series|length' <"$WORK/report")" 4 128
	assert_contains "$(ballast report spiky)" 'Next time  --mem 160M --cpus '

	shown=$(ballast show --json spiky)
	ballast run -- true
	forget_job 1
	output_lacks spiky ballast jobs --all
	assert_equal "$(ballast show --json spiky)" "$shown"
	assert_contains "$(ballast show 1)" 'failed, exit code 3'
	run -1 ballast show 77
	assert_contains "$output" 'there is no job "77"'
}

@test "the helper inherits nothing, is restarted, and ends with the agent" {
	exec 9</etc/passwd
	start_agent
	exec 9<&-
	ballast history
	find_helper
	file_is "/proc/$AGENT_PID/oom_score_adj" -1000
	file_is "/proc/$HELPER/oom_score_adj" 0
	assert_matches "$(<"/proc/$HELPER/status")" $'VmLck:\t *0 kB.*SigBlk:\t0{16}.*CapPrm:\t0{16}'
	run readlink "/proc/$HELPER"/fd/*
	assert_contains "$output" history.db
	[[ ! $output =~ bpf|passwd|journal|lock ]] || fail "$output"
	[[ ! $(<"/proc/$AGENT_PID/maps") =~ sqlite|microhttpd ]]
	assert_equal "$(stat -c %a $STATE/history.db)" 600

	kill -KILL "$HELPER"
	ballast run --name meanwhile -- true
	wait_for history_is meanwhile
	assert_equal "$(ballast status --json | json .history.helper_failures)" 1
	output_lacks 'history:' ballast status
	find_helper
	kill_agent
	wait_for is_gone "$HELPER"
}

@test "a stuck helper delays no job, and kill -9 of both loses and doubles nothing" {
	start_agent SampleInterval=100ms
	ballast run --name written -- true
	start_job long -- hold 10M
	wait_for has_points long 5
	before=$(point_ms long -1)
	kill_agent
	start_agent
	assert_between "$(point_ms long 0)" 1 "$before - 1" # the series goes on where it was

	find_helper
	kill -STOP "$HELPER"
	background ballast history &>"$WORK/asked"
	asker=$!
	ballast run --name unread -- true
	ballast cancel long
	is_alive "$asker"
	kill -KILL "$HELPER"
	kill_agent
	start_agent
	history_is 'written unread long'
}

@test "PrivateData hides others' history" {
	start_agent PrivateData=yes
	ballast history # which waits for the helper
	as_user alice ballast run --name hers -- true
	as_user bob ballast run --name his -- true
	forget_job 1
	history_is 'hers his'
	assert_equal "$(history_names as_user bob ballast history)" his
	assert_equal "$(as_user bob ballast history --user alice --json)" '[]'
	for command in 'show 1' 'report hers'; do
		# shellcheck disable=SC2086 # two words
		run -1 as_user bob ballast $command
		assert_contains "$output" 'there is no job'
	done
	assert_contains "$(as_user alice ballast report 1)" 'hers, of alice'
	run -1 as_user bob ballast history --database $STATE/history.db
	assert_contains "$output" 'Permission denied'

	reload_agent PrivateData=no
	wait_for agent_logged reloaded
	assert_equal "$(history_names as_user bob ballast history)" 'hers his'
}

@test "on a full disk limits hold, and history catches up afterwards" {
	mkdir -p $STATE
	mount -t tmpfs -o size=2M state $STATE
	start_agent
	ballast run --name before -- true
	history_is before
	run -1 cp /dev/zero $STATE/filler
	assert_contains "$output" 'No space left'

	run -137 ballast run --name greedy --mem 32M -- workload hold 100M
	wait_for history_working false
	assert_contains "$(ballast status)" 'database or disk is full'
	assert_contains "$(ballast history 2>&1)" 'the latest jobs are missing'
	assert_contains "$(ballast report greedy)" 'ran out of memory'

	rm $STATE/filler
	wait_for history_working true
	history_is 'before greedy'
	output_lacks 'history:' ballast status
}

@test "a database that is damaged under the agent is set aside, and limits hold" {
	start_agent
	ballast run --name before -- true
	history_is before
	restart_agent # which moves the job from SQLite's log into the file
	history_is before
	head -c 64K /dev/zero | tr '\0' x | dd of=$STATE/history.db bs=16K seek=2 iflag=fullblock conv=notrunc
	damaged=$(cksum <$STATE/history.db)
	run -1 ballast history
	assert_contains "$output" malformed

	wait_for agent_logged 'is set aside as'
	start_job small --mem 64M -- hold 1M
	file_is "$(job_field small cgroup)/memory.max" $((64 << 20))
	wait_for history_is before
	assert_equal "$(cat $STATE/history.db.damaged-*Z | cksum)" "$damaged"
	assert_contains "$(ballast status)" 'was damaged'
}

# next_job_leaves LEAST [MOST]: how many the agent has after one more.
next_job_leaves() {
	ballast run -- true
	assert_between "$(ballast jobs --all --json | json '.|length')" "$1" "${2:-$1}"
}

@test "the agent lets go of an old job only once history has it" {
	start_agent History=no
	ballast run --name oldest -- true
	stop_agent
	awk '{ sub(/oldest/, "copy"); for (id = 2; id <= 210; id++) {
		copy = $0; sub(/"id":1,/, "\"id\":" id ",", copy); print copy >(jobs id ".json") } }' \
		jobs=$STATE/jobs/ $STATE/jobs/1.json
	start_agent
	next_job_leaves 211

	mkdir $STATE/history.db # which cannot be opened
	reload_agent History=yes
	wait_for history_working false
	next_job_leaves 212

	rmdir $STATE/history.db
	wait_for history_working true
	wait_for next_job_leaves 201 210
	[[ ! -e $STATE/jobs/1.json ]]
	job_has oldest state completed
}

@test "History=no keeps nothing, and a report still comes without plots" {
	start_agent History=no
	ballast run --name quiet -- true
	run -1 ballast history
	assert_contains "$output" 'set History=yes'
	assert_matches "$(ballast report quiet)" 'No plots +history is off.*Next time'
	[[ ! -e $STATE/history.db ]]

	reload_agent History=yes
	wait_for history_is quiet
}
