/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/*
 * The programs on tracepoints. They are pinned, and count whether or not the agent runs.
 *
 * The newest kernels can preempt a task in the middle of one, and then skip that program for the
 * other tasks of its CPU. So the counts rest on tracepoints that fire with interrupts off, and
 * those make up for a skipped on_exec() or on_exit().
 */

#include "oom.h"
#include "rows.h"

/* Timers can fire far more often than the tick that we want them for. */
#define TICK_INTERVAL_NS (900 * NS_PER_US)

static __always_inline enum cpu_activity activity_of(__u32 tid, int static_priority, int priority)
{
	if (!tid)
		return CPU_IDLE_NOW;
	return static_priority > NICE_0_PRIORITY && priority >= REAL_TIME_PRIORITIES ?
		CPU_NICE_NOW :
		CPU_BUSY_NOW;
}

static __always_inline enum cpu_activity current_activity(void)
{
	__u64 task = bpf_get_current_task();

	return activity_of(bpf_get_current_pid_tgid(), READ(task_struct, task, static_prio),
			   READ(task_struct, task, normal_prio));
}

static __always_inline void set_activity(struct cpu_record *cpu, enum cpu_activity activity,
					 __u64 now_ns)
{
	cpu->sequence++;
	compiler_barrier();
	if (cpu->activity == CPU_BUSY_NOW)
		cpu->busy_ns += now_ns - cpu->since_ns;
	else if (cpu->activity == CPU_NICE_NOW)
		cpu->nice_ns += now_ns - cpu->since_ns;
	cpu->since_ns = now_ns;
	cpu->activity = activity;
	compiler_barrier();
	cpu->sequence++;
}

VERIFIED_ONCE int keep_leader_status(__u32 pid, __u32 status)
{
	struct group_key *led = bpf_map_lookup_elem(&leaders, &pid);
	struct group_record *record;
	__u64 group;

	if (!led)
		return 0;
	group = group_number(*led);
	bpf_map_delete_elem(&leaders, &pid);
	for_each_enclosing(record, group) {
		if (record->leader_pid != pid || record->leader_exit_ns)
			continue;
		record->leader_status = status;
		compiler_barrier();
		record->leader_exit_ns = bpf_ktime_get_ns();
		tell_agent(group);
	}
	return 0;
}

static __always_inline bool is_last_thread(__u64 task)
{
	return READ(task_struct, task, signal, live.counter) == 0;
}

VERIFIED_ONCE int end_task(__u64 task, __u32 row_use)
{
	struct task_record *record = find_task(task);
	bool is_last = is_last_thread(task);

	if (is_last)
		keep_leader_status(READ(task_struct, task, tgid), process_exit_status(task));
	if (!record || record->exiting)
		return 0;
	record->exiting = true;
	end_task_io(task, group_number(record->group));
	add_tasks(group_number(record->group), -1);
	if (!is_last)
		return 0;
	forget_huge_mapper(record->pid);
	forget_loose(record->pid);
	return keep_exit_row(task, row_use);
}

/* The hot path: two look-ups, no shared write, and no clock unless the CPU wakes or goes idle. */
SEC("tp_btf/sched_switch")
int on_switch(__u64 *arguments)
{
	struct task_struct *previous = (void *)arguments[1], *next = (void *)arguments[2];
	enum cpu_activity activity = activity_of(next->pid, next->static_prio, next->normal_prio);
	struct cpu_record *cpu = this_cpu();
	struct task_record *record;
	__u32 tid = previous->pid;
	bool dead;

	if (!cpu)
		return 0;
	cpu->running_tid = next->pid;
	if (activity != cpu->activity)
		set_activity(cpu, activity, bpf_ktime_get_ns());
	if (!tid)
		return 0;
	record = task_record_of(tid);
	if (!record || record->address != (__u64)previous)
		return 0;

	/* A task's last switch is the first moment at which its CPU time is final. */
	dead = task_is_dead(previous);
	charge_task(cpu, record, previous->se.sum_exec_runtime, dead);
	if (dead) {
		if (!record->exiting)
			end_task(record->address, ROW_FOR_LAST_SWITCH);
		finish_exit_row(record->pid, tid, record->cpu_ns);
		forget_task(tid);
	}
	return 0;
}

/* Rides on the scheduler's tick, for tasks that never switch. It adds no interrupt. */
SEC("raw_tp/hrtimer_expire_exit")
int on_timer(void *unused)
{
	struct cpu_record *cpu = this_cpu();
	__u64 task = bpf_get_current_task(), now_ns;
	struct task_record *record;

	if (!cpu || cpu->activity == CPU_IDLE_NOW)
		return 0;
	now_ns = bpf_ktime_get_ns();
	if (now_ns - cpu->since_ns < TICK_INTERVAL_NS)
		return 0;
	set_activity(cpu, current_activity(), now_ns);
	learn_cpu_offset(); /* of a CPU that came online after we started */
	record = find_task(task);
	if (record) {
		charge_task(cpu, record, task_cpu_ns(task), false);
		return 0;
	}
	/* The map was full when it started, or it took a new id in an exec that was skipped. */
	adopt_task(task);
	record = find_task(task);
	if (record)
		mark_incomplete(group_number(record->group));
	return 0;
}

/* The agent decides what becomes of a process that is loose. */
static __always_inline int tell_if_loose(__u64 task)
{
	return find_loose(READ(task_struct, task, tgid)) ? tell_agent(group_number(NO_GROUP_YET)) :
							   0;
}

/*
 * A new task's first wake-up, which unlike sched_process_fork has interrupts off. It runs in the
 * parent, from whose cgroup the child may have been cloned straight into another.
 */
SEC("raw_tp/sched_wakeup_new")
int on_fork(__u64 *arguments)
{
	struct task_record *parent = find_task(bpf_get_current_task());
	__u64 child = arguments[0], from = parent ? group_number(parent->group) : 0;
	__u64 by_cgroup, claim;

	if (find_task(child))
		return 0;
	/* The id's last holder may still be on its way out. */
	forget_task(READ(task_struct, child, pid));
	by_cgroup = group_of_task(child);
	claim = from == by_cgroup ? 0 : claim_on_task(child, from, by_cgroup);
	track_task(child, claimed_group(claim, by_cgroup));
	if (!claim || !leads_process(child))
		return 0;
	note_claim(child, claim, claim, true);
	if (READ(task_struct, child, cgroups) != READ(task_struct, bpf_get_current_task(), cgroups))
		tell_if_loose(child);
	return 0;
}

SEC("raw_tp/sched_process_exec")
int on_exec(__u64 *arguments)
{
	__u64 task = arguments[0];
	int old_tid = (int)arguments[1];
	struct task_record *record;

	if (old_tid != READ(task_struct, task, pid))
		renumber_task(task, old_tid);
	record = find_task(task);
	if (!record)
		return track_task(task, group_of_task(task));
	restart_peak(record, task);
	read_task_memory(&record->memory, task);
	read_comm(record->comm, task);
	if (record->group.job) {
		measure_loose(task);
		return note_client(task, group_number(record->group));
	}
	/* cron's child has become the user by now. */
	if (find_loose(record->pid) || !group_of_cron_task(task, 0))
		return 0;
	regroup_task(task);
	return tell_if_loose(task);
}

SEC("raw_tp/sched_process_exit")
int on_exit(__u64 *arguments)
{
	__u64 task = arguments[0];
	struct task_record *record = find_task(task);

	/*
	 * The cgroup may be removed before the last switch, and its own peaks with it. Newer
	 * kernels come here before they free the memory.
	 */
	if (record && record->group.job && is_last_thread(task))
		follow_memory(task, group_number(record->group));
	end_task(task, ROW_FOR_EXIT);
	return 0;
}

/* Fires after the move, and once for all of a process's threads. */
SEC("raw_tp/cgroup_attach_task")
int on_move(__u64 *arguments)
{
	__u64 task = arguments[2];
	bool whole_process = arguments[3];

	if (whole_process)
		regroup_process(task);
	else
		regroup_task(task);
	return tell_if_loose(task);
}

SEC("raw_tp/mark_victim")
int on_oom_kill(__u64 *arguments)
{
	__u32 tid = victim_tid(arguments[0]);
	struct task_record *victim = task_record_of(tid);
	struct group_record *record;
	__u64 group, full, first;

	if (!victim || victim->oom_killed)
		return 0;
	victim->oom_killed = true;
	first = group = group_number(victim->group);
	full = find_full_memcg(task_memcg(victim->address));
	follow_memory(victim->address, group);
	for_each_enclosing(record, group) {
		if (record->oom_pid == victim->pid) /* another thread of the same process */
			continue;
		record->oom_pid = victim->pid;
		read_comm(record->oom_comm,
			  (__u64)READ(task_struct, victim->address, group_leader));
		record_oom_site(group, full, first);
		atomic_add(&record->oom_kills, 1);
		tell_agent(group);
	}
	return 0;
}
