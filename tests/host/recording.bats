# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# ballast top --at and ballast events, on files that ballast-recording writes from made-up frames.

load helpers
load ../system/terminal

export TZ=CET-1CEST,M3.5.0,M10.5.0/3 LC_ALL=C.UTF-8
THREE=1772330400 # 2026-03-01 03:00 CET

teardown() {
	terminal kill-server 2>/dev/null || true
	clean_up
}

# frame END_TIME JOB_NAME [FIELDS]: the agent's lines for a minute in which that job and one of bob's ran.
frame() {
	printf 'use {"id":1,"name":"%s","user":"alice","uid":2001,"state":"running","cpu_load":1.5,"io_wait":0.25}\n' "$2"
	echo 'use {"id":2,"name":"small","user":"bob","uid":2002,"state":"running","cpu_load":0.1,"memory_bytes":9}'
	printf 'frame {"start_time":%d,"end_time":%d,"interval_seconds":60,%s' $(($1 - 60)) "$1" "${3:+$3,}"
	echo '"status":{"node":"node7","load":0.8,"cpus":[{"cpu":0,"load":0.8,"khz":2400000}],"pressure":{"cpu":0.1,"memory":0.4},' \
		'"power":{"watts":310,"peak_watts":420,"source":"acpi","cap_watts":400,"reachable":true}}}'
}

# event TIME TYPE UID MESSAGE
event() {
	printf '{"time":%s,"type":"%s","job":null,"uid":%s,"message":"%s"}\n' "$@"
}

record() {
	ballast-recording record rec 0 1000000000 public >reports
}

# From 02:59 to 03:02, and after a gap from 05:00 to 05:02.
one_night() {
	{
		frame "$THREE" first
		echo "event $(event $((THREE + 10)) oom 2001 'out of memory \u001b[2J')"
		frame $((THREE + 60)) second
		frame $((THREE + 120)) third
	} | record
	{
		echo "event $(event $((THREE + 7201)) agent null ready)"
		frame $((THREE + 7260)) fourth
		echo "event $(event $((THREE + 7270)) start 2002 starts)"
		frame $((THREE + 7320)) fifth
	} | record
}

messages() {
	ballast events --json "$@" 2>errors | sed 's/.*"message":"\([a-z]*\).*/\1/' | paste -sd ' '
}

@test "without a terminal, top --at prints the frame that covers the time" {
	one_night
	run -0 ballast top --recording rec --at '2026-03-01 03:00:30'
	assert_contains "$output" 'Sun 2026-03-01 03:01:00 CET on node7, over the last 1m00s'
	assert_contains "$output" 'for CPU 10% of the time, memory 40%'
	assert_contains "$output" 'peak 420 W, mean 310 W (acpi), cap 400 W'
	assert_contains "$output" 'at 2.4GHz'
	assert_matches "$output" '1 +second +alice .* running .* 1.50'
	assert_matches "$output" '03:00:10 +oom +out of memory \\x1b\[2J'
	assert_equal "$(ballast top --recording rec --at @$THREE --json | json '.jobs[0].name' .end_time)" $'first\n'$THREE.0
	assert_equal "$(ballast top --recording rec/00000001-*.rec --json | json '.jobs[0].name')" third
}

@test "a job of Slurm's whose end is the node's guess is marked, and the mark is explained" {
	{
		frame "$THREE" first
		echo 'use {"id":3,"name":"slurm-7","source":"slurm","slurm_job_id":7,"state":"failed","exit_code":1}'
		frame $((THREE + 60)) second
	} | record
	output_lacks 'as far as' ballast top --recording rec --at @$THREE
	output_matches 'slurm-7 .* failed\? .*\? as far as this node can tell' ballast top --recording rec
}

@test "a script is told when nothing was recorded, and gets no other frame" {
	one_night
	run -1 --separate-stderr ballast top --recording rec --at '2026-03-01 04:00' --json
	assert_equal "[$output]" '[]'
	# shellcheck disable=SC2154 # run sets it
	assert_contains "$stderr" 'a gap from Sun 2026-03-01 03:02:00 CET to Sun 2026-03-01 05:00:00 CET'
	run -1 ballast top --recording rec --at 2026-02-01
	assert_contains "$output" 'the recording begins at Sun 2026-03-01 02:59:00 CET'
	run -1 ballast top --recording rec --at 03:00
	assert_contains "$output" 'the recording ends at Sun 2026-03-01 05:02:00 CET'
	run -1 ballast top --recording nowhere
	assert_contains "$output" 'cannot read nowhere'
	run -2 ballast top --recording reports
	assert_contains "$output" 'has no frame'
	run -2 ballast top --recording rec --at 25:00
	assert_contains "$output" '--at: "25:00" is not a time'
	run -2 ballast top --json
}

@test "a damaged frame shows as a gap that says so" {
	one_night
	file=$(echo rec/00000001-*.rec)
	offset=$(LC_ALL=C grep -obUa BLR "$file" | sed -n '3s/:.*//p')
	printf 'damage' | dd of="$file" bs=1 seek=$((offset + 60)) conv=notrunc status=none
	run -1 ballast top --recording rec --at '2026-03-01 03:00:30'
	assert_matches "$output" 'gap from .* 03:00:00 CET to .* 03:01:00 CET \(some frames are unreadable\)'
	run -0 ballast top --recording rec --at '2026-03-01 03:01:30'
	assert_matches "$output" 'for 1m00s before this frame \(some frames are unreadable\).* third '
}

@test "a change of clocks and a stepped clock are told apart from a gap" {
	local first=1792888200 # 2026-10-25 02:30 CEST

	{
		frame $first summer
		frame $((first + 3600)) winter
		frame $((first + 9000)) stepped '"clock_step_seconds":5340'
	} | record
	run -0 ballast top --recording rec --at 2026-10-25T02:30+02:00
	assert_matches "$output" '02:30:00 CEST.*summer'
	run -0 ballast top --recording rec --at 2026-10-25T02:30+01:00
	assert_matches "$output" '02:30:00 CET.*Nothing was recorded for 59m00s.*winter'
	run -0 ballast top --recording rec
	assert_contains "$output" 'The clock was set forward by 1h29m during this frame'
	assert_lacks "$output" 'Nothing was recorded'
}

@test "keys step and jump through the night, with its events in place" {
	one_night
	open_terminal 80 24 "ballast top --recording rec --at '2026-03-01 03:00'"
	wait_for screen_shows 'RECORDED Sun 2026-03-01 03:00:00 CET.* first '
	press Left
	wait_for screen_shows 'This is the first frame'
	press Right
	wait_for screen_shows '03:01:00 CET.*03:00:10 +oom +out of memory \\x1b.* second '
	press Down
	wait_for screen_shows 'waited for .* I/O 25%'
	press ']'
	wait_for screen_shows '05:01:00 CET.*Nothing was recorded at .* 04:00:30 CET: there is a gap.* fourth '
	press Left
	wait_for screen_shows '03:02:00 CET.* third '
	press End e
	wait_for screen_shows '05:02:00 CET.*05:01:10 +start +starts.*e back'
	press e g '2026-03-01 03:00:40' Enter
	wait_for screen_shows '03:01:00 CET.* second '
	press g soon Enter
	wait_for screen_shows '"soon" is not a time'
	press Home
	wait_for screen_shows '03:00:00 CET.* first '
	press q
	wait_for screen_shows 'exit status 0'
}

@test "events filters a copy by time, user and type" {
	one_night
	assert_equal "$(messages --recording rec)" 'out ready starts'
	assert_equal "$(messages --recording rec --since '2026-03-01 05:00')" 'ready starts'
	assert_equal "$(messages --recording rec --since @$((THREE + 10)) --until @$((THREE + 7201)))" out
	assert_equal "$(messages --recording rec --user 2002)" starts
	assert_equal "$(messages --recording rec --type OOM,agent)" 'out ready'
	run -0 ballast events --recording rec --type omm
	assert_contains "$output" 'none of these events is of type "omm"; their types are oom, agent, start'
	run -0 ballast events --recording rec --since 2026-01-01
	assert_contains "$output" 'the recording begins at 2026-03-01 02:59:00'
	run -2 ballast events --recording rec --user no-such-user
	run -2 ballast events --recording rec --since today --until yesterday
}

# agent_has OP TIME:MESSAGE...
agent_has() {
	local pair

	for pair in "${@:2}"; do
		echo "{\"event\":$(event "${pair%:*}" "t${pair#*:}" null "${pair#*:}")}"
	done >"$1.lines"
	echo '{}' >"$1.json"
}

start_replay() {
	background replay-agent . >/dev/null
	REPLAY=$!
	wait_for ballast events
}

@test "an agent that knows no filter and no recording still gives the right events" {
	agent_has events 10:a 20:b 30:c
	echo 'the agent knows no request' >recorded_events.invalid
	start_replay
	assert_equal "$(messages --since @15 --until @30)" b
	assert_contains "$(<errors)" "only the agent's latest events were searched"
	assert_equal "$(messages --type tc)" c
}

@test "the agent's latest and the recording's events are merged, each once and in order" {
	# Only the agent has a, which the recording is too young for, and f. A power cut took c from
	# the agent, and the clock was set back before e.
	agent_has events 10:a 20:b 40:d 15:e 16:f
	agent_has recorded_events 20:b 30:c 40:d 15:e
	start_replay
	assert_equal "$(messages --since @0)" 'a b c d e f'
	assert_equal "$(messages)" 'a b d e f'
}

@test "--follow filters too, and after a restart repeats nothing and misses nothing" {
	agent_has events 20:b 30:c
	agent_has recorded_events 10:a 20:b
	start_replay
	background ballast events --follow --type ta,tb,te --json >followed 2>/dev/null
	wait_for grep -q '"b"' followed
	kill "$REPLAY"
	wait "$REPLAY" || true
	rm run/agent.sock
	agent_has events 20:b 30:c 5:d 6:e
	background replay-agent . >/dev/null
	wait_for grep -q '"e"' followed
	assert_equal "$(cut -d'"' -f6 followed | paste -sd ' ')" 'ta tb te'
}
