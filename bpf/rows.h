/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* Rows for `ballast tasks`: threads and processes that live, and processes that have ended. */

#include "ended.h"
#include "tasks.h"

#define PPM 1000000

/* More than any tick leaves unsettled: the task runs on a CPU whose tick is stopped. */
#define TICKLESS_AFTER_NS (50 * NS_PER_MS)

VERIFIED_ONCE __u64 task_load_ppm(__u64 task)
{
	struct task_record *record = find_task(task);
	__u64 now_ns = bpf_ktime_get_ns(), cpu_ns = task_cpu_ns(task);
	__u64 age_ns = now_ns - READ(task_struct, task, start_time);
	__u64 kept_ns = WINDOW_NS - now_ns % WINDOW_NS, used_ns = 0, windows;

	if (age_ns < WINDOW_NS)
		return MIN(cpu_ns * PPM / (age_ns + 1), PPM);
	if (!record)
		return 0;
	if (cpu_ns > record->settled_cpu_ns + TICKLESS_AFTER_NS)
		return MIN((cpu_ns - record->settled_cpu_ns) /
				   ((now_ns - record->settled_at_ns) / PPM + 1),
			   PPM);

	/* The last second is this window so far, and the rest of its length from the one before. */
	windows = (now_ns >> WINDOW_SHIFT) - (record->settled_at_ns >> WINDOW_SHIFT);
	if (windows == 0)
		used_ns = record->window_cpu_ns +
			(record->previous_window_cpu_ns * kept_ns >> WINDOW_SHIFT);
	else if (windows == 1)
		used_ns = record->window_cpu_ns * kept_ns >> WINDOW_SHIFT;
	return MIN(used_ns * PPM >> WINDOW_SHIFT, PPM);
}

/* The row being made. Each use is one program's, which never runs twice at once on a CPU. */
enum row_use {
	ROW_FOR_EXIT,
	ROW_FOR_LAST_SWITCH,
	ROW_FOR_SURVEY, /* this and what follows is of a process that lives */
	ROW_FOR_LISTING,
};

MAP(exit_row, PERCPU_ARRAY, __u32, struct task_row, ROW_FOR_LISTING, 0);
struct task_row listing_row;
__u64 listing_thread; /* the one that gave that row its memory */

static __always_inline struct task_row *row_for(__u32 use)
{
	return use == ROW_FOR_LISTING ? &listing_row : bpf_map_lookup_elem(&exit_row, &use);
}

static __always_inline void start_row(struct task_row *row, __u64 task)
{
	__builtin_memset(row, 0, sizeof(*row));
	row->pid = READ(task_struct, task, tgid);
	row->tid = READ(task_struct, task, pid);
	row->uid = task_uid(task);
	read_comm(row->comm, task);
}

/* A followed cgroup's tasks are shown in the step that they came from. */
VERIFIED_ONCE __u64 shown_group(__u64 group)
{
	struct group_record *record = group_is_followed_cgroup(group) ? find_group(group) : NULL;

	return record ? group_number(record->parent) : group;
}

/* Threads share their memory, so the first that still has it gives it, and the group too. */
VERIFIED_ONCE int add_thread_to_row(__u64 task, __u32 use)
{
	struct task_row *row = row_for(use);
	struct task_record *record;

	if (!row)
		return 0;
	row->cpu_ns += task_cpu_ns(task);
	if (use < ROW_FOR_SURVEY || is_exiting(task))
		return 0;
	if (use == ROW_FOR_LISTING)
		row->load_ppm += task_load_ppm(task);
	if (row->threads++)
		return 0;
	record = find_task(task);
	row->group = group_key_of(
		shown_group(record ? group_number(record->group) : group_of_task(task)));
	read_task_memory(&row->memory, task);
	if (use == ROW_FOR_LISTING)
		listing_thread = task;
	return 0;
}

/* Returns where to go on, or 0 at the end. */
VERIFIED_ONCE __u64 add_threads_to_row(__u64 link, __u64 head, __u32 use)
{
	for (int i = 0; i < THREAD_BATCH; i++) {
		if (!link || link == head)
			return 0;
		add_thread_to_row(thread_at(link), use);
		link = read_word(link);
	}
	return link;
}

VERIFIED_ONCE int add_process_to_row(__u64 task, __u32 use)
{
	__u64 head = thread_list(task), link = read_word(head);
	struct task_row *row = row_for(use);

	if (!row)
		return 0;
	row->cpu_ns = READ(task_struct, task, signal, sum_sched_runtime); /* of ended threads */
	for (int i = 0; i < THREAD_BATCH && link; i++)
		link = add_threads_to_row(link, head, use);
	return 0;
}

static __always_inline __u32 process_exit_status(__u64 task)
{
	if (READ(task_struct, task, signal, flags) & SIGNAL_GROUP_EXIT)
		return READ(task_struct, task, signal, group_exit_code);
	return READ(task_struct, task, group_leader, exit_code);
}

/* `task` is the process's last thread. Its own CPU time is added by finish_exit_row(). */
VERIFIED_ONCE int keep_exit_row(__u64 task, __u32 use)
{
	struct task_record *record = find_task(task);
	struct task_row *row = row_for(use);
	__u64 peak_pages = READ(task_struct, task, signal, maxrss);

	if (!record || !row)
		return 0;
	start_row(row, task);
	read_comm(row->comm, (__u64)READ(task_struct, task, group_leader));
	add_process_to_row(task, use);
	row->cpu_ns -= MIN(task_cpu_ns(task), row->cpu_ns);
	row->group = group_key_of(shown_group(group_number(record->group)));
	row->exit_ns = bpf_ktime_get_ns();
	row->exit_status = process_exit_status(task);
	row->was_surveyed = READ(task_struct, task, group_leader, start_time) < survey_ns;

	/* The kernel's peak is exact, but may be from before exec, and so the parent's. */
	update_task_memory(record, task);
	row->memory.rss_peak_bytes = record->memory.rss_peak_bytes;
	if (peak_pages > record->pre_exec_peak_pages)
		raise_peak(&row->memory.rss_peak_bytes, pages_to_bytes(peak_pages));
	return (int)bpf_map_update_elem(&exits, &row->pid, row, BPF_ANY);
}

VERIFIED_ONCE int finish_exit_row(__u32 pid, __u32 tid, __u64 cpu_ns)
{
	struct task_row *row = bpf_map_lookup_elem(&exits, &pid);

	if (row && row->tid == tid) {
		row->cpu_ns += cpu_ns;
		row->tid = 0;
		add_to_ended(pid);
	}
	return 0;
}
