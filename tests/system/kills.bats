# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# kill -9 of the agent under a churn. kills_everything.bats adds the features that are off here.
# guest: plain kernels=6.12
# guest: plain matrix

load helpers
load churn
load kills

play_round() {
	start_churn operator low urgent
	kill_five_times
	settle
	stop_and_check
	start_next_agent
}

@test "kill -9 at any moment loses no job and no record, and leaves nothing frozen or slowed" {
	local jobs

	start_agent "${CHURN_SETTINGS[@]}"
	start_witness
	play_rounds play_round
	jobs=$(check_records) || fail "$jobs"
	job_has witness incomplete false
	report "$jobs, and one was suspended $(job_field witness suspensions) times"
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
