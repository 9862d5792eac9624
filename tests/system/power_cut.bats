# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# One boot of tests/platforms/power_cuts.bats, which gives it its disk and cuts its power. The ledger
# is in $OUT, where a write has reached the host by the time that it returns.
# guest: plain kernels=none

load helpers
load everything

LEDGER=$OUT/ledger
export TEST_SECONDS=280

teardown() {
	[[ ${BATS_TEST_COMPLETED:-} ]] || { : >"$OUT/failed" && show_agent_log; }
}

# mount_state OPTION CENTISECONDS: the kernel writes unsynced data back after that time.
mount_state() {
	modprobe -d "$BALLAST_TEST_MODULES" -a crc32c ext4
	mkdir "$STATE"
	mount -t ext4 -o "$1" /dev/vdb "$STATE"
	echo "$2" | tee /proc/sys/vm/dirty_{expire,writeback}_centisecs >/dev/null
}

lane_history() {
	pause 0.3
	ballast history --csv --limit 12 |
		awk -F, 'NR > 1 { id = $1; NF = 18; gsub(/ /, ","); print "recorded", id, $0 }' >"$WORK/latest"
	[[ ! -s $WORK/latest ]] || note "$(<"$WORK/latest")"
}

lane_cap() {
	pause 1.5
	pick 130 400 900 2000
	note "capping $PICKED"
	expect_status 0 ballast power cap "$PICKED"
	note "capped $PICKED"
}

# It is the last that was acknowledged, or the one that was being set.
cap_is_kept() {
	local caps

	caps=$(awk 'BEGIN { caps = "null" } $1 == "capped" { caps = $2 } $1 == "capping" { caps = caps "|" $2 }
		END { print caps }' "$LEDGER")
	assert_matches "$(ballast status --json | json .power.cap_watts)" "^($caps)(\.0)?$"
	note capping null
	ballast power cap off >/dev/null
	note capped null
}

every_file_opens() {
	local files

	output_is '' find "$STATE" -name '*.damaged*'
	assert_equal "$(ballast status --json | json .warnings)" '[]'
	output_lacks damaged cat "$AGENT_LOG"
	mapfile -t files < <(find "$STATE" -name '*.json' -o -name '*.kept' -o -name '*.payload' -o -name '*.jsonl')
	output_is '' find "${files[@]}" -empty
	cat "${files[@]}" | json . >/dev/null
	[[ ! -e "$STATE/journal" ]] || assert_matches "$(head -n 1 "$STATE/journal")" '^ballast-journal 1 '
	output_is ok sqlite3 -readonly "$STATE/history.db" 'PRAGMA integrity_check'
}

usage_agrees_with_history() {
	assert_equal "$(ballast usage --csv --by node | awk -F, 'NR > 1 { jobs = $2; ns = $4 }
			END { printf "%d jobs, %.0f ms", jobs, ns / 1e6 }')" \
		"$(awk -F, 'NR > 1 && $11 { jobs++; ns += $18 } END { printf "%d jobs, %.0f ms", jobs, ns / 1e6 }' "$WORK/history")"
}

# check_recovery SINCE: how far back the events are read.
check_recovery() {
	local summary

	cap_is_kept
	wait_for -t 60 output_is '[]' ballast jobs --json
	summary=$(check_ledger) || fail "$summary"
	usage_agrees_with_history
	every_file_opens
	frames_are_kept
	((ROUND == 0)) || read_recorded_events "$1"
	report "after $ROUND cuts: $summary"
}

@test "the last cut lost nothing, and the node works until the next" {
	local cut option centiseconds

	[[ ! -e $OUT/failed ]]
	[[ ! -e $LEDGER ]] || note boot
	ROUND=$(grep -cs '^boot$' "$LEDGER") || ROUND=0
	read -r cut option centiseconds < <(sed -n "$((ROUND + 1))p" "$OUT/plan")
	mount_state "$option" "$centiseconds"
	[[ $cut != recovery ]] || : >"$OUT/armed"
	start_everything
	if [[ $cut == none ]]; then
		check_recovery 7d
		return
	fi
	check_recovery 5m

	: >"$WORK/started"
	chmod 666 "$WORK/started"
	start_churn low single array cancel gpu container recording history cap
	: >"$OUT/armed"
	while nothing_was_unexpected && is_alive "$AGENT_PID"; do
		pause 0.5
	done
	false
}
