# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# A real Slurm in the guest: munge, slurmctld, and three slurmds that each have a partition.
#
#   main   n1  constrains cores, RAM and swap by $RULE, and has spank_ballast.so
#   loose  n2  constrains nothing, and has the plugin
#   bare   n3  is as n1, with no plugin

SLURM=/run/slurm-test
RULE=(AllowedRAMSpace=101.5 AllowedSwapSpace=50)
export SLURM_CONF=$SLURM/n3/slurm.conf TMPDIR=$WORK

write_slurm_conf() {
	cat <<-END
		ClusterName=test
		SlurmctldHost=node1(127.0.0.1)
		SlurmUser=root
		ProctrackType=proctrack/cgroup
		TaskPlugin=task/cgroup
		JobAcctGatherType=jobacct_gather/cgroup
		SelectType=select/cons_tres
		SelectTypeParameters=CR_Core_Memory
		SchedulerParameters=batch_sched_delay=0,sched_interval=1
		StateSaveLocation=$SLURM/state
		SlurmctldPidFile=$SLURM/slurmctld.pid
		SlurmctldLogFile=$SLURM/slurmctld.log
		SlurmdSpoolDir=$SLURM/%n/spool
		SlurmdPidFile=$SLURM/%n/slurmd.pid
		SlurmdLogFile=$SLURM/%n/slurmd.log
		MailProg=/bin/true
		MpiDefault=none
		${SLURM_SETTINGS:-}
		MessageTimeout=60
		KillWait=10
		DefMemPerNode=300
		NodeName=DEFAULT CPUs=2 RealMemory=1800
		NodeName=n1 NodeHostname=node1 NodeAddr=127.0.0.1 Port=7001
		NodeName=n2 NodeHostname=node1 NodeAddr=127.0.0.1 Port=7002
		NodeName=n3 NodeHostname=node1 NodeAddr=127.0.0.1 Port=7003
		PartitionName=main Nodes=n1 Default=YES
		PartitionName=loose Nodes=n2
		PartitionName=bare Nodes=n3
		PartitionName=wide Nodes=n1,n2
	END
}

# start_slurmd NODE PLUGSTACK_LINE [CGROUP_CONF_LINE]...
start_slurmd() {
	local dir=$SLURM/$1 cgroup=/sys/fs/cgroup/system.slice/slurmd-$1.service

	mkdir -p "$dir/spool" "$cgroup"
	write_slurm_conf >"$dir/slurm.conf"
	echo "$2" >"$dir/plugstack.conf"
	printf '%s\n' CgroupPlugin=cgroup/v2 IgnoreSystemd=yes "${@:3}" >"$dir/cgroup.conf"
	(
		echo "$BASHPID" >"$cgroup/cgroup.procs"
		SLURM_CONF=$dir/slurm.conf exec slurmd -N "$1"
	)
}

nodes_are_idle() {
	assert_equal "$(sinfo --noheader --format '%D %t' --nodes 'n[1-3]')" '3 idle'
}

show_slurm_errors() {
	grep -hE 'error|fatal' "$SLURM"/*.log "$SLURM"/n?/*.log | grep -vi pmix | tail -n 5
}

# Slurm refuses a node with a v1 hierarchy, and one that a test left a cgroup in outlives its mount.
drop_v1_freezer() {
	[[ $(</proc/self/cgroup) != 0::* ]] || return 0
	mount -t cgroup -o freezer none "$SLURM"
	find "$SLURM" -mindepth 1 -type d -delete
	pause 0.2
	umount "$SLURM"
	return 1
}

start_slurm() {
	local constraints=(ConstrainCores=yes ConstrainRAMSpace=yes ConstrainSwapSpace=yes "${RULE[@]}")
	local plugin="required $SLURM/spank_ballast.so" cgroup

	mkdir -p "$SLURM"/{state,n3} /run/{munge,dbus}
	wait_for drop_v1_freezer
	cp /run/guest/spank_ballast.so "$SLURM"
	echo '127.0.0.1 localhost node1' >"$SLURM/hosts"
	mount --bind "$SLURM/hosts" /etc/hosts
	# Slurm resolves with AI_ADDRCONFIG, for which 127.0.0.1 alone does not count.
	/run/guest/busybox ip address add 127.0.0.2/8 dev lo
	# Slurm 22.05 misreads the last controller's name, so memory must not be the last.
	mkdir -p /sys/fs/cgroup/system.slice
	for cgroup in /sys/fs/cgroup{,/system.slice}; do
		echo '+cpu +cpuset +memory +pids' >"$cgroup/cgroup.subtree_control"
	done
	mungekey --create --keyfile "$SLURM/munge.key"
	munged --force --key-file "$SLURM/munge.key" --log-file "$SLURM/munge.log"
	write_slurm_conf >"$SLURM_CONF"
	slurmctld
	# Emulation is too slow for the default timeout, which n2 keeps.
	start_slurmd n1 "$plugin summary timeout_ms=10000" "${constraints[@]}"
	start_slurmd n2 "$plugin"
	start_slurmd n3 '' "${constraints[@]}"
	wait_for nodes_are_idle
	srun --chdir / true || { show_slurm_errors && false; }
	wait_for no_slurm_job_is_left
} 3>&- 4>&-

stop_slurm() {
	/run/guest/busybox ip address del 127.0.0.2/8 dev lo
	reset_guest
	rm -rf "$SLURM" /run/spank_ballast
}

no_slurm_job_is_left() {
	output_is '' squeue --noheader
}

# submit [OPTION]... SCRIPT: as alice. Sets $ID to Slurm's job id and $JOB to the agent's name for it.
submit() {
	ID=$(as_user alice sbatch --parsable --chdir "$WORK" --output "$WORK/out" "${@:1:$#-1}" --wrap "${!#}")
	# shellcheck disable=SC2034 # the tests read it
	JOB=slurm-$ID
}

# slurm_state_is STATE: of job $ID.
slurm_state_is() {
	assert_equal "$(squeue --noheader --states all --format %T --job "$ID")" "$1"
}

# job_cgroup NODE: of job $ID.
job_cgroup() {
	echo "/sys/fs/cgroup/system.slice/$1_slurmstepd.scope/job_$ID"
}

# job_is JOB 'PATH...' 'VALUE...'
job_is() {
	local paths values

	read -ra paths <<<"$2"
	values=$(job_field "$1" "${paths[@]}")
	assert_equal "${values//$'\n'/ }" "$3"
}
