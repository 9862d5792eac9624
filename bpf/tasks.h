/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/*
 * The record of each task. Every step here does nothing the second time, because during an upgrade
 * the old programs and the new both see each event.
 */

#include "huge_pages.h"
#include "io.h"
#include "lineage.h"

/* A task's load and memory are looked at once for this much of its CPU time. */
#define SETTLE_AFTER_NS (200 * NS_PER_US)

/* A task's load is its use of the last 2^30 ns, about a second. */
#define WINDOW_SHIFT 30
#define WINDOW_NS (1ULL << WINDOW_SHIFT)

/* Walks over a process's threads go in this many batches of this many. */
#define THREAD_BATCH 256

/* The agent and one move, since the kernel makes moves one at a time. The rest is spare. */
#define REGROUPERS_LIMIT 8

/* Each try after the first takes another move within microseconds. */
#define REGROUP_TRIES 8

static __always_inline struct task_record *task_record_of(__u32 tid)
{
	struct task_record *record = bpf_map_lookup_elem(&tasks, &tid);

	return record || !has_spare_tasks ? record : bpf_map_lookup_elem(&spare_tasks, &tid);
}

/* -EEXIST if the id has a record. */
static __always_inline int insert_task_record(__u32 tid, const struct task_record *record)
{
	int r;

	if (has_spare_tasks && bpf_map_lookup_elem(&spare_tasks, &tid))
		return -EEXIST;
	r = (int)bpf_map_update_elem(&tasks, &tid, record, BPF_NOEXIST);
	if (r != -ENOMEM || !has_spare_tasks)
		return r;
	return (int)bpf_map_update_elem(&spare_tasks, &tid, record, BPF_NOEXIST);
}

/* Returns whether there was one. */
static __always_inline bool delete_task_record(__u32 tid)
{
	return !bpf_map_delete_elem(&tasks, &tid) ||
		(has_spare_tasks && !bpf_map_delete_elem(&spare_tasks, &tid));
}

static __always_inline struct task_record *find_task(__u64 task)
{
	struct task_record *record = task_record_of(READ(task_struct, task, pid));

	return record && record->address == task ? record : NULL;
}

static __always_inline __u64 task_cpu_ns(__u64 task)
{
	return READ(task_struct, task, se.sum_exec_runtime);
}

static __always_inline void read_comm(char *comm, __u64 task)
{
	bpf_probe_read_kernel_str(comm, COMM_SIZE, (void *)FIELD_ADDRESS(task_struct, task, comm));
}

static __always_inline bool leads_process(__u64 task)
{
	return READ(task_struct, task, pid) == READ(task_struct, task, tgid);
}

static __always_inline bool is_exiting(__u64 task)
{
	return READ(task_struct, task, flags) & PF_EXITING;
}

static __always_inline bool is_in_exec(__u64 task)
{
	return BPF_CORE_READ_BITFIELD_PROBED((struct task_struct *)task, in_execve);
}

static __always_inline __u64 thread_list(__u64 task)
{
	return FIELD_ADDRESS(signal_struct, READ(task_struct, task, signal), thread_head);
}

static __always_inline __u64 thread_at(__u64 link)
{
	return link - OFFSET(task_struct, thread_node);
}

/* Leaves the figures alone if the task has no memory of its own. */
static __always_inline void read_task_memory(struct task_memory *memory, __u64 task)
{
	__u64 mm = (__u64)READ(task_struct, task, mm);

	if (!mm)
		return;
	memory->anon_bytes = mm_bytes(mm, MM_COUNTER_ANON);
	memory->rss_bytes =
		memory->anon_bytes + mm_bytes(mm, MM_COUNTER_FILE) + mm_bytes(mm, MM_COUNTER_SHMEM);
	memory->swap_bytes = mm_bytes(mm, MM_COUNTER_SWAP);
	raise_peak(&memory->rss_peak_bytes, pages_to_bytes(READ(mm_struct, mm, hiwater_rss)));
	raise_peak(&memory->rss_peak_bytes, memory->rss_bytes);
}

static __always_inline __u16 task_exec_count(__u64 task)
{
	return READ(task_struct, task, self_exec_id);
}

/* A peak is counted from the last exec. */
static __always_inline void restart_peak(struct task_record *record, __u64 task)
{
	record->exec_count = task_exec_count(task);
	record->pre_exec_peak_pages = READ(task_struct, task, signal, maxrss);
	record->memory.rss_peak_bytes = 0;
}

/* Makes up for on_exec(), if the kernel skipped that. */
static __always_inline void update_task_memory(struct task_record *record, __u64 task)
{
	if (record->exec_count != task_exec_count(task))
		restart_peak(record, task);
	read_task_memory(&record->memory, task);
}

static __always_inline void count_records(__s64 change)
{
	struct cpu_record *cpu = this_cpu();

	if (cpu)
		atomic_add(&cpu->tasks_added, change);
}

VERIFIED_ONCE int forget_task(__u32 tid)
{
	struct task_record *record = task_record_of(tid);

	if (!record)
		return 0;
	if (!record->exiting)
		add_tasks(group_number(record->group), -1);
	if (delete_task_record(tid))
		count_records(-1);
	return 0;
}

/* Its CPU time counts from now on. A process that finds no room counts if it finds some later. */
VERIFIED_ONCE int track_task(__u64 task, __u64 group)
{
	struct task_record record = { .address = task, .group = group_key_of(group) };
	__u32 tid = READ(task_struct, task, pid);
	int r;

	record.pid = READ(task_struct, task, tgid);
	record.uid = task_uid(task);
	record.cpu_ns = record.settled_cpu_ns = task_cpu_ns(task);
	restart_peak(&record, task);
	read_comm(record.comm, task);
	read_task_memory(&record.memory, task);
	r = insert_task_record(tid, &record);
	if (r == -EEXIST)
		return 0;
	if (r)
		return count_failed_insert(group);
	count_records(1);
	start_task_io(task, group);
	if (tid == record.pid) {
		add_process(group, 0);
		follow_huge_pages(task, group);
	}
	return add_tasks(group, 1);
}

/* For a task that we did not see start, and that may end at any moment. on_exec() takes one that is
 * in exec, since its id may be changing. */
static __always_inline int adopt_task(__u64 task)
{
	if (is_exiting(task) || is_in_exec(task) || find_task(task))
		return 0;
	track_task(task, group_of_task(task));
	if (is_exiting(task))
		forget_task(READ(task_struct, task, pid));
	return 0;
}

/*
 * The agent may regroup a task on one CPU while it is moved on another. Linux 5.10 gives us no lock
 * or compare-and-swap, so whoever inserts the task here has its turn to change the record.
 */
MAP(regrouping, HASH, __u64, __u8, REGROUPERS_LIMIT, 0);

static __always_inline void change_group(struct task_record *record, __u64 task)
{
	__u64 cgroups = (__u64)READ(task_struct, task, cgroups);
	__u64 from = group_number(record->group), by_cgroup = group_of_task(task);
	__u64 claim = claim_on_task(task, from, by_cgroup), to = claimed_group(claim, by_cgroup);

	/* A move frees the list that was walked. */
	if (cgroups != (__u64)READ(task_struct, task, cgroups) || is_exiting(task))
		return;
	if (leads_process(task))
		follow_huge_pages(task, to);
	/* A process lives on after its first thread. */
	if (leads_process(task) || is_exiting((__u64)READ(task_struct, task, group_leader))) {
		note_claim(task, claim, to, from);
		/* It may have exited, on another CPU, before there was an entry to forget. */
		if (claim && !READ(task_struct, task, signal, live.counter))
			forget_loose(record->pid);
	}
	move_task_io(task, from, to);
	if (from == to)
		return;
	if (claim && !from) /* what cron started has run for its user since it began */
		add_cpu_time(to, record->cpu_ns);
	record->group = group_key_of(to);
	add_tasks(to, 1);
	add_tasks(from, -1);
	if (leads_process(task))
		add_process(to, from);
}

/* Puts a task in the group that it now belongs in. No one waits: who had the turn looks again. */
VERIFIED_ONCE int regroup_task(__u64 task)
{
	struct task_record *record;
	__u8 taken = true;
	__u64 key = task;

	adopt_task(task);
	record = find_task(task);
	if (!record)
		return 0;
	for (int i = 0; i < REGROUP_TRIES; i++) {
		if ((int)bpf_map_update_elem(&regrouping, &key, &taken, BPF_NOEXIST) == -EEXIST)
			return 0;
		change_group(record, task);
		bpf_map_delete_elem(&regrouping, &key);
		if (is_exiting(task) ||
		    group_by_descent(task, group_number(record->group)) ==
			    group_number(record->group))
			return 0;
	}
	/* It counts in one group and lives in another. */
	mark_incomplete(group_number(record->group));
	return mark_incomplete(group_of_task(task));
}

/* Returns where to go on, or 0 at the end. */
VERIFIED_ONCE __u64 regroup_threads(__u64 link, __u64 head)
{
	for (int i = 0; i < THREAD_BATCH; i++) {
		if (!link || link == head)
			return 0;
		regroup_task(thread_at(link));
		link = read_word(link);
	}
	return link;
}

static __always_inline int regroup_process(__u64 task)
{
	__u64 head = thread_list(task), link = read_word(head);

	for (int i = 0; i < THREAD_BATCH; i++) {
		link = regroup_threads(link, head);
		if (!link)
			return 0;
	}
	return mark_incomplete(group_of_task(task));
}

static __always_inline void add_to_window(struct task_record *record, __u64 now_ns)
{
	__u64 windows = (now_ns >> WINDOW_SHIFT) - (record->settled_at_ns >> WINDOW_SHIFT);

	if (windows) {
		record->previous_window_cpu_ns = windows == 1 ? record->window_cpu_ns : 0;
		record->window_cpu_ns = 0;
	}
	record->window_cpu_ns += MIN(record->cpu_ns - record->settled_cpu_ns, WINDOW_NS);
	record->settled_cpu_ns = record->cpu_ns;
	record->settled_at_ns = now_ns;
}

/*
 * The slow half of charge_task(). Memory is taken by page faults, or without them by writes to
 * tmpfs, which move the cgroup's charge. A task that only computes writes to nothing shared.
 */
VERIFIED_ONCE int settle_task(__u64 task)
{
	struct task_record *record = find_task(task);
	__u64 memcg, mark;

	if (!record)
		return 0;
	add_to_window(record, bpf_ktime_get_ns());
	record->uid = task_uid(task);
	read_comm(record->comm, task);
	update_task_memory(record, task);
	if (!record->group.job)
		return 0;
	settle_task_io(record);
	follow_huge_pages(task, group_number(record->group));
	memcg = task_memcg(task);
	mark = ((READ(task_struct, task, min_flt) + READ(task_struct, task, maj_flt)) << 40) +
		charged_pages(memcg);
	if (mark == record->memory_mark)
		return 0;
	record->memory_mark = mark;
	return follow_memory(task, group_number(record->group));
}

/* Only for the CPU that runs the task. `cpu_ns` is the scheduler's count, which cpu.stat gets too.
 */
static __always_inline void charge_task(struct cpu_record *cpu, struct task_record *record,
					__u64 cpu_ns, bool is_last)
{
	__u64 used_ns = cpu_ns > record->cpu_ns ? cpu_ns - record->cpu_ns : 0;

	record->cpu_ns += used_ns;
	if (record->group.job)
		add_pending(cpu, record->group, used_ns, is_last);
	if (is_last && record->group.job) /* it has just freed its memory */
		follow_memory(record->address, group_number(record->group));
	else if (record->cpu_ns - record->settled_cpu_ns >= SETTLE_AFTER_NS)
		settle_task(record->address);
}

/* A thread that calls exec takes over the id of its process's first thread, which is ended. */
VERIFIED_ONCE int renumber_task(__u64 task, __u32 old_tid)
{
	struct task_record *record = task_record_of(old_tid);
	__u32 tid = READ(task_struct, task, pid);

	if (!record || record->address != task)
		return 0;
	forget_task(tid);
	if (insert_task_record(tid, record)) {
		count_failed_insert(group_number(record->group));
		return forget_task(old_tid);
	}
	return delete_task_record(old_tid);
}
