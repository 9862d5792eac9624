# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# Memory that finished jobs leave behind, and which limit the kernel killed for.
# guest: plain kernels=6.1
# guest: plain matrix
# guest: cgroup=v1 kernels=5.10,6.1 matrix
# guest: systemd kernels=6.12,backports matrix
# shellcheck disable=SC2016 # single quotes hold programs for perl and awk

load helpers

teardown() {
	rm -f /dev/shm/*
	ipcrm --all=shm
	echo 0 >/proc/sys/vm/nr_hugepages
	clean_up
}

# left_mib JOB: what the status says that it has left, to the nearest MiB.
left_mib() {
	local bytes

	bytes=$(ballast status --json | json ".leftovers[name=$1].tmpfs_bytes") || return
	echo $(((bytes + (1 << 19)) >> 20))
}

@test "what a job leaves in tmpfs is named with the job, until it is deleted" {
	start_agent SystemReserve=0
	mkdir "$WORK/scratch"
	mount -t tmpfs -o mode=1777 scratch "$WORK/scratch"
	run -0 as_user alice ballast run --name litter -- \
		sh -c "fallocate -l 300M /dev/shm/a && fallocate -l 200M $WORK/scratch/b"
	assert_matches "$output" 'job 1 \(litter\) left (499|500|501)(\.[0-9])?M in tmpfs'
	run -0 ballast run --name tidy -- workload share 30M
	assert_equal "${#lines[@]}" 0

	run -0 ballast status
	# Under systemd it may still count as the use of alice's slice.
	has_systemd || assert_matches "$output" 'Outside +[0-9.]+M in use by no job: 5[0-9.]+M in tmpfs'
	assert_matches "$output" 'Left +(about )?[0-9.]+M in tmpfs or shared memory by job 1 \(litter\) of alice'
	assert_lacks "$output" 'such as'
	rm /dev/shm/a
	assert_between "$(left_mib litter)" 199 201

	# System V memory, of a job that ends while no agent runs.
	ipcmk --shmem 40M
	background ballast run --name segment -- perl -e 'shmwrite($ARGV[0], "x", 0, 40 << 20) or die;
		open(READY, ">", $ARGV[1]); select(undef, undef, undef, 0.05) while -e $ARGV[1]' \
		"$(awk 'NR == 2 { print $2 }' /proc/sysvipc/shm)" "$WORK/written"
	wait_for test -e "$WORK/written"
	kill_agent
	rm "$WORK/written"
	start_agent
	wait_for job_has segment state completed
	assert_between "$(left_mib segment)" 39 41
	assert_between "$(left_mib litter)" 199 201

	rm "$WORK/scratch/b"
	ipcrm --all=shm
	wait_for output_lacks Left ballast status
}

@test "the advice after a kill fits the limit that was reached" {
	swapoff /dev/vda
	start_agent RealMemory=200 SystemReserve=0
	run -137 ballast run --name own --mem 120M -- workload hold 130M
	assert_contains "$output" 'such as --mem 200M, the most'
	output_matches 'Next time +--mem 200M' ballast report own

	if ! has_systemd; then
		start_job crowded --mem 150M -- hold 120M
		ballast run -- workload hold 90M || (($? == 137)) # the kernel may kill both
		wait_for job_has crowded oom_cause all_jobs
	fi

	# File cache has taken this one to its own ceiling before the node runs out.
	reload_agent
	wait_for agent_logged 'settings are reloaded'
	background ballast run --name victim --mem 200M -- sh -c "head -c 220M /dev/vda >/dev/null &
		exec 3</dev/vda; wait; exec choom -n 1000 workload ready $WORK/ready await $WORK/go hold 190M" 2>"$WORK/notice"
	wait_for test -s "$WORK/ready"
	assert_between "$(job_field victim memory_peak_bytes)" '195 << 20' '200 << 20'
	victim_client=$!
	# The kernel may take more victims before the first one's memory is free: these, not bats.
	background choom -n 900 workload fork 3 hold 10M ready "$WORK/spares" sleep forever
	wait_for test -s "$WORK/spares"
	echo 1 >/proc/sys/vm/drop_caches
	# Leaves 120M. MemAvailable omits the free pages on each CPU's list, which can be more than that.
	awk '$1 == "MemAvailable:" { kib += $2 } $1 == "count:" { kib += $2 * 4 }
		END { print int(kib / 2048) - 60 }' /proc/meminfo /proc/zoneinfo >/proc/sys/vm/nr_hugepages
	: >"$WORK/go"
	wait "$victim_client" || (($? == 137))
	echo 0 >/proc/sys/vm/nr_hugepages
	assert_equal "$(job_field victim state oom_cause | xargs)" 'oom node'
	assert_contains "$(<"$WORK/notice")" 'the node was full, so a larger --mem would not help'
	assert_equal "$(ballast report victim --json | json .suggested.mem_bytes)" null
}
