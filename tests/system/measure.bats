# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# What the BPF programs measure. The agent all but never samples, so each peak is theirs alone.
# guest: plain

load helpers
load figures

setup_file() {
	start_agent SampleInterval=1m ConstrainRAMSpace=yes ConstrainSwapSpace=yes AllowedSwapSpace=100
}

# The swap disk is the one file whose pages nothing else has read.
READ_DISK='dd if=/dev/vda of=/dev/null bs=256K status=none'

@test "CPU time is within 1% of cpu.stat, for a real-time task that never switches too" {
	local cgroup before

	background ballast run --name fifo -- \
		taskset -c 1 chrt -f 1 workload ready "$WORK/fifo.pid" burn forever
	start_job plain -- fork 1 burn 1s meet 2
	cpu_matches plain 1

	wait_for test -s "$WORK/fifo.pid"
	cgroup=$(job_field fifo cgroup)
	wait_for has_used "$cgroup" 2000
	cpu_matches fifo 1

	# The pinned maps are nearly as current, and bpftool knows their fields.
	before=$(kernel_cpu_ns "$cgroup")
	assert_between "$(pinned_field ballast/jobs cpu_ns "$(job_field fifo id)" -1)" \
		"$before * 98 / 100" "$(kernel_cpu_ns "$cgroup") * 101 / 100"
	assert_equal "$(pinned_field ballast/tasks comm "$(<"$WORK/fifo.pid")")" workload
	assert_between "$(pinned_field ballast/cpus busy_ns 1)" "$before * 98 / 100" '1 << 62'
}

@test "each of 2,000 short processes is counted, and their CPU time within 3%" {
	# Forks that share a CPU preempt each other inside the hooks, on a kernel that lets them.
	start_job storm -- fork 7 storm 250 meet 8
	assert_equal "$(job_field storm processes tasks incomplete)" $'2008\n8\nfalse'
	assert_equal "$(ballast tasks storm --exited --json | json '.|length')" 2000
	assert_equal "$(ballast status --json | json .health.lost_events)" 0
	cpu_matches storm 3
}

@test "the peak shows 200M that four processes held for 100 ms, while reads fill the cache" {
	ballast run --name spike -- sh -c \
		"$READ_DISK count=200; $READ_DISK skip=200 count=400 &
		workload fork 3 hold 50M meet 4 sleep 100ms free all; wait"
	assert_near "$(job_field spike anon_peak_bytes)" '200 << 20' 10
	assert_between "$(job_field spike memory_peak_bytes)" '240 << 20' '400 << 20'
}

@test "pages that forks share count once, and so do those written to tmpfs" {
	ballast run --name forks -- workload hold 30M share 10M fork 3 meet 4
	assert_near "$(job_field forks anon_peak_bytes)" '40 << 20' 10

	ballast run --name tmpfs -- sh -c \
		'dd if=/dev/zero of=/dev/shm/file bs=64K count=640 status=none; rm /dev/shm/file'
	assert_near "$(job_field tmpfs anon_peak_bytes)" '40 << 20' 10
}

@test "shared memory that a task outside has freed is not added to the next spike" {
	background ballast run --name twice -- sh -c "$READ_DISK skip=1000 count=400
		dd if=/dev/zero of=/dev/shm/file bs=1M count=60 status=none
		exec workload ready $WORK/twice.pid await $WORK/go hold 70M sleep 20ms free all"
	wait_for test -s "$WORK/twice.pid"
	rm /dev/shm/file
	: >"$WORK/go"
	wait $!
	assert_near "$(job_field twice anon_peak_bytes)" '70 << 20' 10
}

@test "heap, shared memory and cache are shown apart, as memory.stat has them" {
	local stat figures

	background ballast run --name mixed -- sh -c "$READ_DISK skip=2000 count=400;
		exec workload hold 50M share 20M ready $WORK/mixed.pid sleep forever"
	wait_for test -s "$WORK/mixed.pid"
	mapfile -t figures < <(job_field mixed anon_bytes shmem_bytes cache_bytes memory_bytes cgroup)
	stat=${figures[4]}/memory.stat
	assert_near "${figures[0]}" '70 << 20' 3
	assert_near "${figures[1]}" '20 << 20' 3
	assert_near "${figures[2]}" "$(stat_field "$stat" file) - $(stat_field "$stat" shmem)" 3
	assert_between "${figures[2]}" '90 << 20' '130 << 20'
	assert_near "${figures[3]}" "$(<"${figures[4]}/memory.current")" 1
}

# The page tables are the measure: memory.stat leaves out what each CPU has not passed on.
heap_is_exact() {
	local kib blocks

	kib=$(stat_field "/proc/$(<"$WORK/$1.pid")/smaps_rollup" Anonymous:) || return
	blocks=$(stat -c %b "$WORK/$1.pid") || return # the job wrote it, in tmpfs
	assert_equal "$(job_field "$1" anon_bytes shmem_bytes)" \
		"$(((kib << 10) + blocks * 512))"$'\n'"$((blocks * 512))"
}

@test "a sleeping job's heap and shared memory are exact to the page" {
	local size

	for size in 1000K 1044K; do
		start_job "heap-$size" -- hold "$size"
		wait_for -t 10 heap_is_exact "heap-$size"
	done
}

@test "a large process's child is not given its peak, and an ended process keeps its figures" {
	local ended

	run -3 ballast run --name big -- workload hold 200M spawn true free all burn 100ms exit 3
	ended=$(ballast tasks big --exited --json)
	assert_equal "$(json '.[].comm' '.[].exit_code' <<<"$ended")" $'true\nworkload\n0\n3'
	assert_between "$(json '.[comm=true].rss_peak_bytes' <<<"$ended")" 0 '10 << 20'
	assert_near "$(json '.[comm=workload].rss_peak_bytes' <<<"$ended")" '200 << 20' 3
	assert_near "$(job_field big cpu_ns)" "$(json '.[].cpu_ns' <<<"$ended" | paste -sd+)" 10
}

@test "a process cloned into a job, or moved in with its threads, counts from then on" {
	local cgroup outsider

	start_job host -- threads 2
	cgroup=/sys/fs/cgroup$(cut -d: -f3 "/proc/$(<"$WORK/host.pid")/cgroup")
	workload clone-into "$cgroup" burn 300ms
	assert_equal "$(job_field host processes tasks)" $'2\n3'

	background workload burn 300ms threads 3 thread itself ready "$WORK/outside" \
		await "$WORK/go" burn 500ms ready "$WORK/burnt" sleep forever
	outsider=$!
	wait_for test -s "$WORK/outside"
	assert_equal "$(task_field "$outsider" job)" null
	# A tick during the move goes to the old job, and the emulator's ticks can be 15 ms late.
	kill -STOP "$outsider"
	wait_for is_stopped "$outsider"
	echo "$outsider" >"$cgroup/cgroup.procs"
	kill -CONT "$outsider"
	assert_equal "$(job_field host processes tasks)" $'3\n8'
	: >"$WORK/go"
	wait_for test -s "$WORK/burnt"
	cpu_matches host 1

	echo "$outsider" >/sys/fs/cgroup/cgroup.procs
	assert_equal "$(job_field host processes tasks)" $'3\n3'
}

@test "a thread that calls exec is still the same process" {
	start_job replaced -- threads 2 thread exec burn 500ms
	assert_equal "$(job_field replaced processes tasks)" $'1\n1'
	cpu_matches replaced 1
}

@test "swapped memory shows, and a kill for memory counts once however many threads die" {
	local cgroup

	start_job swapped -- hold 30M
	cgroup=$(job_field swapped cgroup)
	echo 10M >"$cgroup/memory.high"
	assert_between "$(<"$cgroup/memory.swap.current")" '15 << 20' '32 << 20'
	assert_near "$(job_field swapped swap_bytes)" "$(<"$cgroup/memory.swap.current")" 3
	assert_near "$(task_field "$(<"$WORK/swapped.pid")" swap_bytes)" \
		"$(stat_field "/proc/$(<"$WORK/swapped.pid")/status" VmSwap:) << 10" 5

	run -137 ballast run --name killed --mem 32M -- workload threads 3 hold 100M
	assert_equal "$(job_field killed state oom_kills)" $'oom\n1'
}

rss_is_exact() {
	local kib

	kib=$(stat_field "/proc/$1/status" VmRSS:) || return
	assert_equal "$(task_field "$1" rss_bytes)" "$((kib << 10))"
}

@test "tasks lists processes and threads as /proc does, and a name stays text" {
	local pid row

	start_job -u alice listed -- hold 20M threads 2 burn 100ms name $'a"\e[2J\xff'
	pid=$(<"$WORK/listed.pid")
	mapfile -t row < <(ballast tasks listed --json |
		json '.[].pid' '.[].uid' '.[].threads' '.[].comm' '.[].rss_bytes' '.[].anon_bytes' '.[].cpu_ns')
	assert_equal "${row[*]:0:4}" "$pid 2001 3 "$'a"\e[2J\xef\xbf\xbd'
	assert_near "${row[4]}" "$(stat_field "/proc/$pid/status" VmRSS:) << 10" 5
	wait_for -t 5 rss_is_exact "$pid"
	assert_near "${row[5]}" '20 << 20' 5
	assert_near "${row[6]}" "$(cut -d' ' -f1 /proc/"$pid"/task/*/schedstat | paste -sd+)" 2
	assert_equal "$(ballast tasks listed --threads --json | json '.[].tid')" \
		"$(cd "/proc/$pid/task" && printf '%s\n' * | sort -n)"

	run -0 ballast tasks
	assert_matches "$output" $'\n *'"$pid +alice +$(job_field listed id) +3 "
	assert_lacks "$output" $'\e'
	run -1 ballast tasks absent
	assert_contains "$output" 'there is no job "absent"'
}

is_busy() {
	assert_between "$(hundredths "$(task_field "$1" cpu_load)")" 60 101
}

is_idle() {
	assert_equal "$(hundredths "$(task_field "$1" cpu_load)")" 0
}

@test "load tells a busy CPU from an idle one, with niced time apart" {
	local pid shares

	background taskset -c 1 nice workload ready "$WORK/niced.pid" burn forever
	pid=$!
	wait_for test -s "$WORK/niced.pid"
	mapfile -t shares < <(ballast load --json --interval 1s |
		json '.cpus[0]' '.cpus[1]' '.cpus_nice[0]' '.cpus_nice[1]' .system)
	assert_between "$(hundredths "${shares[0]}")" 0 40
	assert_between "$(hundredths "${shares[1]}")" 99 100
	assert_between "$(hundredths "${shares[2]}")" 0 5
	assert_between "$(hundredths "${shares[3]}")" 70 100
	assert_between "$(hundredths "${shares[4]}")" 49 70
	wait_for is_busy "$pid"

	kill -STOP "$pid"
	run -7 ballast load -- taskset -c 0 workload spin 500ms exit 7
	assert_matches "$output" $'\n *0 +(0\\.[7-9].|1\\.00) +0\\.0.\n *1 +0\\.[0-3]'
	wait_for is_idle "$pid"
	run -127 ballast load -- no-such-program
}
