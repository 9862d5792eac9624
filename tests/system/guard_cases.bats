# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# The guard: whom it blames, what it lets be, and what outlasts the agent.
# guest: systemd kernels=6.1 matrix
# guest: plain kernels=5.10 matrix

load helpers
load guard
load terminal

freeze_leak() {
	log_in alice "$(hog_command "$1" --rate 100M 600M)"
	leak=$(pid_of "$1")
	login=$(place_of "$(<"$WORK/alice.shell")")
	wait_for is_frozen "$leak"
}

@test "a frozen tree outlasts a crash and a restart, and a stop or ballast restore returns it" {
	start_agent '[guard]' "$GUARD ResumeAfter=1h"
	leave_memory 250
	freeze_leak leak
	kill_agent
	start_agent
	wait_for output_matches "leak \(pid $leak\) is frozen" ballast status
	restart_agent
	wait_for output_matches "leak \(pid $leak\) is frozen" ballast status
	is_frozen "$leak"
	stop_agent
	runs_in "$leak" "$login"
	has_no_guard_cgroups
	kill "$leak"

	start_agent
	rm "$WORK/alice.shell"
	freeze_leak second
	kill_agent
	output_matches "second \(pid $leak\): .*/ballast-guard-$leak -> " ballast restore
	runs_in "$leak" "$login"
	has_no_guard_cgroups
}

@test "the owner reads why on their terminal, where Ctrl-C still works" {
	start_agent '[guard]' "$GUARD ResumeAfter=1h"
	leave_memory 250
	login='setsid --ctty --wait setpriv --reuid alice --regid alice --clear-groups bash --norc -i'
	if has_systemd; then login="systemd-run --quiet --collect --scope --slice user-2001.slice $login"; fi
	open_terminal 250 30 "chown alice \$(tty); $login"
	press "$(hog_command leak --trap --rate 100M 600M); echo ended with \$?" Enter
	leak=$(pid_of leak)
	wait_for screen_shows "leak \(pid $leak\) is frozen: node1 is .* memory .*it goes to swap"
	wait_for is_frozen "$leak"
	press C-c
	wait_for screen_shows 'ended with 3'
	wait_for has_no_guard_cgroups
}

@test "of two jobs that grow, that of lower priority is frozen and swapped out, and finishes" {
	start_agent MemoryMargin=0 '[guard]' "$GUARD ResumeAfter=1h"
	declare -A priorities=([low]=-5 [high]=5) rates=([low]=10M [high]=12M)
	for job in low high; do
		background ballast run --name $job --priority "${priorities[$job]}" -- sh -c \
			"until [ -e $WORK/go ]; do sleep 0.1; done; exec $(hog_command $job --rate "${rates[$job]}" 140M)"
		wait_for job_has $job state running
	done
	leave_memory 220
	: >"$WORK/go"
	low=$(pid_of low)
	wait_for is_frozen "$low"
	wait_for is_in_swap "$low" 60
	wait_for has_reached high full
	job_has high suspensions 0
	assert_contains "$(job_field low reason)" 'by the guard'
	return_memory
	reload_agent '[guard]' "$GUARD ResumeAfter=1s"
	: >"$WORK/stop"
	wait_for job_has low state completed
	output_matches 'Slowed by  suspension for [^:]*: by the memory guard' ballast report low
}

@test "a build that does not fit is frozen with its make, comes back in turns, and finishes" {
	start_agent '[guard]' "$GUARD ResumeAfter=1s"
	leave_memory 250
	printf 'all: 1.o 2.o 3.o 4.o 5.o 6.o\n%%.o:\n\t%s\n' "$(hog_command cc1 --rate 20M 60M)" >"$WORK/Makefile"
	log_in alice "make -rs -j6 -C $WORK; echo \$? >$WORK/status"
	wait_for has_event guard_resume 'wait for a turn'
	wait_for output_matches 'frozen 1' find /sys/fs/cgroup -path '*/waiting/cgroup.events' -exec cat {} +
	assert_matches "$(place_of "$(pgrep --exact make)")" '/ballast-guard-[0-9]+$'
	: >"$WORK/stop"
	wait_for -t 60 file_is "$WORK/status" 0
	wait_for has_no_guard_cgroups
}

@test "a system service is named and left alone" {
	start_agent '[guard]' "$GUARD"
	leave_memory 250
	log_in alice "$(hog_command editor 40M)"
	wait_for has_reached editor full
	# shellcheck disable=SC2046 # words
	background $(hog_command daemon --rate 60M 400M)
	daemon=$(pid_of daemon)
	place=$(place_of "$daemon")
	wait_for has_event guard_left_alone "daemon.*pid $daemon.*is a system service"
	wait_for has_reached daemon full
	runs_in "$daemon" "$place"
	runs_in "$(pid_of editor)" "$(place_of "$(<"$WORK/alice.shell")")"
	output_lacks '"guard_hold"' ballast events --json
	output_lacks '"guard_freeze"' ballast events --json
}

@test "by default it only says what it would do" {
	start_agent '[guard]' Reserve=60M
	leave_memory 250
	log_in alice "$(hog_command leak --busy --rate 60M 500M)"
	leak=$(pid_of leak)
	wait_for has_event would_guard "alice's leak \(pid $leak\) would be held, frozen and sent to swap"
	runs_in "$leak" "$(place_of "$(<"$WORK/alice.shell")")"
	has_no_guard_cgroups
}

stalled_for_seconds() {
	awk -F= -v least="$2" '/^some/ { exit $NF < least * 1e6 }' "$1/memory.pressure"
}

@test "a job thrashing under its own ceiling, a large read and a build that fits are let be" {
	start_agent AllowedSwapSpace=400 StallTimeout=1h '[guard]' "$GUARD"
	leave_memory 300
	log_in bob "$(hog_command steady 130M)"
	wait_for has_reached steady full
	# shellcheck disable=SC2046 # words
	background ballast run --name cramped --mem 32M -- $(hog_command cramped --busy 80M)
	wait_for has_reached cramped full
	wait_for -t 60 stalled_for_seconds "$(job_field cramped cgroup)" 4

	scans=$(vmstat_count pgscan_kswapd)
	as_user alice dd of=/dev/null bs=1M count=500 </dev/vda
	assert_between "$(vmstat_count pgscan_kswapd)" "$scans + 25000" '1 << 40'
	ballast cancel cramped
	# MemAvailable leaves out part of the cache, and by that count the build would not fit.
	echo 1 >/proc/sys/vm/drop_caches
	printf 'all: 1.o 2.o 3.o 4.o 5.o 6.o\n%%.o:\n\thog --passes 3 25M\n' >"$WORK/Makefile"
	as_user alice make -rs -j3 -C "$WORK"
	output_lacks '"guard_' ballast events --json
	has_no_guard_cgroups
}

major_faults() {
	awk '{ print $12 }' "/proc/$AGENT_PID/stat"
}

is_wholly_resident() {
	awk '/^[0-9a-f]+-/ { code = $2 ~ /x/ && $6 ~ /^\// } $1 == "Size:" { size = $2 }
		$1 == "Rss:" && code { found = 1; missing += size - $2 } END { exit !found || missing }' "/proc/$AGENT_PID/smaps"
}

@test "it acts when no memory at all is free, without reading a page of itself from disk" {
	swapoff /dev/vda
	start_agent '[guard]' "$GUARD KillAfter=1s"
	wait_for is_wholly_resident
	leave_memory 200
	faults=$(major_faults)
	log_in alice "$(hog_command leak --rate 30M 110M)"
	leak=$(pid_of leak)
	wait_for has_reached leak full
	echo -1000 >"/proc/$leak/oom_score_adj"
	log_in bob "$(hog_command late --rate 30M 600M); echo \$? >$WORK/status"
	wait_for file_is "$WORK/status" 137
	wait_for has_event guard_kill "bob's late"
	is_alive "$leak"
	assert_equal "$(major_faults)" "$faults"
}

# Every page of the code in that file is resident, and cannot be evicted.
code_is_locked() {
	awk -v name="$1" '/^[0-9a-f]+-/ { is_code = $2 == "r-xp" && $6 ~ name }
		is_code && $1 == "Size:" { size += $2 }
		is_code && $1 == "Rss:" { resident += $2 }
		is_code && $1 == "VmFlags:" && !/ lo / { unlocked++ }
		END { exit !size || unlocked || size - resident > 4 }' "/proc/$AGENT_PID/smaps"
}

@test "a guard that enforces has the code that it runs in memory, and no more" {
	start_agent '[guard]' Enforce=yes
	for name in /ballastd /libc.so /libsystemd /libbpf; do
		wait_for code_is_locked "$name"
	done
	run -1 code_is_locked /libzstd
}
