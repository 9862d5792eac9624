# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# kill -9 of the agent under a churn. `make test` does a few kills, and `make kills` 200.
# guest: plain kernels=6.12
# guest: plain matrix

load helpers
load churn

KILLS=${BALLAST_TEST_KILLS:-5}
KILLS_IN_A_ROUND=5
export TEST_SECONDS=$((120 + KILLS * 15))

# A kill by the clock nearly always finds the agent asleep. So strace kills it as it enters a call
# that changes something, each given here with the most that may pass first.
CALLS=(write:60 write:20 rename:12 rename:4 mkdir:12 rmdir:3 sendto:12 pidfd_send_signal:4)
CALLS_AT_START=(bpf:150 rename:12 write:12)

# kill_agent_at CALL:MOST...
kill_agent_at() {
	local call count tracer status=0

	pick "$@"
	call=${PICKED%:*} count=$((RANDOM % ${PICKED#*:} + 1))
	background strace -qq -o /dev/null -p "$AGENT_PID" -e trace="$call" \
		-e inject="$call:signal=KILL:when=$count"
	tracer=$!
	# The call may come between the last look and our own kill. The status is checked either way.
	if wait_for -t 4 is_gone "$AGENT_PID" 2>/dev/null || ! kill -KILL "$AGENT_PID" 2>/dev/null; then
		((++KILLED_IN_A_CALL))
	fi
	rm -f "$WORK/up"
	wait "$tracer" || true
	wait "$AGENT_PID" 2>/dev/null || status=$?
	AGENT_PID=''
	echo "--- killed at $call $count" >>"$AGENT_LOG"
	assert_equal "$status" 137
}

spawn_agent() {
	ballastd --config "$AGENT_CONFIG" &>>"$AGENT_LOG" 3>&- 4>&- &
	AGENT_PID=$!
}

play_round() {
	local left

	start_churn operator low urgent
	for ((left = KILLS_IN_A_ROUND; left > 0; left--)); do
		kill_agent_at "${CALLS[@]}"
		if ((left > 1 && RANDOM % 8 == 0)); then
			spawn_agent
			kill_agent_at "${CALLS_AT_START[@]}"
			((left--))
		fi
		# After the last, nothing more happens that could mend what the kill has left.
		((left > 1)) || : >"$WORK/enough"
		start_agent
		: >"$WORK/up"
	done
	settle
	stop_agent
	frequencies_are_as_at_boot
	witness_is_free max
	assert_equal "$(ballast restore)" 'Nothing needed putting back.'
	: >"$AGENT_LOG"
	start_agent
}

@test "kill -9 at any moment loses no job and no record, and leaves nothing frozen or slowed" {
	local rounds jobs

	RANDOM=$SEED KILLED_IN_A_CALL=0
	start_agent_and_witness
	for ((rounds = 0; rounds * KILLS_IN_A_ROUND < KILLS; rounds++)); do
		play_round
		((rounds % 4 != 3)) || report "$(((rounds + 1) * KILLS_IN_A_ROUND)) kills so far"
	done
	jobs=$(check_records) || fail "$jobs"
	job_has witness incomplete false
	report "seed $SEED: $((rounds * KILLS_IN_A_ROUND)) kills, $KILLED_IN_A_CALL of them at the chosen" \
		"call; $jobs, and one was suspended $(job_field witness suspensions) times"
	((KILLED_IN_A_CALL > 0))
	end_witness
}

@test "a quota that the agent had set, but not yet saved, is lifted by the next" {
	local cgroup

	start_agent
	start_job slowed --cpus 0.5 -- hold 1M
	cgroup=$(job_field slowed cgroup)
	kill_agent
	sed -i 's/"cpus":0.5/"cpus":0/' "/var/lib/ballast/jobs/${cgroup##*/}.json"
	start_agent
	wait_for kernel_has "$cgroup" cpu.max 'max 100000'
}
