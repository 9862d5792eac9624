/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/*
 * The memory that a job holds beyond its own cgroup. A cgroup that only its processes have moved to
 * is followed: it is a group inside the job's, and its figures are added whole. Any other process
 * is loose, and adds the heap that it has taken since it came.
 *
 * Two CPUs may add one change twice. It goes to the giver's entry too, so the next look takes it
 * off again.
 */

#include "memory.h"

/* Visits the group and those around it that are of the same job. */
#define for_each_of_job(record, group)                                                       \
	for (__u32 job_ = group_key_of(group).job, depth_ = 0; depth_ < GROUP_DEPTH_LIMIT && \
	     group_key_of(group).job == job_ && (record = find_group(group));                \
	     depth_++, group = group_number(record->parent))

static const struct outside_record nothing_outside;

VERIFIED_ONCE int open_outside(__u64 group)
{
	struct group_record *record;

	for_each_of_job(record, group) {
		struct memory_record *memory = find_memory(group);

		if (!memory || find_outside(group))
			continue;
		bpf_map_update_elem(&outside, &group, &nothing_outside, BPF_NOEXIST);
		memory->has_outside = true;
		if (!find_outside(group))
			mark_incomplete(group);
	}
	return 0;
}

VERIFIED_ONCE int add_outside(__u64 group, __u64 use, __s64 bytes)
{
	struct group_record *record;

	for_each_of_job(record, group) {
		__s64 *sum = find_outside_bytes(group, use);

		if (sum)
			atomic_add(sum, bytes);
	}
	return 0;
}

VERIFIED_ONCE int sound_alarm(__u64 group)
{
	struct outside_record *sums = find_outside(group);
	struct group_record *record = find_group(group);

	if (!record || !sums || !sums->alarm_bytes ||
	    record->anon_bytes + record->swap_bytes <= sums->alarm_bytes)
		return 0;
	sums->alarm_bytes = 0;
	return tell_agent(group);
}

/* After what they hold outside has changed. */
VERIFIED_ONCE int record_sums(__u64 group)
{
	struct group_record *record;

	for_each_of_job(record, group) {
		if (memcg_if_it_exists(group))
			add_to_estimate(group, 0, bpf_ktime_get_ns());
		else
			record_outside_alone(group);
		sound_alarm(group);
	}
	return 0;
}

/* Returns whether anything has changed. */
VERIFIED_ONCE int give_to_job(__u64 group, __u64 use, __s64 bytes)
{
	__s64 *given = find_outside_bytes(group, use);

	if (!given || *given == bytes)
		return false;
	add_outside(group, use, bytes - *given);
	return true;
}

/* Adds a followed cgroup's latest figures to its job's, or with `gone` takes them off. */
VERIFIED_ONCE int pass_to_job(__u64 group, __u64 gone)
{
	struct group_record *record = find_group(group);
	__u64 kept = gone ? 0 : ~0ULL;

	if (!record)
		return 0;
	if (give_to_job(group, USE_CHARGED, record->memory_bytes & kept) +
	    give_to_job(group, USE_HEAP, record->anon_bytes & kept) +
	    give_to_job(group, USE_SHMEM, record->shmem_bytes & kept) +
	    give_to_job(group, USE_CACHE, record->cache_bytes & kept) +
	    give_to_job(group, USE_SWAP, record->swap_bytes & kept))
		record_sums(group_number(record->parent));
	return 0;
}

VERIFIED_ONCE int add_loose(__u64 group, __s64 processes, __s64 heap_bytes, __s64 swap_bytes)
{
	struct group_record *record;

	for_each_of_job(record, group) {
		struct outside_record *sums = find_outside(group);

		if (!sums)
			continue;
		atomic_add(&sums->loose_processes, processes);
		atomic_add(&sums->loose_bytes, heap_bytes);
		atomic_add(&sums->bytes[USE_CHARGED], heap_bytes);
		atomic_add(&sums->bytes[USE_HEAP], heap_bytes);
		atomic_add(&sums->bytes[USE_SWAP], swap_bytes);
		raise_peak(&sums->loose_peak_bytes, MAX(sums->loose_bytes, 0LL));
	}
	return 0;
}

static __always_inline struct loose_process *find_loose(__u32 pid)
{
	return bpf_map_lookup_elem(&loose, &pid);
}

/* Returns the group whose sums have changed, or 0. */
VERIFIED_ONCE __u64 measure_loose(__u64 task)
{
	struct loose_process *process = find_loose(READ(task_struct, task, tgid));
	__u64 mm = (__u64)READ(task_struct, task, mm);
	__s64 heap_bytes, swap_bytes;

	if (!process || !mm || !process->group.job)
		return 0;
	heap_bytes = mm_bytes(mm, MM_COUNTER_ANON);
	process->base_bytes = MIN(process->base_bytes, heap_bytes);
	heap_bytes -= process->base_bytes + process->heap_bytes;
	swap_bytes = mm_bytes(mm, MM_COUNTER_SWAP) - process->swap_bytes;
	if (process->has_moved_in) {
		heap_bytes = MIN(heap_bytes, 0LL);
		swap_bytes = MIN(swap_bytes, 0LL);
	}
	if (!heap_bytes && !swap_bytes)
		return 0;
	atomic_add(&process->heap_bytes, heap_bytes);
	atomic_add(&process->swap_bytes, swap_bytes);
	add_loose(group_number(process->group), 0, heap_bytes, swap_bytes);
	return group_number(process->group);
}

VERIFIED_ONCE int forget_loose(__u32 pid)
{
	struct loose_process *found = find_loose(pid), process;

	if (!found)
		return 0;
	process = *found;
	if (!bpf_map_delete_elem(&loose, &pid))
		add_loose(group_number(process.group), process.has_moved_in - 1,
			  -process.heap_bytes, -process.swap_bytes);
	return 0;
}

/* Returns the group whose memory cgroup holds this one's. */
VERIFIED_ONCE __u64 follow_group_memory(__u64 group, __u64 serial, __u64 now_ns)
{
	struct group_record *record = find_group(group);
	struct memory_record *memory = find_memory(group);

	if (!record || !memory)
		return record ? group_number(record->parent) : 0;
	add_to_estimate(group, serial, now_ns);
	if (memory->has_outside)
		sound_alarm(group);
	if (!group_is_followed_cgroup(group))
		return group_number(record->parent);
	pass_to_job(group, false);
	return group_of_cgroup((__u64)READ(cgroup, record->cgroup_address, self.parent, cgroup));
}

/* After that task, which is in that group, has run on this CPU. */
VERIFIED_ONCE int follow_memory(__u64 task, __u64 group)
{
	__u64 memcg = task_memcg(task), now_ns = bpf_ktime_get_ns();
	__u64 serial = READ(mem_cgroup, memcg, css.serial_nr);
	struct memory_record *memory = find_memory(group);
	struct memcg_tally *tally;

	/* A loose task's tally is for the groups that its cgroup is in. */
	if (memory && memory->has_outside) {
		record_sums(measure_loose(task));
		group = group_of_task(task);
	}
	if (!serial || !group || !look_at_tally(memcg, serial, now_ns))
		serial = 0;
	for (int depth = 0; depth < GROUP_DEPTH_LIMIT && group; depth++)
		group = follow_group_memory(group, serial, now_ns);
	tally = find_tally(serial);
	if (tally)
		tally->in_use = false;
	return 0;
}
