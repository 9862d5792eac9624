/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/*
 * The bytes that a group reads and writes. The kernel counts them for each task, and we pass on
 * what that count has grown by. A task with no entry in `task_io` has passed on nothing, so a full
 * map only puts that off until the task ends.
 *
 * Several network file systems leave the count alone, or add to it from other threads. There, what
 * a call returns takes the place of whatever the kernel counted during the call.
 */

#include "groups.h"
#include "io_maps.h"

MAP(io_version, ARRAY, __u32, __u32, 1, 0);
MAP(job_io, HASH, struct group_key, struct io_record, 0, 0);
MAP(task_io, HASH, __u64, struct task_io, 0, 0);
MAP(file_calls, HASH, __u64, struct file_call, 0, 0);

static __always_inline struct io_record *find_io(__u64 group)
{
	return bpf_map_lookup_elem(&job_io, &group);
}

static __always_inline struct task_io kernel_io(__u64 task)
{
	return (struct task_io){ {
		[IO_READ] = task_io_bytes(task, false),
		[IO_WRITE] = task_io_bytes(task, true),
	} };
}

VERIFIED_ONCE int add_io(__u64 group, __s64 read_bytes, __s64 written_bytes, __u64 is_guess)
{
	struct group_record *record;

	for_each_enclosing(record, group) {
		struct io_record *io = find_io(group);

		if (!io)
			continue;
		atomic_add(&io->bytes[IO_READ], read_bytes);
		atomic_add(&io->bytes[IO_WRITE], written_bytes);
		if (is_guess)
			io->incomplete = true;
	}
	return 0;
}

/*
 * A move may come here together with the task, and add one growth twice. It goes to the task's
 * entry too, so the next look takes it off again.
 */
VERIFIED_ONCE int count_task_io(__u64 task, __u64 group, __u64 is_last)
{
	struct task_io growth = kernel_io(task), none = {}, *entry;
	__u64 key = task;

	if (!growth.counted[IO_READ] && !growth.counted[IO_WRITE])
		return 0;
	entry = bpf_map_lookup_elem(&task_io, &key);
	if (!entry && !is_last) {
		bpf_map_update_elem(&task_io, &key, &none, BPF_NOEXIST);
		entry = bpf_map_lookup_elem(&task_io, &key);
		if (!entry)
			return -E2BIG;
	}
	if (entry) {
		growth.counted[IO_READ] -= entry->counted[IO_READ];
		growth.counted[IO_WRITE] -= entry->counted[IO_WRITE];
		atomic_add(&entry->counted[IO_READ], growth.counted[IO_READ]);
		atomic_add(&entry->counted[IO_WRITE], growth.counted[IO_WRITE]);
	}
	if (growth.counted[IO_READ] || growth.counted[IO_WRITE])
		add_io(group, growth.counted[IO_READ], growth.counted[IO_WRITE], false);
	return 0;
}

/* What the call gave; or if its return was not seen, NO_RESULT. */
#define NO_RESULT (-(1LL << 32))

/* The kernel follows only so many returns at once. Without one, the call is taken to succeed. */
VERIFIED_ONCE int end_file_call(__u64 task, __u64 group, __s64 result)
{
	__u64 key = task;
	struct file_call *found = bpf_map_lookup_elem(&file_calls, &key), call;
	__s64 bytes, twice;
	bool writes;

	if (!found)
		return 0;
	call = *found;
	if (bpf_map_delete_elem(&file_calls, &key))
		return 0;
	writes = call.direction == IO_WRITE;
	twice = task_io_bytes(task, writes) - call.kernel_bytes;
	if (result == NO_RESULT) /* some of that may be from after the call */
		bytes = MAX(call.expected_bytes - twice, 0);
	else
		bytes = (result == -EIOCBQUEUED ? call.expected_bytes : MAX(result, 0)) - twice;
	if (twice)
		count_task_io(task, group, false);
	return add_io(group, writes ? 0 : bytes, writes ? bytes : 0, result == NO_RESULT && twice);
}

/* For a task that is new to us, or to groups: what it has done so far is no group's. */
VERIFIED_ONCE int start_task_io(__u64 task, __u64 group)
{
	struct task_io past = kernel_io(task);
	__u64 key = task;

	bpf_map_delete_elem(&file_calls, &key);
	if (!group || (!past.counted[IO_READ] && !past.counted[IO_WRITE]))
		bpf_map_delete_elem(&task_io, &key);
	else if (bpf_map_update_elem(&task_io, &key, &past, BPF_ANY))
		add_io(group, 0, 0, true);
	return 0;
}

/* Before the task's group changes. The two may be the same. */
VERIFIED_ONCE int move_task_io(__u64 task, __u64 from, __u64 to)
{
	/* With no room to note what it has passed on, all its bytes will go to the new group. */
	if (from && count_task_io(task, from, false) && from != to) {
		add_io(from, 0, 0, true);
		add_io(to, 0, 0, true);
	}
	if (!from && to)
		start_task_io(task, to);
	return 0;
}

/* Once for each task: with its entries gone, another look would count it all again. */
static __always_inline void end_task_io(__u64 task, __u64 group)
{
	end_file_call(task, group, NO_RESULT);
	count_task_io(task, group, true);
	bpf_map_delete_elem(&task_io, &task);
}

static __always_inline void settle_task_io(const struct task_record *record)
{
	if (!record->exiting)
		count_task_io(record->address, group_number(record->group), false);
}
