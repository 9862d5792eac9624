# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# What the real cron and atd start for a user is counted with their login, and on request limited.
# guest: systemd kernels=backports
# guest: systemd matrix
# guest: systemd cgroup=hybrid kernels=5.10 matrix

load helpers
load figures

MIB=$((1 << 20))
SLICE=/sys/fs/cgroup/$(! is_v1 || echo memory/)user.slice/user-2001.slice

teardown() {
	local status=0

	systemctl kill --signal KILL cron atd 2>/dev/null || true
	systemctl stop cron atd
	rm -f /etc/cron.d/ballast-test /run/crond.reboot
	clean_up || status=1
	reset_user_slices
	return "$status"
}

# start_cron LINE...: each is a user and a command, which cron runs as it starts.
start_cron() {
	rm -f /etc/cron.d/* /etc/crontab
	printf '@reboot %s\n' "${@/workload/$(type -p workload)}" >/etc/cron.d/ballast-test
	systemctl start cron
}

cgroup_of() {
	sed -nE "s/^[0-9]+:$(! is_v1 || echo memory)://p" "/proc/$(<"$WORK/$1")/cgroup"
}

login_between() {
	assert_between "$(job_field alice "$1")" "$2" "$3"
}

@test "a cron job is counted as its user's, and by default runs on where it is" {
	start_agent '[users] Enforce=yes Mem=200M'
	start_cron "alice workload hold 400M burn 1s ready $WORK/job await $WORK/go" \
		"root workload hold 50M burn 1s ready $WORK/system sleep forever"
	wait_for test -s "$WORK/job" -a -s "$WORK/system"

	wait_for login_between anon_bytes "399 * MIB" "405 * MIB"
	wait_for agent_logged 'with their cron jobs, under Cron=yes'
	assert_equal "$(cgroup_of job)" /system.slice/cron.service
	: >"$WORK/go"
	wait_for job_has alice state completed
	login_between anon_peak_bytes "399 * MIB" "405 * MIB"
	login_between cpu_ns 1000000000 20000000000
	job_has alice memory_summed true
	assert_equal "$(ballast jobs --all --json | json '.|length')" 1
}

@test "under Cron=yes cron's and at's jobs are limited like a session, and root's are not" {
	start_agent '[users] Enforce=yes Mem=200M Cron=yes'
	! is_v1 || swapoff /dev/vda
	start_cron "alice workload hold 400M ready $WORK/survived" \
		"root workload hold 250M ready $WORK/system sleep forever"
	wait_for job_has alice oom_kills 1
	[[ ! -e $WORK/survived ]]
	wait_for test -s "$WORK/system"
	assert_equal "$(cgroup_of system)" /system.slice/cron.service

	systemctl start atd
	cd /
	as_user alice at now <<<"workload ready $WORK/at sleep forever"
	wait_for test -s "$WORK/at"
	wait_for output_matches '^/user.slice/user-2001.slice/ballast-cron-' cgroup_of at
	kernel_has "$SLICE" memory.max $((200 * MIB))
}

@test "a cron job that runs already is moved when Cron=yes comes, and keeps its memory and its figures" {
	start_cron "alice workload hold 100M ready $WORK/job await $WORK/go hold 30M ready $WORK/more sleep forever"
	wait_for test -s "$WORK/job"
	start_agent '[users] Enforce=yes Mem=60M Cron=yes'
	wait_for output_matches '^/user.slice/user-2001.slice/ballast-cron-' cgroup_of job
	: >"$WORK/go"
	wait_for test -s "$WORK/more"
	wait_for login_between anon_bytes "129 * MIB" "135 * MIB"
	login_between anon_peak_bytes "129 * MIB" "135 * MIB"
}

@test "a busy login that joins its user's cron job adds just its slice's CPU time" {
	local slice=/sys/fs/cgroup/user.slice/user-2001.slice cron_ns before ours

	! is_v1 || skip 'the memory hierarchy of cgroup v1 keeps no CPU time'
	start_agent
	start_cron "alice workload burn 300ms ready $WORK/job sleep forever"
	wait_for test -s "$WORK/job"
	wait_for grep -q '^State:.S' "/proc/$(<"$WORK/job")/status"
	wait_for login_between cpu_ns 300000000 20000000000
	cron_ns=$(job_field alice cpu_ns)

	# The sleepers are taken up first, which gives the busy one time to run.
	kill -STOP "$AGENT_PID"
	background systemd-run --quiet --scope --slice user-2001.slice sh -c \
		"workload threads 400 ready $WORK/crowd sleep forever &
		workload await $WORK/crowd; workload ready $WORK/busy burn forever; wait"
	wait_for test -s "$WORK/busy"
	kill -CONT "$AGENT_PID"
	wait_for login_between tasks 400 410
	kill -KILL "$(<"$WORK/busy")"
	wait_for test ! -e "/proc/$(<"$WORK/busy")"
	before=$(kernel_cpu_ns $slice)
	ours=$(job_field alice cpu_ns)
	assert_between "$ours" "$cron_ns + $before - 1100000" \
		"$cron_ns + $(kernel_cpu_ns $slice) + 1100000"
}
