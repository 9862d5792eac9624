# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# Sums and backups through the real agent. tests/host/usage.bats has the keys, periods and formats.
# guest: systemd kernels=5.10,6.1,6.12 matrix

load helpers
load figures
load logins

# used USER FIELD [OPTION]...
used() {
	ballast usage --json "${@:3}" | json ".[key=$1].$2"
}

# sum_of FIELD USER: over the records, in whole numbers.
sum_of() {
	ballast jobs --all --json | json ".[user=$2].$1" | awk '{ sum += $1 } END { printf "%.0f", sum }'
}

@test "a user's sum is their slice's CPU time, though a login has finished and running jobs inside it" {
	start_agent SampleInterval=200ms
	slice=$SLICES/user-$(id -u alice).slice
	log_in alice burn 500ms
	session alice ballast run --name over -- workload burn 1s
	background session alice ballast run --name going --cpus 2 -- workload burn 1s ready "$WORK/burnt" sleep forever
	wait_for test -s "$WORK/burnt"
	log_in bob burn 300ms

	assert_equal "$(used alice jobs) $(used alice logins) $(used alice unsplit_login_cpu_ns)" '2 1 0'
	assert_near "$(used alice cpu_ns)" "$(kernel_cpu_ns "$slice")" 1
	assert_near "$(used bob cpu_ns)" "$(kernel_cpu_ns "$SLICES/user-$(id -u bob).slice")" 1
	assert_near "$(job_field alice cpu_ns)" "$(kernel_cpu_ns "$slice")" 1
	assert_between "$(sum_of cpu_ns alice)" "$(kernel_cpu_ns "$slice") + 1900000000" '1 << 62'
	assert_between "$(used alice idle_cpu_ns)" 900000000 "$(used alice requested_cpu_ns) - 900000000"

	# Energy grows meanwhile, so the node's is read before and after.
	before=$(ballast power --json | json jobs_joules)
	joules=$(used node1 energy_joules --by node)
	after=$(ballast power --json | json jobs_joules)
	assert_between "${joules%.*}" "${before%.*} * 9 / 10" "${after%.*} * 11 / 10 + 1"

	# The count goes on through a crash, and into history.
	end_agent KILL 137
	start_agent SampleInterval=200ms
	ballast cancel going
	wait_for job_has going state cancelled
	total=$(kernel_cpu_ns "$slice")
	assert_near "$(used alice cpu_ns)" "$total" 2
	kill "$(<"$WORK/alice.pid")"
	wait_for job_has alice state completed
	assert_near "$(used alice cpu_ns)" "$total" 2
	assert_near "$(used alice cpu_ns --database /var/lib/ballast/history.db)" "$total" 2
}

@test "a backup has the finished and the running jobs, and each user sums only what they may see" {
	start_agent PrivateData=yes
	as_user alice ballast run --name hers -- workload burn 100ms
	start_job -u bob his -- burn 100ms
	output_matches '^Copied +[0-9]+ finished jobs and [1-9] running' ballast history --backup "$WORK/copy.db"
	assert_equal "$(used hers jobs --by name --database "$WORK/copy.db") $(used his jobs --by name --database "$WORK/copy.db")" '1 1'
	assert_equal "$(used node1 jobs --by node --database "$WORK/copy.db" /var/lib/ballast/history.db)" 2

	for user in alice bob; do
		assert_equal "$(as_user "$user" ballast usage --json | json '.[].key')" "$user"
	done
	output_is '[]' as_user alice ballast usage --user bob --json
	output_matches 'These are your own jobs' as_user alice ballast usage
	run -1 as_user alice ballast history --backup "$WORK/hers.db"
	assert_contains "$output" 'only root may copy'
	stop_agent
	output_matches 'and 0 running' ballast history --backup "$WORK/copy.db"
}
