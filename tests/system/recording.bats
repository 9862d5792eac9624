# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# What the kernel gives the node's recording.
# guest: plain matrix

load helpers
load recording

# all_frames: walks back from the latest, and leaves their processes in $WORK/rows as
# "comm uid ended cpu_seconds".
all_frames() {
	local at=now start

	: >"$WORK/rows"
	while :; do
		ballast top --at "$at" --json >"$WORK/frame"
		awk -F'[:,] *' '/"processes": / { inside = 1 } /^  \]/ { inside = 0 } !inside { next }
			/"comm"/ { comm = $2 } /"uid"/ { uid = $2 } /"ended"/ { ended = $2 }
			/"cpu_seconds"/ { gsub(/"/, "", comm); print comm, uid, ended, $2 }' "$WORK/frame" >>"$WORK/rows"
		start=$(json .previous_end_time <"$WORK/frame")
		[[ $start != null ]] || return 0
		at=@$start
	done
}

# sum COMM COLUMN SCALE
sum() {
	awk -v comm="$1" -v column="$2" -v scale="$3" '$1 == comm && $2 == 2001 { sum += $column }
		END { printf "%d\n", sum * scale }' "$WORK/rows"
}

@test "5,000 short processes in one frame are summed, and each CPU second counts once" {
	start_agent RecordingInterval=1h
	wait_for has_begun_recording
	start_job -u alice idle -- name sleeper hold 40M
	background as_user alice ballast run --name build -- workload name compiler storm 5000 \
		ready "$WORK/stormed" await "$WORK/go" threads 2 burn 4s ready "$WORK/burnt" await "$WORK/end"
	wait_for -t 100 test -s "$WORK/stormed"
	reload_agent RecordingInterval=2s
	await_frame
	touch "$WORK/go"
	wait_for test -s "$WORK/burnt"
	used_us=$(awk '$1 == "usage_usec" { print $2 }' "$(job_field build cgroup)/cpu.stat")
	touch "$WORK/end"
	wait_for job_has build state completed
	await_frame

	all_frames
	assert_equal "$(grep -c '^compiler 2001 5000 ' "$WORK/rows")" 1
	assert_equal "$(sum compiler 3 1)" 5001
	assert_between "$(sum compiler 4 1000000)" $((used_us * 98 / 100)) $((used_us * 102 / 100))
	assert_between "$(latest '.processes[comm=sleeper].rss_bytes')" $((40 << 20)) $((44 << 20))
	assert_equal "$(latest '.processes[comm=sleeper].job' .processes_partial)" "$(job_field idle id)"$'\nfalse'
	assert_matches "$(latest .status.pressure.cpu '.status.cpus[0].khz' .status.power.watts)" '^[0-9.]+\s[0-9]+\s[0-9.]+$'
}
