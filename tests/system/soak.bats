# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# One agent under a long churn. Only `make soak` runs it.
# guest: plain kernels=none

load helpers
load churn
load figures

MINUTES=${BALLAST_TEST_MINUTES:-30}
ROUNDS=10
export TEST_SECONDS=$((300 + MINUTES * 60))

# The agent's memory grows until its lists of finished jobs and of events are full.
JOBS_TO_WARM_UP=1000

map_entries() {
	local printed

	capture bpftool map dump pinned "/sys/fs/bpf/ballast/$1" && grep -c '"key":' <<<"$printed"
}

descriptors() {
	local open=("/proc/$1"/fd/*)

	[[ -d /proc/$1/fd ]] && echo ${#open[@]}
}

# What must come back to the same number whenever the churn rests.
counts() {
	local helper=$1 text

	text="descriptors $(descriptors "$AGENT_PID") and $(descriptors "$helper"),"
	text+=" threads $(stat_field "/proc/$AGENT_PID/status" Threads:),"
	text+=" groups $(map_entries jobs), cgroups $(map_entries cgroups), leaders $(map_entries leaders)"
	assert_matches "$text" '^([a-z]+ [0-9]+,? ?){6}$' && echo "$text"
}

counts_are() {
	assert_equal "$(counts "$2")" "$1"
}

# The kernel's own threads come and go, so the map is held against the tasks that there are.
no_task_is_stale() {
	local tracked alive

	tracked=$(ballast status --json | json .health.tasks_tracked)
	alive=(/proc/[1-9]*/task/*)
	assert_between "$tracked" "${#alive[@]} - 4" "${#alive[@]} + 4"
}

@test "memory, descriptors and map entries stay flat" {
	local start=$SECONDS round helper first kib helper_kib jobs warm_kib warm_helper_kib

	start_agent_and_witness
	for ((round = 1; round <= ROUNDS; round++)); do
		start_churn operator low urgent quick quick reader
		pause $((start + round * MINUTES * 60 / ROUNDS - SECONDS))
		settle
		: >"$AGENT_LOG"
		# First, since SQLite keeps a reader's descriptor for the next.
		jobs=$(ballast history --limit 1 --json | json '.[].id')
		helper=$(pgrep -P "$AGENT_PID" -x ballast-history)
		wait_for no_task_is_stale
		wait_for counts_are "${first:=$(counts "$helper")}" "$helper"
		kib=$(stat_field "/proc/$AGENT_PID/status" VmRSS:)
		helper_kib=$(stat_field "/proc/$helper/status" VmRSS:)
		report "$((SECONDS - start)) s, $jobs jobs: $kib and $helper_kib KiB, $first"
		if ((round == ROUNDS / 2)); then
			((jobs > JOBS_TO_WARM_UP)) || fail "half way, only $jobs jobs have run; give it more minutes"
			warm_kib=$kib warm_helper_kib=$helper_kib
		fi
	done
	assert_between "$kib" 1 "$warm_kib * 103 / 100"
	assert_between "$helper_kib" 1 "$warm_helper_kib * 110 / 100"
	jobs=$(check_records) || fail "$jobs"
	end_witness
}
