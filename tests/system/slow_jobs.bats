# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# Each cause of a slow job, brought about, is the only one in its report. Jobs run in the foreground
# where they can, since a test that polls would crowd the guest's two CPUs.
# guest: plain matrix
# guest: plain cgroup=v1 kernels=6.1 matrix

load helpers
load io
load power
load preemption

JOBS=/sys/fs/cgroup/ballast
LAYOUT='Entity=any Type=Node IdleWatts=100 MaxWatts=300 DownWatts=0 PowerSaveWatts=0' # 100 W a CPU

# So that no job reads its programs over 9p, or competes with the start of history's helper.
start_quietly() {
	start_agent SampleInterval=500ms "$@"
	workload exit 0
	ballast history >/dev/null
}

# blames JOB [CAUSE LEAST_SECONDS]: that alone, or nothing. Leaves the report in $REPORT.
blames() {
	REPORT=$(ballast report --json "$1")
	json .held_back .slowed_by .slowed_by_unknown .elapsed_seconds <<<"$REPORT"
	assert_equal "$(json '.slowed_by|length' .slowed_by_unknown <<<"$REPORT")" "$(($# > 1))"$'\nnull' || return
	(($# > 1)) || return 0
	assert_equal "$(json '.slowed_by[0].cause' <<<"$REPORT")" "$2" &&
		assert_between "$(whole '.slowed_by[0].seconds')" "$3" 600
}

# whole PATH: that number of the last report, without its fraction.
whole() {
	local number

	number=$(json "$1" <<<"$REPORT") && echo "${number%.*}"
}

says() {
	assert_contains "$(json '.slowed_by[0].text' '.slowed_by[0].advice' <<<"$REPORT")" "$1"
}

# blames_wait JOB CAUSE WORDS: on cgroup v1 the report can only say what it may have waited for.
blames_wait() {
	if is_v1; then
		REPORT=$(ballast report --json "$1")
		json .held_back .slowed_by_unknown <<<"$REPORT"
		assert_equal "$(json '.slowed_by|length' <<<"$REPORT")" 0 &&
			assert_contains "$(json .slowed_by_unknown <<<"$REPORT")" "may have waited $3"
	else
		blames "$1" "$2" 1
	fi
}

@test "nothing is blamed for a wait in the queue, for sleep, or for a job's own threads" {
	start_quietly
	background ballast run --name asleep --cpus 2 -- workload ready "$WORK/asleep" sleep 3s
	wait_for test -s "$WORK/asleep"
	ballast run --name waiter --cpus 1 -- workload spin 3s
	ballast run --name threads -- workload fork 5 spin 4s meet 6
	blames asleep
	blames waiter
	blames threads
	is_v1 || assert_between "$(whole .cpu_wait_seconds)" 2 60
	output_lacks 'Slowed by' ballast report threads
}

@test "its own quota is blamed, and so is one around it" {
	start_quietly
	ballast run --name short --cpus 0.4 -- workload fork 2 spin 4s meet 3
	blames short cpu_quota 2
	says 'ask for more with --cpus'
	assert_equal "$(whole .power_capped_seconds)" 0

	! is_v1 || return 0
	echo 50000 >$JOBS/cpu.max
	ballast run --name inside -- workload fork 1 spin 5s meet 2
	echo max >$JOBS/cpu.max
	blames inside shared_quota 2
}

@test "a cap's frequency is blamed, but not for an idle job, nor a frequency that was asked for" {
	start_quietly
	ballast run --name modest --cpus 1 --cpu-freq low -- workload spin 2s
	blames modest

	ballast power cap 76
	wait_for cpus_run_at 1200000 1200000
	background ballast run --name idle -- workload sleep 4s
	ballast run --name capped --cpus 1 -- workload spin 4s
	wait $!
	cpus_run_at 1200000 1200000
	blames capped power_cap 3
	says 'at 1.2GHz instead of 3GHz'
	assert_between "$(whole .power_capped_seconds)" 3 "$(whole .elapsed_seconds)"
	blames idle
}

@test "a cap's quota and its freeze are the cap's, through a crash of the agent" {
	local settings=(PowerMeter=model PowerLayout="$WORK/layout" PowerFloorCpus=0.2) cgroup

	mount -t tmpfs made-up "${POLICY%/*}"
	echo "$LAYOUT" >"$WORK/layout"
	start_quietly "${settings[@]}"
	start_burner held --cpus 1
	cgroup=$(job_field held cgroup)
	ballast power cap 150
	wait_for agent_logged 'is held to'
	pass_readings 1
	kill_agent
	pause 3
	start_agent SampleInterval=500ms "${settings[@]}" PowerFreeze=yes
	ballast power cap 105
	wait_for kernel_has "$cgroup" frozen 1
	pause 2
	ballast cancel held
	blames held power_cap 3
	assert_between "$(whole .held_back.power_quota_seconds)" 1 60
	assert_between "$(whole .held_back.power_freeze_seconds)" 1 60
}

@test "a suspension is blamed, with who did it" {
	start_quietly RealMemory=100M '[queue default]' MinRunTime=0 Grace=0
	start_job -u alice paused --cpus 2 --
	as_user alice ballast suspend paused
	is_frozen paused
	pause 1.2
	as_user alice ballast resume paused
	blames paused suspension 1
	says 'by its owner'
	assert_equal "$(json .held_back.administrator_seconds .held_back.preemption_seconds <<<"$REPORT")" $'0.0\n0.0'

	ballast suspend paused
	pause 1.2
	ballast resume paused
	ballast run --name urgent --cpus 2 --priority 5 -- workload sleep 1200ms
	wait_for is_running paused
	blames paused suspension 3
	says 'by an administrator'
	says 'by preemption'
	blames urgent
}

@test "swapping is blamed on memory, not on I/O" {
	start_quietly AllowedSwapSpace=400 StallTimeout=1h
	ballast run --name cramped --mem 32M -- workload hold 80M touch 4s
	blames_wait cramped memory 'for swap'
	is_v1 || says 'it filled its limit of 32M'
}

@test "a slow disk is blamed on I/O" {
	local limit=("$(</sys/block/vda/dev) rbps=$((4 * MIB))" "$JOBS/io.max") enter=:

	swapoff "$DISK"
	start_quietly
	dd if=/dev/null status=none
	if is_v1; then
		mkdir "$WORK/blkio"
		mount -t cgroup -o blkio none "$WORK/blkio"
		mkdir -p "$WORK/blkio/slow"
		limit=("${limit[0]/rbps=/}" "$WORK/blkio/slow/blkio.throttle.read_bps_device")
		enter="echo \$\$ >$WORK/blkio/slow/cgroup.procs"
	else
		echo +io >/sys/fs/cgroup/cgroup.subtree_control
	fi
	echo "${limit[0]}" >"${limit[1]}"
	ballast run --name reader -- sh -c "$enter; exec dd if=$DISK of=/dev/null bs=256K count=64 iflag=direct status=none"
	blames_wait reader io 'for I/O'
}

@test "a crowded node is blamed, but not for a job that sleeps on it" {
	local crowd=() count

	start_quietly
	start_job asleep --
	for ((count = 0; count < 5; count++)); do
		background workload spin 100s
		crowd+=($!)
	done
	ballast run --name crowded --cpus 1 -- workload spin 5s
	kill "${crowd[@]}"
	blames_wait crowded crowded_node 'for a CPU'
	blames asleep
}

@test "each point of a short job's power plot has its own watts, and they add up" {
	mount -t tmpfs made-up "${POLICY%/*}"
	echo "$LAYOUT" >"$WORK/layout"
	start_quietly PowerMeter=model PowerLayout="$WORK/layout" PowerInterval=1200ms
	pass_readings 2
	ballast run --name short -- workload spin 3200ms
	ballast report --json short >"$WORK/report"
	paste <(json '.series[].seconds' <"$WORK/report") <(json '.series[].cpu_load' <"$WORK/report") \
		<(json '.series[].watts' <"$WORK/report") | tee "$WORK/points"
	awk -v total="$(json .energy_joules <"$WORK/report")" '
		{ wrong += $3 < 80 * $2 || $3 > 120 * $2; joules += $3 * ($1 - before); before = $1 }
		END { exit wrong || NR < 3 || joules < 0.99 * total || joules > 1.01 * total }' "$WORK/points"
}
