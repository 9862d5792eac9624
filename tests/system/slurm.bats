# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# Beside a real Slurm, and on made-up cgroup trees for the layouts that its release does not make.
# guest: plain kernels=6.1
# guest: plain matrix

load helpers
load slurm

TOP=/sys/fs/cgroup
FAST=SampleInterval=100ms
SLEEPER="workload ready $WORK/ready sleep forever"
# Shows that it ran after SIGTERM, which a frozen process cannot.
CHECKPOINTER="trap 'echo saved >$WORK/saved; exit' TERM; $SLEEPER & wait"

setup_file() {
	start_slurm
}

teardown_file() {
	stop_slurm
}

# Slurm stays, and so its cgroups do.
teardown() {
	local status=0

	[[ ! ${ID:-} ]] || scancel --quiet --user alice
	wait_for no_slurm_job_is_left || status=1
	[[ ! ${AGENT_PID:-} ]] || stop_agent || status=1
	wait_for kill_leftovers || status=1
	[[ ! -d $TOP/freezer ]] || wait_for remove_made_up_trees
	show_agent_log
	show_slurm_errors
	rm -rf /var/lib/ballast /sys/fs/bpf/* "${WORK:?}"/*
	return "$status"
}

remove_made_up_trees() {
	find $TOP/{hpc.slice,user.slice,freezer,system.slice/slurmstepd.scope} -type d -delete
}

# start_in CGROUP COMMAND...
start_in() {
	mkdir -p "$1"
	# shellcheck disable=SC2016 # for the inner shell
	background bash -c 'echo $$ >"$0/cgroup.procs" && exec "$@"' "$@"
}

ceilings_of() {
	echo "$(<"$1/memory.max") $(<"$1/memory.high") $(<"$1/memory.swap.max")"
}

is_frozen() {
	[[ -d $1 ]] && assert_contains "$(<"$1/cgroup.events")" 'frozen 1'
}

is_thawed() {
	assert_contains "$(<"$1/cgroup.events")" 'frozen 0'
}

is_busy() {
	assert_matches "$(job_field "$1" cpu_load)" '^(0\.[3-9]|[1-9])'
}

has_quota() {
	assert_matches "$(<"$1/cpu.max")" '^[0-9]'
}

cap_is_out_of_reach() {
	assert_equal "$(ballast power --json | json reachable)" false
}

governor_is() {
	file_is "/sys/devices/system/cpu/cpu$1/cpufreq/scaling_governor" "$2"
}

@test "made-up trees: each layout is one job, with its id, user and steps" {
	local as_bob=(setpriv --reuid bob --regid bob --clear-groups workload sleep forever)
	local named=$TOP/hpc.slice/n1_slurmstepd.scope/job_7 v1=$TOP/freezer/slurm/uid_2001/job_9
	local unique=$TOP/system.slice/slurmstepd.scope/s5K1KKYAYG5D00

	# v1's names on v2: a real v1 hierarchy would keep slurmstepd from starting.
	start_in $v1/step_batch workload sleep forever
	start_agent $FAST
	start_in $named/step_0/user/task_0 "${as_bob[@]}"
	# shellcheck disable=SC2016 # for the inner shell
	start_in $unique/step_extern/slurm bash -c 'exec -a "slurmstepd: [4242.extern]" sleep 999'
	start_in $unique/step_interactive/user/task_0 "${as_bob[@]}"
	mkdir -p $unique/step_extern/user ${unique%/*}/system $TOP/user.slice/slurmstepd.scope/job_1

	wait_for job_is slurm-7 'source slurm_job_id user cgroup steps[].name' "slurm 7 bob $named 0"
	wait_for job_is slurm-4242 'slurm_job_id user cgroup steps|length' "4242 bob $unique 2"
	wait_for job_is slurm-9 'slurm_job_id user cgroup steps[].name tasks' "9 alice $v1 batch 1"
	assert_equal "$(ballast jobs --json | json '.|length')" 3

	wait_for kill_leftovers "$AGENT_PID"
	remove_made_up_trees
	wait_for job_has slurm-4242 state completed
	wait_for job_is slurm-9 'state steps[].state' 'completed completed'
}

@test "with no plugin and no settings, a job is found and keeps the spike that Slurm misses" {
	start_agent
	submit -p bare --mem 300 "workload hold 200M sleep 20ms free all ready $WORK/ready sleep forever"
	wait_for test -s "$WORK/ready"
	wait_for job_is "$JOB" 'slurm_job_id user steps[].name' "$ID alice batch"
	assert_between "$(job_field "$JOB" anon_peak_bytes)" '180 << 20' '220 << 20'
	run -0 sstat --noheader --noconvert --parsable2 --format MaxRSS --jobs "$ID.batch"
	assert_between "$output" 1 '100 << 20'
	wait_for job_has "$JOB" limits.memory_max "$(<"$(job_cgroup n3)/memory.max")"
	output_matches "Job +slurm-$ID \\(id [0-9]+\\).*Slurm +account -, partition -," ballast show "$JOB"

	run -1 ballast suspend "$JOB"
	assert_contains "$output" 'Enforce= under [slurm]'
	run -1 ballast cancel "$JOB"
	assert_contains "$output" scancel

	# Over between two samples, since it is refused a way out of its job.
	run -125 as_user alice srun -p bare --chdir / ballast run -- true
	assert_contains "$output" 'inside a Slurm job'
	wait_for job_is "slurm-$((ID + 1))" 'user state' 'alice completed'

	restart_agent
	scancel "$ID"
	wait_for job_has "$JOB" state completed
	assert_equal "$(ballast jobs --all --json | json '.|length')" 2
}

# slurmctld looks at time limits every 30 s, so this comes shortly before its first look.
@test "a job that we froze meets its time limit" {
	start_agent $FAST '[slurm]' Enforce=suspend
	submit --time 1 "$CHECKPOINTER"
	wait_for test -s "$WORK/ready"
	ballast suspend "$JOB"
	scontrol update "JobId=$ID" EndTime=now+3
	wait_for -t 45 test -s "$WORK/saved"
	wait_for -t 20 slurm_state_is TIMEOUT
}

@test "the plugin gives the allocation before tasks start, a priority, and a summary" {
	start_agent $FAST '[partition main]' Priority=5 '[partition loose]' Priority=99 '[qos urgent]' Priority=8
	SLURM_JOB_PARTITION=loose run -3 as_user alice srun --chdir / --mem 150 -n 2 \
		sh -c "ballast jobs --json >$WORK/seen.\$SLURM_PROCID; exit 3"
	assert_equal "$(json '.[].request.mem_bytes' '.[].request.cpus' '.[].uid' '.[].priority' <"$WORK/seen.0" | xargs)" \
		"$((150 << 20)) 2.0 2001 5"
	assert_equal "$(grep -c '^ballast: step slurm-[0-9]*\.0 ' <<<"$output")" 1
	wait_for job_is 1 'state exit_code slurm_partition' 'failed 3 main'

	# With no accounting database Slurm names no QOS, and leaves the user's variable as it is.
	SLURM_JOB_QOS=urgent submit --mem 200 'srun workload hold 100M sleep 20ms free all burn 200ms; echo last'
	wait_for job_is "$JOB" 'state exit_code priority slurm_qos steps[].name' 'completed 0 5 null batch 0'
	assert_matches "$(<"$WORK/out")" "^last
ballast: job $JOB on node1: peak memory (9|10)[0-9](\.[0-9])?M \(.* with cache\) of 200M; CPU time .*, efficiency [1-9][0-9]*% of 1 CPU; energy [1-9]"
	assert_between "$(job_field "$JOB" anon_peak_bytes)" "$(job_field "$JOB" 'steps[1].anon_peak_bytes')" '110 << 20'
}

@test "a job runs though the agent is down or stuck, and the plugin exports only its hooks" {
	run -0 as_user alice srun --chdir / echo ran
	assert_equal "$output" ran

	start_agent
	kill -STOP "$AGENT_PID"
	submit -p loose --mem 120 "$SLEEPER"
	wait_for test -s "$WORK/ready" || { kill -CONT "$AGENT_PID" && false; }
	kill -CONT "$AGENT_PID"
	wait_for job_has "$JOB" request.mem_bytes $((120 << 20))
	assert_equal "$(ceilings_of "$(job_cgroup n2)")" 'max max max'

	run -0 nm -Dj --defined-only "$SLURM/spank_ballast.so"
	run -1 grep -vE '^(slurm_spank_|plugin_|spank_plugin_version$)' <<<"$output"
}

@test "our ceilings equal Slurm's, and what Slurm writes is not fought" {
	local max high memsw ours theirs

	start_agent "${RULE[@]}" RealMemory=1800 '[slurm]' Enforce=memory
	submit --mem 333 "$SLEEPER"
	wait_for test -s "$WORK/ready"
	theirs=$(job_cgroup n1)
	read -r max high memsw <<<"$(ceilings_of "$theirs")"
	assert_contains "$(job_field "$JOB" limits_reason)" 'Slurm has set'

	submit -p loose --mem 333 "$SLEEPER"
	ours=$(job_cgroup n2)
	wait_for file_is "$ours/step_batch/user/memory.high" "$high"
	wait_for file_is "$ours/memory.high" "$high"
	file_is "$ours/memory.max" "$max"
	# Slurm 22.05 writes RAM and swap together as the swap limit. Each is rounded to a page.
	assert_between "$(<"$ours/memory.swap.max")" "memsw - max - $(getconf PAGESIZE)" 'memsw - max'

	# As Slurm does when it launches a step of a job that has shrunk.
	echo 200M >"$ours/memory.max"
	echo max >"$ours/memory.swap.max"
	wait_for file_is "$ours/memory.swap.max" $((100 << 20))
	wait_for file_is "$ours/memory.high" $((200 << 20))
	assert_equal "$(ceilings_of "$ours")" "$((200 << 20)) $((200 << 20)) $((100 << 20))"

	restart_agent '[slurm]' Enforce=no
	wait_for file_is "$ours/memory.high" max
	assert_equal "$(ceilings_of "$ours")" "$((200 << 20)) max max"
	assert_equal "$(ceilings_of "$theirs")" "$max $high $memsw"
}

@test "a job that we froze can be resumed, outlasts a restart, and yields to scancel" {
	local cgroup

	start_agent $FAST '[slurm]' Enforce=suspend
	submit "$CHECKPOINTER"
	cgroup=$(job_cgroup n1)
	wait_for test -s "$WORK/ready"
	as_user alice ballast suspend "$JOB"
	is_frozen "$cgroup/step_batch/user/task_0"
	assert_contains "$(<"$cgroup/step_batch/slurm/cgroup.events")" 'frozen 0'
	file_is "$cgroup/step_batch/user/cgroup.freeze" 0
	as_user alice ballast resume "$JOB"
	is_thawed "$cgroup/step_batch/user/task_0"

	ballast suspend "$JOB"
	background as_user alice srun --chdir / --overlap --jobid "$ID" workload sleep forever
	wait_for is_frozen "$cgroup/step_0/user/task_0"
	restart_agent
	job_is "$JOB" 'state steps[].state' 'suspended suspended suspended'
	scancel "$ID"
	wait_for -t 20 slurm_state_is CANCELLED
	file_is "$WORK/saved" saved
}

@test "a user's own SIGTERM does not undo a suspension, and part of a job is never frozen" {
	local task

	start_agent $FAST '[slurm]' Enforce=suspend KillWait=500ms
	submit "trap 'echo >$WORK/caught' TERM; echo \$\$ >$WORK/shell; $SLEEPER & wait; exec $SLEEPER"
	task=$(job_cgroup n1)/step_batch/user/task_0
	wait_for test -s "$WORK/ready"
	ballast suspend "$JOB"
	as_user alice kill -TERM "$(<"$WORK/shell")"
	wait_for test -s "$WORK/caught"
	wait_for job_is "$JOB" 'state suspensions' 'suspended 2'
	is_frozen "$task"
	stop_agent
	is_thawed "$task"

	start_agent
	submit -p wide --nodes 2 "workload ready $WORK/wide sleep forever"
	wait_for test -s "$WORK/wide"
	wait_for job_has "$JOB" slurm_partition wide
	run -1 ballast suspend "$JOB"
	assert_contains "$output" 'spans several nodes'
}

@test "an urgent job preempts one of Slurm's, which is frozen even where the queue kills" {
	local task

	start_agent $FAST '[slurm]' Enforce=suspend '[queue default]' Action=kill Grace=0 MinRunTime=0
	submit "workload ready $WORK/ready burn 1000s"
	task=$(job_cgroup n1)/step_batch/user/task_0
	wait_for is_busy "$JOB"
	# Its load is smoothed, so the first tries may find both CPUs free.
	wait_for ballast run --priority 10 --cpus 2 -- grep -q 'frozen 1' "$task/cgroup.events"
	wait_for file_is "$task/cgroup.freeze" 0
	slurm_state_is RUNNING
}

@test "a power cap puts a quota on a step's tasks, under Enforce=power, and none on slurmstepd" {
	local cgroup

	start_agent $FAST PowerCap=50
	submit "workload ready $WORK/ready burn 1000s"
	cgroup=$(job_cgroup n1)
	wait_for is_busy "$JOB"
	wait_for cap_is_out_of_reach
	has_no_quota "$cgroup/step_batch/user"
	reload_agent $FAST PowerCap=50 '[slurm]' Enforce=power
	wait_for has_quota "$cgroup/step_batch/user"
	has_no_quota "$cgroup"
	has_no_quota "$cgroup/step_batch"
	stop_agent
	has_no_quota "$cgroup/step_batch/user"
}

@test "the governor has a job's CPUs only under Enforce=frequency, and never against --cpu-freq" {
	local cpu

	start_agent $FAST Governor=load
	submit "$SLEEPER"
	wait_for test -s "$WORK/ready"
	cpu=$(<"$(job_cgroup n1)/cpuset.cpus")
	wait_for governor_is $((1 - cpu)) userspace
	wait_for governor_is "$cpu" "$BOOT_GOVERNOR"
	reload_agent $FAST Governor=load '[slurm]' Enforce=frequency
	wait_for governor_is "$cpu" userspace

	run -0 as_user alice srun --chdir / --overlap --jobid "$ID" --cpu-freq 1800000 sh -c \
		"workload burn 500ms; cat /sys/devices/system/cpu/cpu$cpu/cpufreq/scaling_setspeed"
	assert_equal "${lines[0]}" 1800000
	wait_for governor_is "$cpu" "$BOOT_GOVERNOR"
}

@test "a process that leaves Slurm's cgroups is counted with its job, and on request ends with it" {
	local pid

	start_agent $FAST FollowProcesses=yes
	submit "workload ready $WORK/ready await $WORK/go hold 40M sleep forever & wait"
	wait_for test -s "$WORK/ready"
	wait_for job_has "$JOB" state running
	pid=$(<"$WORK/ready")
	mkdir -p $TOP/box.scope
	echo "$pid" >$TOP/box.scope/cgroup.procs
	wait_for job_has "$JOB" 'followed_cgroups[0]' $TOP/box.scope
	: >"$WORK/go"
	wait_for output_matches '^4[2-9][0-9]{6}$' job_field "$JOB" anon_bytes
	scancel "$ID"
	wait_for is_gone "$pid"
	wait_for rmdir $TOP/box.scope
}
