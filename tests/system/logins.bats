# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# On a login node, each user's slice is a job, held to the limits of [users].
# guest: systemd kernels=backports
# guest: systemd matrix
# shellcheck disable=SC2016 # single quotes hold commands for another shell

load helpers
load logins

limits_are() {
	local slice=$SLICES/user-$1.slice quota=max

	[[ ! -f $slice/cpu.max ]] || read -r quota _ <"$slice/cpu.max"
	assert_equal "$(<"$slice/memory.max") $(<"$slice/memory.swap.max") $quota $(<"$slice/pids.max")" "$2"
}

@test "users get their limits through systemd, and get them back" {
	log_in alice hold 1M
	log_in bob hold 1M
	tasks=$(<"$SLICES/user-2001.slice/pids.max")
	start_agent '[users]' 'Enforce=yes Mem=200M Cpus=0.5 Tasks=50 TotalMem=1G' \
		'[group bob]' Mem=300M Cpus=UNLIMITED
	wait_for limits_are 2001 "$((200 << 20)) 0 50000 50"
	wait_for limits_are 2002 "$((300 << 20)) 0 max 50"
	wait_for file_is "$SLICES/memory.max" $((1 << 30))
	file_is "$SLICES/user-2002.slice/cpu.weight" 100
	assert_equal "$(job_field alice source uid limits.memory_max | xargs)" "user 2001 $((200 << 20))"

	systemctl daemon-reload
	limits_are 2001 "$((200 << 20)) 0 50000 50"
	output_lacks '"repair"' ballast events --json
	echo max >"$SLICES/user-2001.slice/memory.max"
	wait_for limits_are 2001 "$((200 << 20)) 0 50000 50"

	reload_agent '[users]' 'Enforce=yes Mem=200M Cpus=0.5 Tasks=50' '[user bob]' Exempt=yes
	wait_for limits_are 2002 "max max max $tasks"
	wait_for file_is "$SLICES/memory.max" max
	kill_agent
	start_agent
	stop_agent
	limits_are 2001 "$((200 << 20)) 0 max $tasks"
	ballast restore --user-ceilings
	limits_are 2001 "max max max $tasks"
}

@test "a limited user is told, and ballast run is no way around it" {
	start_agent '[users]' 'Enforce=yes Mem=100M'
	# Only the hogs may be killed, though a full slice can make the kernel look for a second victim.
	echo -1000 >/proc/self/oom_score_adj
	session alice terminal see 'limited to 100M of memory' \
		type 'choom -n 0 workload name hog hold 150M' see 'you have reached your limit of 100M' see '(hog)' \
		type 'ballast run --mem 500M -- choom -n 0 workload hold 150M; echo status=$?' \
		see 'within its own limit' see status=137
	wait_for job_has alice state completed
	lifted() { [[ $(systemctl show --value -p MemoryMax user-2001.slice) == infinity ]]; }
	wait_for lifted
	assert_equal "$(ballast users --json | json '.|length')" 0

	log_in alice hold 1M
	reload_agent '[users]' 'Enforce=yes Mem=100M RunOutside=yes'
	wait_for agent_logged 'settings are reloaded'
	wait_for file_is "$SLICES/user-2001.slice/memory.max" $((100 << 20))
	session alice ballast run --name outside --mem 500M -- workload hold 150M
	assert_contains "$(job_field outside cgroup)" /ballast.slice/
}

@test "a ceiling below what a user holds kills nothing, and --observe says whom it would hit" {
	log_in alice hold 120M
	log_in bob hold 1M
	start_agent --observe '[users]' 'Enforce=yes Mem=100M'
	wait_for agent_logged 'alice would be limited to 100M of memory, and has held 12'
	assert_contains "$(ballast users)" 'would be limited'
	job_has bob reason null
	stop_agent
	file_is "$SLICES/user-2002.slice/memory.max" max

	start_agent
	wait_for file_is "$SLICES/user-2002.slice/memory.max" $((100 << 20))
	wait_for job_has alice limits_pending true
	file_is "$SLICES/user-2001.slice/memory.max" max
	is_alive "$(<"$WORK/alice.pid")"
}

@test "a user above a new limit cannot grow, and the limit follows them down" {
	local slice=$SLICES/user-2001.slice held kills

	background session alice workload hold 100M ready "$WORK/big.pid" sleep forever
	background session alice workload hold 110M ready "$WORK/small.pid" await "$WORK/go" hold 300M sleep forever
	wait_for test -s "$WORK/big.pid" -a -s "$WORK/small.pid"
	kills=$(grep 'oom_kill ' "$slice/memory.events") # the slice's cgroup can outlast a test
	start_agent '[users]' 'Enforce=yes Mem=100M'
	wait_for output_matches '^[0-9]' job_field alice limits.memory_high
	held=$(<"$slice/memory.high")
	assert_between "$held" '210 << 20' '230 << 20'
	job_has alice limits.memory_max null
	assert_matches "$(ballast metrics)" "ballast_job_memory_high_bytes.[^}]*alice.. $held"
	output_lacks ballast_job_memory_limit_bytes ballast metrics

	touch "$WORK/go"
	has_stalled() { [[ $(<"$slice/memory.pressure") =~ total=([0-9]+) ]] && ((BASH_REMATCH[1] > 3000000)); }
	wait_for has_stalled
	assert_between "$(<"$slice/memory.current")" '210 << 20' "$held * 5 / 4"
	is_alive "$(<"$WORK/big.pid")"
	is_alive "$(<"$WORK/small.pid")"

	kill -KILL "$(<"$WORK/small.pid")"
	has_followed() { (($(<"$slice/memory.high") < 120 << 20)); }
	wait_for has_followed
	file_is "$slice/memory.max" max
	log_in alice hold 1M
	kill -KILL "$(<"$WORK/big.pid")"
	wait_for file_is "$slice/memory.max" $((100 << 20))
	wait_for file_is "$slice/memory.high" max
	output_is "$kills" grep 'oom_kill ' "$slice/memory.events"
}

@test "a kill that found no terminal is told at the next login, after a restart too" {
	start_agent '[users]' 'Enforce=yes Mem=50M'
	background session alice workload name solver await "$WORK/go" hold 80M
	wait_for file_is "$SLICES/user-2001.slice/memory.max" $((50 << 20))
	touch "$WORK/go"
	wait_for output_matches 'ballast_logins_oom_kills_total 1' ballast metrics
	restart_agent
	session alice terminal see 'while you had no terminal' see 'your limit of 50M' see '(solver)'
}

@test "a job's energy is not charged again to the user around it" {
	start_agent SampleInterval=200ms
	log_in alice hold 1M
	wait_for job_has alice state running
	background session alice ballast run --name inner -- workload ready "$WORK/ready" await "$WORK/go" burn 2s
	wait_for test -s "$WORK/ready"
	# Starting the job is the user's own work, and under emulation it can cost as much as the job.
	wait_for output_matches '^[0-9]' job_field alice energy_joules
	before=$(job_field alice energy_joules)
	touch "$WORK/go"
	wait $!
	inner=$(job_field inner energy_joules) outer=$(job_field alice energy_joules)
	assert_between "${inner%.*}" 10 1000
	assert_between "${outer%.*}" 0 "${before%.*} + ${inner%.*} / 2"
}
