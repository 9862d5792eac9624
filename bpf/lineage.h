/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* Where a task's descent, and not its cgroup, says which group it is in.
 * See docs/reference/following.md. */

#include "outside.h"

/* A process that is moved leaves its memory charged where it was. Less than this is let go. */
#define LEFT_BEHIND_BYTES (1 << 20)

/* So that one job or one crontab cannot fill the map. */
#define LOOSE_PER_JOB 512

static __always_inline __u32 task_uid(__u64 task)
{
	return READ(cred, READ(task_struct, task, real_cred), uid.val);
}

VERIFIED_ONCE int group_flags(__u64 group)
{
	struct memory_record *memory = group ? find_memory(group) : NULL;

	return memory ? memory->flags : 0;
}

/* The step or job that keeps this group's tasks wherever they go, or 0. */
VERIFIED_ONCE __u64 follower_of(__u64 group)
{
	struct group_record *record;

	for_each_of_job(record, group)
		if (group_flags(group) & FOLLOWS_USERS)
			return group;
	return 0;
}

/* The lowest uid that is a person's, if this is a cgroup of cron or at. Or else 0. */
VERIFIED_ONCE __u64 cron_min_uid(__u64 cgroup)
{
	struct cgroup_key key = cgroup_key_of(cgroup);
	__u32 *min_uid = bpf_map_lookup_elem(&cron_services, &key);

	return min_uid ? *min_uid : 0;
}

/* For a task that no cgroup puts in a group. One that becomes root stays with its user. */
VERIFIED_ONCE __u64 group_of_cron_task(__u64 task, __u64 from)
{
	__u64 min_uid = cron_min_uid((__u64)READ(task_struct, task, cgroups, dfl_cgrp)) ?:
		cron_min_uid((__u64)READ(mem_cgroup, task_memcg(task), css.cgroup));
	__u32 uid = task_uid(task);
	struct group_key *group;

	if (!min_uid)
		return 0;
	if (group_flags(from) & TAKES_CRON)
		return from;
	if (uid < min_uid)
		return 0;
	group = bpf_map_lookup_elem(&cron_users, &uid);
	return group && group_flags(group_number(*group)) & TAKES_CRON ? group_number(*group) :
									 group_number(NO_GROUP_YET);
}

/* No runtime asks for the root cgroup. Only root can put a task there, to free it of its job. */
VERIFIED_ONCE int is_in_root_cgroup(__u64 task)
{
	__u64 cgroup = (__u64)READ(mem_cgroup, task_memcg(task), css.cgroup);

	if (!READ(cgroup, cgroup, root, hierarchy_id))
		cgroup = (__u64)READ(task_struct, task, cgroups, dfl_cgrp);
	return !READ(cgroup, cgroup, level);
}

/*
 * The group that claims a task which was in `from`, or whose parent is, against the one that its
 * cgroups give. 0 if there is none. Another job that follows its tasks takes this one over.
 */
VERIFIED_ONCE __u64 claim_on_task(__u64 task, __u64 from, __u64 by_cgroup)
{
	__u64 follower = from == by_cgroup ? 0 : follower_of(from);

	if (follower && group_key_of(follower).job != group_key_of(by_cgroup).job &&
	    !follower_of(by_cgroup) && (task_uid(task) || group_flags(follower) & FOLLOWS_ROOT))
		return is_in_root_cgroup(task) ? 0 : follower;
	return by_cgroup ? 0 : group_of_cron_task(task, from);
}

static __always_inline __u64 claimed_group(__u64 claim, __u64 by_cgroup)
{
	return group_key_of(claim).job ? claim : by_cgroup;
}

VERIFIED_ONCE __u64 group_by_descent(__u64 task, __u64 from)
{
	__u64 by_cgroup = group_of_task(task);

	return claimed_group(claim_on_task(task, from, by_cgroup), by_cgroup);
}

VERIFIED_ONCE int has_room_for_loose(__u64 group)
{
	struct outside_record *sums =
		find_outside(group_number((struct group_key){ group_key_of(group).job, -1 }));

	return !sums || sums->loose_processes < LOOSE_PER_JOB;
}

/*
 * Keeps a process's entry in `loose` true to the claim on it. `to` is its group. With `counted`,
 * the heap that it has now is in some figure already.
 */
VERIFIED_ONCE int note_claim(__u64 task, __u64 claim, __u64 to, __u64 counted)
{
	__u64 group = claimed_group(claim, 0);
	struct loose_process process = { .group = group_key_of(group), .uid = task_uid(task) };
	__u32 pid = READ(task_struct, task, tgid);
	struct loose_process *before = find_loose(pid);

	/* A cgroup that is followed from now on has that heap in its own figures. */
	if (before && !claim && before->heap_bytes >= LEFT_BEHIND_BYTES &&
	    (before->has_moved_in || !group_is_followed_cgroup(to))) {
		if (!before->has_moved_in)
			add_loose(group_number(before->group), -1, 0, 0);
		before->has_moved_in = true;
		return 0;
	}
	if (before && claim && !before->has_moved_in && group_number(before->group) == group)
		return 0;
	if (before && !before->has_moved_in)
		process.base_bytes = before->base_bytes;
	else if (counted && claim)
		process.base_bytes = mm_bytes((__u64)READ(task_struct, task, mm), MM_COUNTER_ANON);
	if (before)
		forget_loose(pid);
	if (!claim)
		return 0;
	process.from_cron = !follower_of(group);
	open_outside(group);
	if (has_room_for_loose(group) && !bpf_map_update_elem(&loose, &pid, &process, BPF_NOEXIST))
		add_loose(group, 1, 0, 0);
	else if (!find_loose(pid))
		mark_incomplete(group);
	measure_loose(task);
	return 0;
}

/* Such a program's work is done outside the job, which only the agent can find out and say. */
VERIFIED_ONCE int note_client(__u64 task, __u64 group)
{
	char comm[COMM_SIZE] = {};
	struct group_record *record;
	__u32 *found, place;

	bpf_probe_read_kernel_str(comm, COMM_SIZE, (void *)FIELD_ADDRESS(task_struct, task, comm));
	found = bpf_map_lookup_elem(&clients, comm);
	if (!found)
		return 0;
	place = *found;
	for_each_of_job(record, group) {
		struct memory_record *memory = find_memory(group);

		if (memory && place < CLIENT_KINDS)
			memory->ran_client[place] = true;
	}
	return 0;
}
