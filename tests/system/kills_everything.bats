# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# kill -9 of the agent under a churn with everything on. The matrix does five kills, and `make kills` 200.
# guest: plain kernels=6.12 matrix
# guest: systemd kernels=6.1 matrix
# guest: cgroup=v1 kernels=6.1 matrix

load helpers
load everything
load kills

export TEST_SECONDS=$((200 + KILLS * 30))

# Workers write the submissions. On cgroup v2, the rules for GPUs are in a BPF map.
CALLS=(fsync:6:threads fsync:2:threads unlink:4 bpf:100 "${CALLS[@]}")
# shellcheck disable=SC2034 # kills.bash uses it
CALL_SECONDS=8

teardown() {
	clean_up_everything
}

# The next agent records what a killed one had only in its own log.
every_event_is_recorded() {
	read_recorded_events "@$1"
	awk -v since="$1" 'match($0, /"time":[0-9]+/) && substr($0, RSTART + 7, RLENGTH - 7) > since' \
		"$STATE/events.jsonl" | sort >"$WORK/logged"
	[[ -s $WORK/logged ]]
	output_is '' comm -23 "$WORK/logged" "$WORK/events"
}

play_round() {
	local began=$EPOCHSECONDS

	# A leak, an urgent job or a low cap holds the queue up, so some rounds go without them.
	case $((${ROUND:-0} % 3)) in
	0) start_churn "${FREE_LANES[@]}" operator urgent leak ;;
	1) start_churn "${FREE_LANES[@]}" ;;
	2) start_churn "${FREE_LANES[@]}" operator urgent ;;
	esac
	kill_five_times
	settle_everything
	frames_are_kept
	stop_and_check
	everything_is_free
	has_no_gpu_isolation
	every_event_is_recorded "$began"
	start_next_agent
}

@test "with everything on, kill -9 loses nothing, and leaves nothing frozen, slowed or open" {
	local jobs submitted

	! has_systemd || keep_unit_from_restarting
	start_everything
	start_witnesses
	play_rounds play_round
	jobs=$(check_records) || fail "$jobs"
	submitted=$(check_ledger) || fail "$submitted"
	report "$jobs in the foreground; $submitted"
	report_what_was_done $((KILLS >= 50))
	job_has witness incomplete false
	job_has gpu-witness gpu_damaged false
	return_memory
	end_witness
}
