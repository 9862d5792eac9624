# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# One agent under a long churn with everything on. Only `make soak` runs it.
# guest: plain kernels=none

load helpers
load everything
load figures

MINUTES=${BALLAST_TEST_MINUTES:-30}
ROUNDS=$((MINUTES < 2 ? 2 : MINUTES < 10 ? MINUTES : 10))
export TEST_SECONDS=$((1200 + MINUTES * 60))

# The agent's memory grows until its lists of 200 finished jobs and 2,000 events are full.
EVENTS_TO_WARM_UP=2000
GROWTH_KIB=224 # the most for each program over the second half
PROGRAMS=(ballastd ballast-gpu ballast-history ballast-hook ballast-metrics ballast-recording)

teardown() {
	clean_up_everything
}

lane_scraper() {
	pause 2
	pick 'curl -sf http://127.0.0.1:9753/metrics' 'ballast usage' 'ballast gpus' 'ballast events --since 1m' \
		'ballast top --at now --json'
	# shellcheck disable=SC2086 # the command is words
	expect_status 0 as_user alice $PICKED
}

# The agent and its helpers. A helper that was started again would hide its leak.
find_programs() {
	local pid

	PIDS=([ballastd]=$AGENT_PID)
	for pid in $(pgrep -P "$AGENT_PID"); do
		PIDS[$(ps -o args= -p "$pid" | sed 's/ .*//; s|.*/||')]=$pid
	done
	assert_equal "$(printf '%s\n' "${!PIDS[@]}" | sort | xargs)" "$(printf '%s\n' "${PROGRAMS[@]}" | sort | xargs)"
}

# What must come back to the same number whenever the churn rests: each program's descriptors and
# threads, and how many BPF objects there are.
counts() {
	local program open kind

	for program in "${PROGRAMS[@]}"; do
		is_alive "${PIDS[$program]}" || fail "$program has ended" || return
		open=("/proc/${PIDS[$program]}"/fd/*)
		echo -n "$program ${#open[@]}/$(stat_field "/proc/${PIDS[$program]}/status" Threads:), "
	done
	for kind in map prog link; do
		echo -n "$(bpftool --json $kind show | json '.|length') ${kind}s "
	done
}

counts_are() {
	assert_equal "$(counts)" "$1"
}

# A line "NAME TYPE ENTRIES" for every map that entries are added to, pinned or not.
map_entries() {
	local id type name

	while read -r id type _ name _; do
		[[ $type == *hash* ]] || continue
		echo "$name $type $(bpftool map dump id "${id%:}" | grep -cE '"key":|^key:')"
	done < <(bpftool map show) | sort
}

# The agent's own count, which the status shows, must agree with the map's.
no_task_is_stale() {
	local tracked alive

	tracked=$(ballast status --json | json .health.tasks_tracked)
	alive=(/proc/[1-9]*/task/*)
	assert_between "$tracked" "${#alive[@]} - 4" "${#alive[@]} + 4"
}

# Entries that go with a task are counted against the tasks that there are, since the kernel's own
# threads come and go. An LRU map drops its oldest by itself. Any other map must not have grown.
maps_are_flat() {
	local name type entries before alive

	map_entries >"$WORK/maps"
	[[ -f $WORK/first-maps ]] || cp "$WORK/maps" "$WORK/first-maps"
	grep -q '^tasks hash' "$WORK/maps" || fail "no maps were found" || return
	alive=(/proc/[1-9]*/task/*)
	while read -r name type entries _ _ before; do
		case $name:$type in
		tasks:*) assert_between "$entries" "${#alive[@]} - 4" "${#alive[@]} + 4" ;;
		task_io:*) assert_between "$entries" 0 "${#alive[@]}" ;;
		ended_sums:*) assert_between "$entries" 0 32 ;; # what ended since the last frame
		*:lru_*) ;;
		*) assert_between "$entries" 0 "$before" ;;
		esac || fail "in the map $name" || return
	done < <(paste -d' ' "$WORK/maps" "$WORK/first-maps")
}

# Heap and stack, in memory or in swap. Pages of files come and go with each leak.
own_kib() {
	awk '$1 == "RssAnon:" || $1 == "VmSwap:" { kib += $2 } END { print kib }' "/proc/${PIDS[$1]}/status"
}

report_memory() {
	local program text=''

	for program in "${PROGRAMS[@]}"; do
		KIB[$program]=$(own_kib "$program")
		text+=", $program ${KIB[$program]}/$(stat_field "/proc/${PIDS[$program]}/status" VmRSS:)"
	done
	report "  own/resident KiB:${text#,}"
}

@test "memory, descriptors and map entries stay flat" {
	local round first program jobs submitted warm_events
	local -A PIDS KIB warm_kib

	start_everything MetricsListen=127.0.0.1:9753 Hook=/bin/true
	start_witnesses
	wait_for find_programs
	for ((round = 1; round <= ROUNDS; round++)); do
		start_churn "${FREE_LANES[@]}" operator urgent leak quick reader scraper
		pause $((MINUTES * 60 / ROUNDS))
		settle_everything
		: >"$AGENT_LOG"
		# First, since SQLite keeps a reader's descriptor for the next.
		jobs=$(ballast history --limit 1 --json | json '.[].id')
		pause 3 # idle workers end, and the last frame is written
		wait_for counts_are "${first:=$(counts)}"
		wait_for no_task_is_stale
		wait_for maps_are_flat
		report "$SECONDS s, $jobs jobs; descriptors/threads: $first"
		report "  entries: $(awk '$3 { print $1, $3 }' "$WORK/maps" | xargs)"
		report_memory
		((round == ROUNDS / 2)) || continue
		for program in "${PROGRAMS[@]}"; do
			warm_kib[$program]=${KIB[$program]}
		done
		read_recorded_events 7d
		warm_events=$(wc -l <"$WORK/events")
	done
	jobs=$(check_records) || fail "$jobs"
	submitted=$(check_ledger) || fail "$submitted"
	report "$jobs in the foreground; $submitted"
	report_what_was_done 1
	((warm_events > EVENTS_TO_WARM_UP)) || fail "half way, there were only $warm_events events; give it more minutes"
	for program in "${PROGRAMS[@]}"; do
		assert_between "${KIB[$program]}" 1 "${warm_kib[$program]} + $GROWTH_KIB" || fail "$program has grown"
	done
	return_memory
	end_witness
}
