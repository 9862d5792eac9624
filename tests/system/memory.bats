# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# The kernel holds jobs to the ceilings of docs/reference/memory.md.
# guest: plain
# guest: cgroup=v1 kernels=6.1
# guest: cgroup=v1 kernels=5.10 matrix
# guest: cgroup=hybrid kernels=6.1 matrix
# guest: systemd kernels=6.12 matrix
# shellcheck disable=SC2016 # single quotes hold commands for another shell

load helpers

ceilings_are() {
	assert_equal "$(kernel_values "$(job_field "$1" cgroup)" memory.max memory.high memory.swap.max)" "$2"
}

count_events() {
	ballast events --json | grep -c "\"type\":\"$1\""
}

@test "ceilings are in place before the first instruction, and follow the settings" {
	local all_jobs=$((1000 << 20))

	! has_systemd || all_jobs=max # there, admission holds them to it
	start_agent 'RealMemory=1200 SystemReserve=200 AllowedRAMSpace=150 AllowedSwapSpace=50' \
		MemorySwappiness=7
	output=$(ballast run --mem 100M -- bash -c 'step=$(own_cgroup)
		kernel_values "${step%/*}" memory.max memory.high memory.swap.max
		kernel_values "$step" memory.max; kernel_values "${step%/*/*}" memory.max' | xargs)
	assert_equal "$output" "$((150 << 20)) $((100 << 20)) $((50 << 20)) $((150 << 20)) $all_jobs"

	start_job tiny --mem 1M -- hold 1M
	! is_v1 || file_is "$(job_field tiny cgroup)/memory.swappiness" 7
	reload_agent RealMemory=1000 ConstrainSwapSpace=no MinRAMSpace=40
	wait_for ceilings_are tiny "$((40 << 20)) $((40 << 20)) max"
	job_has tiny limits.swap_max null
	assert_contains "$(ballast status)" 'jobs can escape into swap'

	reload_agent RealMemory=1000 MinRAMSpce=50
	wait_for agent_logged 'ballast.conf:2'
	agent_logged MinRAMSpace
	ceilings_are tiny "$((40 << 20)) $((40 << 20)) max"
}

@test "a job that outgrows its limit is killed, with one helpful message" {
	start_agent
	run -137 as_user alice ballast run --name greedy --mem 64M -- workload name hog hold 128M
	assert_equal "${#lines[@]}" 1
	assert_matches "$output" 'job 1 \(greedy\).* on node1.* process [0-9]+ \(hog\); limit 64M, peak 64M.*--mem 128M'
	assert_equal "$(job_field greedy state exit_code | xargs)" 'oom 137'

	run -0 ballast run --name survivor --mem 64M -- sh -c 'workload hold 128M; true'
	assert_equal "$(job_field survivor state oom_kills | xargs)" 'completed 1'

	start_job roomy --mem 200M -- hold 1M
	run -137 ballast run --job roomy --mem 40M -- workload hold 80M
	assert_contains "$output" 'limit 40M'
	assert_equal "$(job_field roomy state 'steps[1].state' | xargs)" 'running oom'
}

@test "a job swaps up to its swap ceiling and no further" {
	start_agent AllowedSwapSpace=100
	start_job swapper --mem 48M -- hold 70M
	cgroup=$(job_field swapper cgroup)
	assert_between "$(kernel_values "$cgroup" memory.swap.current)" '20 << 20' '48 << 20'
	assert_between "$(kernel_values "$cgroup" memory.current)" 1 '48 << 20'
	run -137 ballast run --mem 48M -- workload hold 120M

	# With room in swap, a lower ceiling is reached by reclaim.
	start_job shrinker --mem 100M -- hold 60M
	ballast update shrinker --mem 45M
	wait_for ceilings_are shrinker "$((45 << 20)) $((45 << 20)) $((45 << 20))"
	is_alive "$(<"$WORK/shrinker.pid")"
}

@test "a ceiling lowered below use is pending, and kills only when forced" {
	start_agent
	start_job big --mem 300M -- hold 50M hold 100M 'then' await "$WORK/go" free 1
	run -0 ballast update big --mem 100M
	assert_contains "$output" pending
	job_has big limits_pending true
	ceilings_are big "$((300 << 20)) $((300 << 20)) 0"
	: >"$WORK/go"
	wait_for ceilings_are big "$((100 << 20)) $((100 << 20)) 0"
	wait_for job_has big limits_pending false
	is_alive "$(<"$WORK/big.pid")"

	ballast update big --mem 200M
	ceilings_are big "$((200 << 20)) $((200 << 20)) 0"
	ballast update big --mem 32M --force
	wait_for job_has big state oom
}

@test "a stall against memory.high ends by the deadline" {
	! is_v1 || skip "a soft limit does not throttle"
	start_agent AllowedRAMSpace=300 StallTimeout=1s SampleInterval=250ms
	run -0 timeout 30 ballast run --name crawler --mem 40M -- workload hold 80M
	assert_contains "$output" 'soft limit of 40M, which is lifted to the hard limit of 120M'
	job_has crawler limits.memory_high $((120 << 20))
}

@test "a limit that someone overwrites is repaired, with one event" {
	start_agent
	start_job guarded --mem 64M --cpus 1 -- hold 1M
	cgroup=$(job_field guarded cgroup)
	lift_limit "$cgroup" memory.swap.max
	wait_for -t 10 kernel_has "$cgroup" memory.swap.max 0
	lift_limit "$cgroup" cpu.max
	wait_for -t 10 kernel_has "$cgroup" cpu.max '100000 100000'
	assert_equal "$(count_events repair)" 2
	assert_matches "$(ballast events)" 'set memory.(swap.max .* to max; putting back 0|memsw.* to max; putting back 64M)'
}

@test "without the memory controller, that is said, and --mem is refused" {
	! is_v1 || skip "the agent does not start without it"
	# In a cgroup namespace whose root was given no controllers.
	mkdir -p /sys/fs/cgroup/outer/bare
	background sh -c 'echo $$ >/sys/fs/cgroup/outer/bare/cgroup.procs; exec unshare -Cm sh -c "
		umount -l /sys/fs/cgroup && mount -t cgroup2 none /sys/fs/cgroup &&
		exec workload ready $0 sleep forever"' "$WORK/bare"
	wait_for test -s "$WORK/bare"
	inside=(nsenter --cgroup --mount --target "$(<"$WORK/bare")")
	# shellcheck disable=SC2317 # start_agent calls it
	ballastd() { exec "${inside[@]}" ballastd "$@"; }
	start_agent
	agent_logged 'NOT ENFORCED'
	run -1 "${inside[@]}" ballast doctor
	assert_contains "$output" 'memory controller'
	run -125 "${inside[@]}" ballast run --mem 64M -- true
	assert_contains "$output" 'cannot be enforced'
}
