# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# The first release hands a busy node over to this build. Each change of a format extends this file.
# guest: plain kernels=6.12
# guest: plain matrix
# guest: systemd kernels=6.1 matrix
# guest: cgroup=v1 kernels=6.1 matrix
# make: first-release

load helpers
load figures
load io
load preemption
load recording

POLICIES=(/sys/devices/system/cpu/cpufreq/policy*)
FULL_KHZ=$(<"${POLICIES[0]}/cpuinfo_max_freq")

setup() {
	local policy

	install -D -m 755 -t "$WORK/old" build/first-release/ballast*
	# So that an idle guest draws a steady 160 W.
	for policy in "${POLICIES[@]}"; do
		echo performance >"$policy/scaling_governor"
	done
}

# old COMMAND...: with the first release's programs.
old() {
	PATH=$WORK/old:$PATH "$@"
}

start_old_agent() {
	old start_agent "${QUICK[@]}" Grace=0
	[[ /proc/$AGENT_PID/exe -ef $WORK/old/ballastd ]]
}

start_new_agent() {
	start_agent
	[[ /proc/$AGENT_PID/exe -ef /run/guest/bin/ballastd ]]
}

# use_client NAME: every kind of request, on a job of that name.
use_client() {
	local cgroup client view

	start_job -u alice "$1" --mem 50M -- hold 1M
	client=$! cgroup=$(job_field "$1" cgroup)
	ballast update "$1" --mem 40M
	wait_for kernel_has "$cgroup" memory.max $((40 << 20))
	ballast suspend "$1"
	is_frozen "$1"
	ballast resume "$1"
	is_running "$1"
	for view in jobs "show $1" "report $1" node events; do
		# shellcheck disable=SC2086 # the view is words
		output_matches "$1" ballast $view
	done
	output_matches workload ballast tasks "$1"
	output_matches node1 ballast status
	output_matches ' W' ballast power
	output_matches 'ballast_up 1' ballast metrics
	ballast cancel "$1"
	exits_with 143 "$client"
	wait_for output_matches "$1 .*cancelled" ballast history
}

# exits_with STATUS PID
exits_with() {
	local status=0

	wait_for is_gone "$2"
	wait "$2" || status=$?
	assert_equal "$status" "$1"
}

meter_is_under_the_cap() {
	assert_between "$(meter_microwatts)" 1 110000000
}

runs_at_full_speed() {
	local policy

	for policy in "${POLICIES[@]}"; do
		file_is "$policy/scaling_max_freq" "$FULL_KHZ" || return
	done
}

is_slowed() {
	assert_between "$(sort -n "${POLICIES[@]/%//scaling_max_freq}" | head -n 1)" 1 "$FULL_KHZ - 1"
}

# By the kernel's word alone, so that it holds between two agents too.
node_is_as_it_was_left() {
	assert_equal "$(kernel_values "$1" frozen memory.max)" "0 $((40 << 20))"
	is_frozen victim
	is_frozen paused
	[[ ! -e $WORK/queued.pid ]]
	wait_for is_slowed
}

has_had_readings() {
	assert_between "$(ballast power --json | json readings)" "$1" 1000000
}

# is_recorded JOB STATUS: once.
is_recorded() {
	assert_equal "$(ballast history --json | json ".[name=$1].exit_code")" "$2"
}

# The CPU time of the process that a job runs, as the scheduler has it.
scheduled_ns() {
	cut -d' ' -f1 "/proc/$(<"$WORK/$1.pid")/schedstat"
}

@test "history, a running job, frozen ones, a waiting one and a power cap are handed over" {
	local victim steady paused queued record cgroup totals job

	start_old_agent
	run -3 old as_user bob ballast run --name past -- workload burn 100ms exit 3
	old start_job victim --cpus 1 -- 'then' await "$WORK/end" exit 5
	victim=$!
	old start_job steady --priority 1 --cpus 1.5 --mem 40M -- hold 20M free all burn 300ms \
		'then' await "$WORK/go" burn 300ms ready "$WORK/burnt" await "$WORK/leave" \
		hold 30M sleep 20ms free all exit 4
	steady=$!
	start_job -u alice paused -- 'then' await "$WORK/end" exit 6
	paused=$!
	old ballast suspend paused
	old queue_job queued --cpus 1
	queued=$!
	old ballast power cap 110 >/dev/null
	wait_for output_matches past old ballast history
	record=$(old ballast history --json | json '.[0]' | json id user state exit_code cpu_ns end_time)
	cgroup=$(job_field steady cgroup) totals=$(job_field steady id start_time processes anon_peak_bytes)
	node_is_as_it_was_left "$cgroup"

	end_agent USR2 0
	node_is_as_it_was_left "$cgroup"
	: >"$WORK/go"
	wait_for test -s "$WORK/burnt"
	start_new_agent

	wait_for has_had_readings 5
	wait_for meter_is_under_the_cap
	node_is_as_it_was_left "$cgroup"
	assert_equal "$(ballast power --json | json cap_watts)" 110.0
	assert_equal "$(ballast history --json | json '.[0]' | json id user state exit_code cpu_ns end_time)" "$record"
	assert_equal "$(job_field steady id start_time processes anon_peak_bytes)" "$totals"
	assert_near "$(job_field steady cpu_ns)" "$(scheduled_ns steady)" 5
	job_has steady incomplete false
	job_has victim displaced_by "$(job_field steady id)"
	job_has queued state waiting
	output_matches 'victim.*steady' ballast events

	# The original speed is known only from the old agent's journal.
	ballast power cap off >/dev/null
	wait_for runs_at_full_speed
	wait_for kernel_has "$cgroup" cpu.max '150000 100000'
	: >"$WORK/leave"
	exits_with 4 "$steady"
	assert_near "$(job_field steady anon_peak_bytes)" '30 << 20' 10
	wait_for is_running victim
	wait_for is_running queued
	wait_for told victim 'runs again'
	is_frozen paused
	ballast resume paused
	: >"$WORK/end"
	finish queued
	exits_with 5 "$victim"
	exits_with 6 "$paused"
	exits_with 143 "$queued"
	for job in steady:4 victim:5 paused:6 queued:143; do
		wait_for is_recorded "${job%:*}" "${job#*:}"
	done
}

history_is_migrated() {
	output_is '2 0' sqlite3 -readonly -separator ' ' /var/lib/ballast/history.db \
		'SELECT user_version, unsummed FROM pragma_user_version, about'
}

@test "the first release's history opens whole and is summed, with its logins apart" {
	local before cpu_ns

	old start_agent SampleInterval=100ms
	old as_user bob ballast run --name past --cpus 2 -- workload burn 400ms
	if has_systemd; then
		background systemd-run --quiet --scope --slice "user-$(id -u bob).slice" workload burn 100ms await "$WORK/end"
		wait_for output_matches 'bob +bob .*running' old ballast jobs
		: >"$WORK/end"
		wait_for output_matches 'bob +bob' old ballast history
	fi
	old ballast history --json >"$WORK/old.json"
	before=$(old ballast report past --json | json series steps events) cpu_ns=$(json '.[name=past].cpu_ns' <"$WORK/old.json")
	end_agent USR2 0
	wait_for output_lacks ballast-history ps -e
	cp /var/lib/ballast/history.db "$WORK/node7.db"
	start_new_agent

	wait_for history_is_migrated
	assert_equal "$(ballast history --json)" "$(<"$WORK/old.json")"
	assert_equal "$(ballast report --database /var/lib/ballast/history.db past --json | json series steps events)" "$before"
	assert_equal "$(ballast usage --json | json '.[key=bob]' | json jobs cpu_ns | paste -sd ' ')" "1 $cpu_ns"
	assert_equal "$(ballast usage --by node --database "$WORK/node7.db" --json | json '.[key=node7].cpu_ns')" "$cpu_ns"
	! has_systemd ||
		assert_equal "$(ballast usage --json | json '.[key=bob].unsplit_login_cpu_ns')" "$(json '.[name=bob].cpu_ns' <"$WORK/old.json")"
}

@test "the first release's events are searched, and the recording starts over its maps" {
	local began

	start_old_agent
	run -3 old as_user bob ballast run --name past -- workload exit 3
	old start_job -u alice steady -- name solver burn 2s 'then' await "$WORK/go" \
		name compiler storm 20 name solver ready "$WORK/stormed"
	end_agent USR2 0
	start_agent RecordingInterval=1h
	output_lacks 'have layout' cat "$AGENT_LOG"
	wait_for has_begun_recording
	: >"$WORK/go"
	wait_for test -s "$WORK/stormed"
	began=$EPOCHREALTIME
	reload_agent RecordingInterval=2s
	wait_for ballast top --at now
	ballast top --at "@$began" --json >"$WORK/frame"
	assert_equal "$(json '.processes[comm=compiler].ended' .processes_partial <"$WORK/frame")" $'20\nfalse'
	assert_equal "$(json '.processes[comm=solver].job' <"$WORK/frame")" "$(job_field steady id)"
	# What it used under the old agent is in no frame.
	assert_between "$(json '.processes[comm=solver].cpu_seconds' <"$WORK/frame" | cut -d. -f1)" 0 1

	assert_equal "$(ballast events --since 1h --user bob --type end | grep -c past)" 1
	run -0 ballast events --recording /var/lib/ballast/recording --user bob --json
	# Under systemd he also has a login, whose end is his event too.
	! has_systemd || output=$(sed '0,/(bob) is over/{//d}' <<<"$output")
	assert_equal "$(grep -o '"type":"[a-z]*"' <<<"$output" | paste -sd ' ')" '"type":"start" "type":"end"'
}

@test "a job's own CPU, of whose taking the journal has no pins, is given back" {
	local own

	start_old_agent
	old start_job -u bob shared -- say hello
	old start_job -u alice own --cpus 1 --cpu-freq low -- say hello
	own=$!
	job_is_on shared 0
	end_agent USR2 0
	start_new_agent
	job_is_on shared 0
	job_is_on own 1
	file_is "${POLICIES[1]}/scaling_cur_freq" 1200000
	ballast cancel own
	exits_with 143 "$own"
	wait_for job_is_on shared 0-1
	wait_for file_is "${POLICIES[1]}/scaling_cur_freq" "$FULL_KHZ"
}

@test "the old client works with the new agent, and the new client with the old" {
	start_old_agent
	use_client newer
	run -1 ballast reload
	assert_contains "$output" 'systemctl restart ballastd'
	end_agent USR2 0
	start_new_agent
	old use_client older
}

@test "a running job gets its living tasks' bytes and all its waits, and a finished one gets none" {
	local reader ours

	warm_programs
	start_old_agent
	old ballast run --name past -- true
	mkfifo "$WORK/pipe"
	old background ballast run --name reader -- taskset -c 1 sh -c "workload fork 1 burn 100ms meet 2
		exec dd if=$DISK of=$WORK/pipe bs=2M count=2 iflag=direct status=none"
	reader=$!
	# With its first block read, it waits for room in the pipe.
	exec 5<"$WORK/pipe"
	head -c 1 <&5 >/dev/null
	end_agent USR2 0
	start_new_agent
	assert_between "$(job_field reader read_bytes)" '2 * MIB' '2 * MIB + PROGRAM_BYTES'
	if ! is_v1; then
		ours=$(waited_us reader cpu)
		assert_waited "$ours" "$(pressure_us "$(job_field reader cgroup)" cpu)" 50000
	fi
	cat <&5 >/dev/null
	wait "$reader"
	assert_between "$(job_field reader read_bytes)" '4 * MIB' '4 * MIB + PROGRAM_BYTES'
	assert_equal "$(job_field reader incomplete io_incomplete)" $'false\ntrue'
	assert_equal "$(job_field past read_bytes cpu_wait_seconds)" $'null\nnull'
}

@test "a running job keeps its totals where the maps have another layout" {
	local cpu_ns totals

	start_old_agent
	old start_job steady -- hold 20M free all burn 300ms storm 3
	cpu_ns=$(job_field steady cpu_ns) totals=$(job_field steady processes anon_peak_bytes)
	end_agent USR2 0
	spoil_map_layout
	start_new_agent
	agent_logged 'have layout'
	assert_near "$(job_field steady cpu_ns)" "$cpu_ns" 5
	assert_equal "$(job_field steady processes anon_peak_bytes)" "$totals"
}
