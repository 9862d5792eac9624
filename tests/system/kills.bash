# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# Killing the agent under a churn. Under systemd it runs in its packaged unit.

KILLS=${BALLAST_TEST_KILLS:-5}
KILLS_IN_A_ROUND=5
export TEST_SECONDS=$((120 + KILLS * 15))

# A kill by the clock nearly always finds the agent asleep. So strace kills it as it enters a call
# that changes something, each given here with the most that may pass first.
CALLS=(write:60 write:20 rename:12 rename:4 mkdir:12 rmdir:3 sendto:12 pidfd_send_signal:4)
CALL_SECONDS=4 # after which it is killed by the clock
CALLS_AT_START=(bpf:150 rename:12 write:12)

# The unit must not restart by itself, or the next agent would take over unobserved.
keep_unit_from_restarting() {
	install -D -m 644 /dev/stdin /run/systemd/system/ballastd.service.d/no-restart.conf <<<$'[Service]\nRestart=no'
}

unit_has() {
	assert_equal "$(systemctl show --property "$1" --value ballastd)" "$2"
}

find_unit_pid() {
	AGENT_PID=$(systemctl show --property MainPID --value ballastd) && ((AGENT_PID > 0))
}

# It does not wait until the agent is ready.
spawn_agent() {
	if has_systemd; then
		systemctl start --no-block ballastd
		wait_for find_unit_pid
	else
		ballastd --config "$AGENT_CONFIG" &>>"$AGENT_LOG" 3>&- 4>&- &
		AGENT_PID=$!
	fi
}

start_next_agent() {
	if has_systemd; then start_unit start; else start_agent; fi
}

agent_died_of_sigkill() {
	local pid=$AGENT_PID status=0

	AGENT_PID=''
	if has_systemd; then
		wait_for unit_has ActiveState failed && unit_has ExecMainStatus 9
	else
		wait "$pid" 2>/dev/null || status=$?
		assert_equal "$status" 137
	fi
}

# kill_agent_at CALL:MOST[:threads]...: with "threads", the calls of its workers count too.
kill_agent_at() {
	local call most threads count tracer

	pick "$@"
	IFS=: read -r call most threads <<<"$PICKED"
	count=$((RANDOM % most + 1))
	background strace -qq -o /dev/null -p "$AGENT_PID" ${threads:+-f -b execve} -e trace="$call" \
		-e inject="$call:signal=KILL:when=$count"
	tracer=$!
	# The call may come between the last look and our own kill. The status is checked either way.
	if wait_for -t "$CALL_SECONDS" is_gone "$AGENT_PID" 2>/dev/null || ! kill -KILL "$AGENT_PID" 2>/dev/null; then
		((++KILLED_IN_A_CALL))
	fi
	rm -f "$WORK/up"
	wait "$tracer" || true
	echo "--- killed at $call $count" >>"$AGENT_LOG"
	agent_died_of_sigkill
}

kill_five_times() {
	local left

	for ((left = KILLS_IN_A_ROUND; left > 0; left--)); do
		kill_agent_at "${CALLS[@]}"
		if ((left > 1 && RANDOM % 8 == 0)); then
			spawn_agent
			kill_agent_at "${CALLS_AT_START[@]}"
			((left--))
		fi
		# After the last, nothing more happens that could mend what the kill has left.
		((left > 1)) || : >"$WORK/enough"
		start_next_agent
		: >"$WORK/up"
	done
}

# A stop puts back all that the killed agents changed.
stop_and_check() {
	if has_systemd; then
		AGENT_PID=''
		systemctl stop ballastd
		unit_has Result success
	else
		stop_agent
	fi
	frequencies_are_as_at_boot
	witness_is_free max
	assert_equal "$(ballast restore)" 'Nothing needed putting back.'
}

# play_rounds FUNCTION: it makes five kills each time.
play_rounds() {
	local kills

	RANDOM=$SEED KILLED_IN_A_CALL=0
	for ((kills = 0; kills < KILLS; kills += KILLS_IN_A_ROUND)); do
		((kills == 0 || kills % 20)) || report "$kills kills so far, in $SECONDS s"
		: >"$AGENT_LOG"
		"$1"
	done
	report "seed $SEED: $kills kills, $KILLED_IN_A_CALL of them at the chosen call"
	((KILLED_IN_A_CALL > 0))
}
