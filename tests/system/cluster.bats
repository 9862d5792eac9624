# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# The agent as a cluster's member, on the guest's real cpufreq driver and meter, which gives
# 72, 92, 120 or 160 W with both CPUs at 1.2, 1.8, 2.4 or 3 GHz. The cluster's account is bob.
# guest: plain kernels=6.1

load helpers
load slurm

POLICY=/sys/devices/system/cpu/cpufreq/policy
GRANT='{"op":"grant","watts":200}'
ETCD=http://127.0.0.1:23790
MEMBER=(SampleInterval=150ms '[cluster] SafeShare=80 User=bob' "Endpoints=$ETCD Layout=$WORK/layout")

cluster() {
	ballast cluster "$@" --config "$AGENT_CONFIG"
}

cluster_has() {
	assert_equal "$(cluster status --json | json "$1")" "$2"
}

# start_cluster: etcd, the agent and ballast-cluster, whose pid is $CLUSTER_PID.
start_cluster() {
	echo 'Entity=n1 Type=Node IdleWatts=72 MaxWatts=160 DownWatts=0 PowerSaveWatts=0' >"$WORK/layout"
	background etcd --data-dir "$WORK/etcd" --listen-client-urls "$ETCD" --advertise-client-urls "$ETCD" \
		--listen-peer-urls http://127.0.0.1:23800 &>"$WORK/etcd.log"
	start_agent "${MEMBER[@]}"
	background ballast-cluster --config "$AGENT_CONFIG" --node n1 &>>"$AGENT_LOG"
	CLUSTER_PID=$!
	wait_for -t 60 agent_logged "leading, in term"
}

# cpus_run_at KHZ
cpus_run_at() {
	assert_equal "$(<"${POLICY}0/scaling_cur_freq") $(<"${POLICY}1/scaling_cur_freq")" "$1 $1"
}

# ceilings_are KHZ
ceilings_are() {
	assert_equal "$(<"${POLICY}0/scaling_max_freq") $(<"${POLICY}1/scaling_max_freq")" "$1 $1"
}

cap_is() {
	assert_matches "$(ballast power --json | json cap_watts)" "^$1(\.0)?$"
}

# hold_grant: as ballast-cluster would, but it never renews it.
hold_grant() {
	background setpriv --reuid bob --regid bob --clear-groups talk hold "$GRANT" >"$WORK/reply"
	GRANTOR=$!
	wait_for cap_is 200
}

@test "cluster cap reaches real frequencies, and losing ballast-cluster falls to the safe share" {
	start_cluster
	assert_equal "$(ps -o user= -p "$CLUSTER_PID")" bob
	wait_for cpus_run_at 1200000
	start_job work --priority 5 -- fork 1 'then' burn 1000s
	wait_for cluster_has '.nodes[0].priority' 5

	cluster cap 200
	wait_for cpus_run_at 3000000
	cluster cap 125 --wait 30s
	meter_between 72 127
	wait_for cpus_run_at 2400000
	wait_for cluster_has '.nodes[0].draw_watts' 120
	assert_matches "$(ballast power)" "Cap +125 W.*share of the cluster's budget"

	kill -KILL "$CLUSTER_PID"
	wait_for -t 5 cap_is 80
	wait_for cpus_run_at 1200000
	agent_logged "by SafeShare, since ballast-cluster has gone"
}

@test "only the cluster's account may set a grant, one at a time, and it lapses unless renewed" {
	# Or an idle node may be under the cap with nothing shed.
	echo performance | tee "$POLICY"{0,1}/scaling_governor
	start_agent "${MEMBER[@]}"
	cap_is 80
	assert_contains "$(talk send "$GRANT")" 'only the account bob may'
	assert_contains "$(as_user alice talk send "$GRANT")" 'only the account bob may'
	assert_contains "$(as_user bob talk send '{"op":"grant","watts":0}')" '"invalid"'
	ballast power cap off
	cap_is 80

	hold_grant
	wait_for ceilings_are 3000000
	assert_contains "$(as_user bob talk send "$GRANT")" '"busy"'
	ballast power cap --no-wait 130
	cap_is 130
	wait_for cap_is 80
	is_alive "$GRANTOR"
	wait_for ceilings_are 1200000
}

@test "a restart keeps the grant, a stop leaves the safe share in force, and restore lifts it" {
	start_agent "${MEMBER[@]/=80/=100}"
	# A grant lasts 10 s, and beside a busy job an emulated restart can take that long.
	hold_grant
	restart_agent
	cap_is 200
	kill_agent
	start_agent
	cap_is 100

	start_job work -- fork 1 'then' burn 1000s
	hold_grant
	wait_for cpus_run_at 3000000
	wait_for meter_between 160 160
	stop_agent
	assert_between "$(<"${POLICY}0/scaling_max_freq")" 1200000 1800000
	assert_between "$(<"${POLICY}1/scaling_max_freq")" 1200000 1800000
	wait_for meter_between 72 100
	ballast restore
	ceilings_are 3000000
	wait_for cpus_run_at 3000000
}

@test "on a made-up RAPL tree, a cluster's budget is refused without OtherWatts" {
	local zone=/sys/class/powercap/intel-rapl:0

	mount -t tmpfs made-up /sys/class
	mkdir -p $zone
	echo package-0 >$zone/name
	echo 1000000000000 >$zone/max_energy_range_uj
	echo 1 >$zone/energy_uj
	start_agent "${MEMBER[@]}"
	assert_matches "$(as_user bob talk send "$GRANT")" 'set OtherWatts.*"invalid"'
	cap_is 80
	restart_agent OtherWatts=30 "${MEMBER[@]}"
	hold_grant
}

start_slurm_with_hook() {
	mkdir -p "$SLURM"
	cat >"$SLURM/prolog" <<-END
		#!/bin/sh
		export PATH=$PATH SLURM_CONF=$SLURM_CONF
		exec /ballast/packaging/slurm/wait-for-power --config $AGENT_CONFIG
	END
	chmod +x "$SLURM/prolog"
	SLURM_SETTINGS=PrologSlurmctld=$SLURM/prolog start_slurm
}

teardown() {
	local status=0

	[[ ! -d $SLURM ]] || show_slurm_errors
	clean_up || status=1
	[[ ! -d $SLURM ]] || stop_slurm
	return "$status"
}

comment_has() {
	assert_contains "$(scontrol show job "$ID")" "$1"
}

@test "Slurm holds a job back until the budget has room for it, and lets it start if nobody can tell" {
	start_slurm_with_hook
	# That has run job 1, before there was any cluster to ask.
	ID=1 comment_has 'AdminComment=Started unchecked.'

	start_cluster
	wait_for cluster cap 100
	submit --time 1-02:00 "touch $WORK/ran"
	wait_for comment_has 'The job waits (power_not_available): with it the cluster would need 160 W, of 100 W.'

	cluster reserve 15 --from +25h --to +1h
	cluster cap 170
	wait_for comment_has 'The job waits (power_reserved)'
	[[ ! -e $WORK/ran ]] || fail "it ran while it was held back"

	cluster unreserve 1
	wait_for test -e "$WORK/ran"
	wait_for no_slurm_job_is_left
}
