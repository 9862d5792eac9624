/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/*
 * Kprobes on the read_iter and write_iter of the file systems that user/measure/file_calls.c lists.
 * No other file, pipe or socket passes through them.
 */

#include "tasks.h"

/* Linux 5.10 cannot pin a kprobe, but it can pin a map that holds one. */
MAP(file_probes, PERF_EVENT_ARRAY, __u32, __u32, 0, BPF_F_PRESERVE_ELEMS);

/* 0 for a task that is in none, or whose count is closed. */
static __always_inline __u64 io_group(__u64 task)
{
	struct task_record *record = find_task(task);

	return record && !record->exiting ? group_number(record->group) : 0;
}

static __always_inline int begin_file_call(void *context, enum io_direction direction)
{
	__u64 task = bpf_get_current_task(), group = io_group(task), iocb;
	struct file_call call = { .direction = direction }, *open;
	__s64 position;

	if (!group)
		return 0;
	iocb = probed_argument(context, 0);
	position = READ(kiocb, iocb, ki_pos);
	call.expected_bytes = READ(iov_iter, probed_argument(context, 1), count);
	call.mark = position + call.expected_bytes + direction + task_io_calls(task);
	open = bpf_map_lookup_elem(&file_calls, &task);
	if (open && open->mark == call.mark) /* the last agent's program has seen it too */
		return 0;
	end_file_call(task, group, NO_RESULT);
	if (direction == IO_READ)
		call.expected_bytes =
			MIN(call.expected_bytes,
			    MAX(READ(kiocb, iocb, ki_filp, f_inode, i_size) - position, 0));
	call.kernel_bytes = task_io_bytes(task, direction == IO_WRITE);
	if (bpf_map_update_elem(&file_calls, &task, &call, BPF_NOEXIST))
		add_io(group, 0, 0, true);
	return 0;
}

SEC("kprobe")
int begin_read(void *context)
{
	return begin_file_call(context, IO_READ);
}

SEC("kprobe")
int begin_write(void *context)
{
	return begin_file_call(context, IO_WRITE);
}

SEC("kretprobe")
int end_call(void *context)
{
	__u64 task = bpf_get_current_task(), group = io_group(task);

	if (group)
		end_file_call(task, group, probed_result(context));
	return 0;
}

/* On module_load, while the agent runs. An event for no group makes it look for file systems. */
SEC("raw_tp")
int notice_module(void *unused)
{
	return tell_agent(0);
}
