# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# AskController=yes beside a real Slurm, with the agent in its packaged unit where there is systemd.
# guest: plain kernels=6.1 matrix
# guest: systemd kernels=6.1 matrix

load helpers
load service
load slurm

SLEEPER="workload ready $WORK/ready sleep forever"
# A requeued job runs again when its credential has expired, and a heterogeneous one by backfill.
QUICK=$'AuthInfo=cred_expire=5\nSchedulerParameters=batch_sched_delay=0,sched_interval=1,bf_interval=1'

setup_file() {
	SLURM_SETTINGS=$QUICK start_slurm
	stop_controller
}

teardown_file() {
	stop_slurm
}

# start_controller [LINE]...
start_controller() {
	SLURM_SETTINGS=$(printf '%s\n' "$QUICK" "$@") write_slurm_conf >"$SLURM/controller.conf"
	SLURM_CONF=$SLURM/controller.conf slurmctld 3>&- 4>&-
	wait_for squeue
}

stop_controller() {
	local pid

	pid=$(<"$SLURM/slurmctld.pid")
	kill "$pid"
	wait_for is_gone "$pid"
}

# Each test has a controller of its own. The nodes stay, and so their cgroups do.
setup() {
	start_controller
}

teardown() {
	local status=0

	pgrep -x slurmctld >/dev/null || start_controller
	scancel --quiet --user alice
	wait_for no_slurm_job_is_left || status=1
	stop_controller || status=1
	[[ ! ${AGENT_PID:-} ]] || remove_service
	[[ ! ${AGENT_PID:-} ]] || stop_agent || status=1
	wait_for kill_leftovers || status=1
	show_agent_log
	show_slurm_errors
	rm -rf /var/lib/ballast /sys/fs/bpf/ballast* "${WORK:?}"/*
	return "$status"
}

start_asking() {
	start_service SampleInterval=200ms '[slurm]' AskController=yes "SlurmConf=$SLURM_CONF"
}

# ends_as JOB SLURM_STATE STATE
ends_as() {
	wait_for -t 60 job_is "$1" 'slurm_state state' "$2 $3"
}

# history_is PATH 'VALUE...': of each job, by when it ended.
history_is() {
	assert_equal "$(ballast history --json | json ".[].$1" | xargs)" "$2"
}

# Of the requests for jobs that slurmctld has had, each kind with its count.
job_requests() {
	sdiag | sed -En 's/^\s*(REQUEST_JOB_(USER_)?INFO\w*) .* count:([0-9]+).*/\1=\3/p' | xargs
}

controller_field() {
	ballast status --json | json "slurm_controller.$1"
}

helper_runs_as() {
	assert_matches "$(<"/proc/$(pgrep -x ballast-slurm)/status")" "Uid:.$(id -u "$1").*CapPrm:.0{16}"
}

warning_has() {
	assert_contains "$(ballast status --json | json 'warnings[]')" "$1"
}

@test "completed, failed, cancelled, out of memory and timed out, with and without the plugin" {
	local name=$'fit|"x"\n7|0|0|COMPLETED|' late

	start_asking
	submit -p loose --time 1 "trap 'exit 0' TERM; $SLEEPER & wait"
	wait_for test -s "$WORK/ready"
	scontrol update "JobId=$ID" EndTime=now+3
	late=$JOB
	rm "$WORK/ready"
	sdiag --reset

	submit --account physics --job-name "$name" true
	wait_for job_is "$JOB" 'slurm_account slurm_cluster slurm_restart_count' 'physics test 0'
	ends_as "$JOB" COMPLETED completed
	assert_equal "$(job_field "$JOB" slurm_job_name)" "$name"
	job_is "$JOB" 'name steps[].slurm_step_id' "$JOB batch"
	submit -p bare --account chemistry 'exit 3'
	ends_as "$JOB" FAILED failed
	job_is "$JOB" 'exit_code slurm_account slurm_partition' '3 chemistry bare'
	submit -p bare "$SLEEPER"
	wait_for test -s "$WORK/ready"
	scancel "$ID"
	ends_as "$JOB" CANCELLED cancelled
	submit --mem 50 'workload hold 400M'
	ends_as "$JOB" OUT_OF_MEMORY oom
	ends_as "$late" TIMEOUT timeout
	job_is "$late" exit_code 0

	assert_equal "$(job_requests)" "REQUEST_JOB_INFO_SINGLE=$(controller_field questions)"
	assert_between "$(controller_field questions)" 5 20
	helper_runs_as nobody
	wait_for output_matches "$late +wrap +alice +- +TIMEOUT" ballast history
	output_matches "$late +wrap .* TIMEOUT" ballast jobs --all
	output_matches 'State +timeout \(Slurm: TIMEOUT\)' ballast report "$late"
}

@test "each run of a requeued job has its own record and state" {
	local partition

	start_asking
	for partition in main bare; do
		submit -p $partition --requeue "[ -n \"\$SLURM_RESTART_COUNT\" ] || $SLEEPER"
		wait_for test -s "$WORK/ready"
		rm "$WORK/ready"
		scontrol requeue "$ID"
		ends_as "$JOB" COMPLETED completed
		job_is "$JOB" slurm_restart_count 1
	done
	wait_for history_is slurm_state 'REQUEUED COMPLETED REQUEUED COMPLETED'
	history_is state 'preempted completed preempted completed'
}

@test "an array's tasks go by their indexes, which a user's environment cannot claim" {
	local array

	start_asking
	# shellcheck disable=SC2016 # for the job
	submit --array 1-3 'exit $((SLURM_ARRAY_TASK_ID == 3))'
	array=$JOB
	ends_as "${array}_1" COMPLETED completed
	ends_as "${array}_3" FAILED failed
	job_is "${array}_3" 'slurm_job_id name' "$ID $array"
	assert_contains "$(<"$WORK/out")" "ballast: job ${array}_"
	submit -p bare --array 7 true
	ends_as "${JOB}_7" COMPLETED completed

	SLURM_ARRAY_JOB_ID=${array#slurm-} SLURM_ARRAY_TASK_ID=1 run -0 as_user alice srun --chdir / true
	assert_matches "$output" 'step slurm-[0-9]+\.0 '
	job_is "${array}_1" 'steps[].name' batch
}

@test "no component of a heterogeneous job is frozen, and the components of a step are found" {
	local part

	start_service '[slurm]' Enforce=suspend
	submit -p main -N 1 : -p loose -N 1 "srun --het-group=1 $SLEEPER"
	wait_for -t 60 test -s "$WORK/ready"
	for part in "$JOB" "slurm-$((ID + 1))"; do
		wait_for job_is "$part" slurm_het_job_id "$ID"
		run -1 ballast suspend "$part"
		assert_contains "$output" heterogeneous
	done
	has_systemd || stop_agent
	remove_service
	start_asking
	wait_for job_is "$JOB+1" slurm_job_id $((ID + 1))
	scancel "$ID"
	ends_as "$JOB+0" CANCELLED cancelled
	ends_as "$JOB+1" CANCELLED cancelled

	submit -p wide -N 2 "srun -N 1 true : -N 1 sh -c 'exit 4'"
	ends_as "$JOB" FAILED failed
	job_is "$JOB" 'steps[].slurm_step_id steps[].exit_code' '0+1 4'
	wait_for output_matches "step $JOB.0\+0 .*is over" ballast events
}

@test "the plugin reads an earlier release's note" {
	start_service '[qos urgent]' Priority=8
	submit "workload ready $WORK/ready await $WORK/go; srun $SLEEPER"
	wait_for test -s "$WORK/ready"
	echo ',"nodes":1,"partition":"main","qos":"urgent"' >"/run/spank_ballast/$ID"
	: >"$WORK/go"
	wait_for job_is "$JOB" 'slurm_qos priority steps[].slurm_step_id' 'urgent 8 batch 0'
}

@test "with PrivateData, root asks, and has no capabilities" {
	stop_controller
	start_controller PrivateData=jobs
	start_asking
	submit -p bare 'exit 1'
	ends_as "$JOB" FAILED failed
	helper_runs_as root
}

@test "a dead controller blocks nothing, and its answer reaches history across a restart" {
	submit -p bare "workload ready $WORK/ready await $WORK/go; exit 3"
	wait_for test -s "$WORK/ready"
	stop_controller
	# squeue tries for as long as its own settings say.
	sed 's/MessageTimeout=60/MessageTimeout=2/' "$SLURM_CONF" >"$SLURM/hasty.conf"
	SLURM_CONF=$SLURM/hasty.conf start_asking
	wait_for warning_has 'Unable to contact slurm controller'
	job_is "$JOB" 'state slurm_job_name' 'running null'
	ballast run -- true

	while_agent_is_dead end_job_under_a_new_controller
	ends_as "$JOB" FAILED failed
	wait_for output_matches "$JOB +wrap +alice +FAILED +3" ballast history
}

end_job_under_a_new_controller() {
	start_controller
	: >"$WORK/go"
	wait_for slurm_state_is FAILED
}

@test "wait-for-power holds back every task of an array, and each component of a heterogeneous job" {
	mkdir -p "$WORK/bin"
	printf '#!/bin/sh\necho "$*" >>%s; [ -e %s ] || { echo Waits; exit 75; }\n' "$WORK"/{asked,room} >"$WORK/bin/ballast"
	printf '#!/bin/sh\nPATH=%s SLURM_CONF=%s exec /ballast/packaging/slurm/wait-for-power\n' "$WORK/bin" "$SLURM_CONF" >"$SLURM/prolog"
	chmod +x "$WORK/bin/ballast" "$SLURM/prolog"
	stop_controller
	start_controller "PrologSlurmctld=$SLURM/prolog"
	submit --array 1-2 --time 7 "touch $WORK/ran"
	submit -p loose --time 7 : -p bare --time 7 "touch $WORK/ran"
	wait_for -t 60 each_has_been_asked_often
	[[ ! -e $WORK/ran ]] || fail 'a job ran while it was held back'
	assert_equal "$(squeue --noheader --Format State,admin_comment | sort | uniq -c | xargs)" '4 CONFIGURING Waits'
	: >"$WORK/room"
	wait_for -t 60 no_slurm_job_is_left
	[[ -e $WORK/ran ]]
}

each_has_been_asked_often() {
	assert_between "$(grep -c 'nodes n1 --time 420' "$WORK/asked")" 7 1000 &&
		assert_between "$(grep -c 'nodes n2 --time 420' "$WORK/asked")" 3 1000
}
