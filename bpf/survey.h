/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* The living processes that are worth recording. ballast-recording reads this, not the agent. */

#include "rows.h"

/* Set by the agent before each survey. With 0, every process is taken. */
__u64 surveyed_since_ns;

/* Most processes are, and their records say so at a fraction of the cost of a row. */
static __always_inline bool is_idle_and_small(struct task_struct *task)
{
	__u32 tid = task->pid;
	struct task_record *record = task_record_of(tid);
	__u64 links[2];

	if (!record || record->settled_at_ns >= surveyed_since_ns ||
	    record->memory.rss_bytes >= SURVEYED_FROM_BYTES)
		return false;
	/* A lone thread has the head of the list on both sides. */
	bpf_probe_read_kernel(links, sizeof(links), &task->thread_node);
	return links[0] == links[1];
}

SEC("iter/task")
int survey_processes(struct bpf_iter__task *context)
{
	struct task_struct *task = context->task;
	struct survey_row out = { .count = 1 };
	struct task_row *row;

	if (!task || task->pid != task->tgid || is_idle_and_small(task))
		return 0;
	out.start_ns = task->start_time;
	row = row_for(ROW_FOR_SURVEY);
	if (!row || out.start_ns >= survey_ns)
		return 0;
	start_row(row, address_of(task));
	add_process_to_row(address_of(task), ROW_FOR_SURVEY);
	if (!row->threads)
		return 0;
	out.pid = row->pid;
	out.uid = row->uid;
	out.job = row->group.job;
	out.cpu_ns = row->cpu_ns;
	out.rss_bytes = row->memory.rss_bytes;
	out.anon_bytes = row->memory.anon_bytes;
	out.swap_bytes = row->memory.swap_bytes;
	__builtin_memcpy(out.comm, row->comm, COMM_SIZE);
	bpf_seq_write(context->meta->seq, &out, sizeof(out));
	return 0;
}
