# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# MPI jobs on many CPUs. The agent all but never samples, so each peak is the hooks' alone.
# guest: plain cpus=64 numa=2 memory=4096 kernels=6.12
# guest: plain cpus=64 numa=2 memory=4096 kernels=5.10,6.1,backports matrix

load helpers
load figures

TRACE=/sys/kernel/tracing
HOOKS='sched_switch sched_wakeup_new sched_process_exec sched_process_exit hrtimer_expire_exit
	cgroup_attach_task mark_victim'

@test "a job of 200 cgroups is complete, and its peak shows a 40 ms spike and no cache" {
	assert_equal "$(nproc) $(</sys/devices/system/node/online)" '64 0-1'
	start_agent SampleInterval=1m
	# A disk's cache lasts only while it is open.
	ballast run --name mpi -- sh -c 'exec 3</dev/vda
		dd if=/dev/vda of=/dev/null bs=1M count=200 status=none; exec ranks 200 2M'
	assert_equal "$(job_field mpi incomplete processes)" $'false\n202'
	assert_between "$(job_field mpi memory_peak_bytes)" '600 << 20' '800 << 20'
	echo "# peak: $(job_field mpi anon_peak_bytes)" >&3
	assert_near "$(job_field mpi anon_peak_bytes)" '400 << 20' 10
}

# Each read by a hook is a call of one of these. A tracepoint's own event follows its hooks.
trace_reads() {
	mount -t tracefs tracefs $TRACE
	echo 0 >$TRACE/tracing_on
	echo 256 >$TRACE/buffer_size_kb
	echo copy_from_kernel_nofault strncpy_from_kernel_nofault >$TRACE/set_ftrace_filter
	echo "$HOOKS" >$TRACE/set_event
	echo 3 >$TRACE/tracing_cpumask
	echo function >$TRACE/current_tracer
	echo 1 >$TRACE/tracing_on
}

most_reads_in_a_hook() {
	echo 0 >$TRACE/tracing_on
	awk '{ cpu = substr($0, index($0, " [0") + 2, 3) }
		/_nofault <-/ { if (++reads[cpu] > most) most = reads[cpu]; next }
		{ reads[cpu] = 0 }
		END { print most }' $TRACE/trace
	echo nop >$TRACE/current_tracer
	: >$TRACE/set_event
}

@test "no hook reads memory 200 times, for 64 cgroups inside six jobs that hold huge pages" {
	local cgroup=/sys/fs/cgroup watches=() most

	for _ in 1 2 3 4 5 6; do
		echo +memory +hugetlb >"$cgroup/cgroup.subtree_control"
		cgroup+=/nested
		mkdir "$cgroup"
		watches+=(--watch="$cgroup")
	done
	echo 8 >/proc/sys/vm/nr_hugepages
	start_agent --observe "${watches[@]}"
	kill -STOP "$AGENT_PID"
	trace_reads
	(echo "$BASHPID" >"$cgroup/cgroup.procs" && taskset -c 0 workload huge 8M hold 8M && exec ranks 64 1M)
	most=$(most_reads_in_a_hook)
	kill -CONT "$AGENT_PID"
	echo "# most reads: $most" >&3
	assert_between "$most" 40 199
}
