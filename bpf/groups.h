/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* Groups: which one a task is in, and counting toward it and each group around it. */

#include "compat.h"

#define CGROUP_DEPTH_LIMIT 32
#define HIERARCHIES_LIMIT 32

/* A CPU writes to a group's record once for this much CPU time, not at each switch. */
#define PENDING_LIMIT_NS (10 * NS_PER_MS)

static __always_inline struct group_record *find_group(__u64 group)
{
	return group ? bpf_map_lookup_elem(&jobs, &group) : NULL;
}

static __always_inline struct memory_record *find_memory(__u64 group)
{
	return bpf_map_lookup_elem(&job_memory, &group);
}

/* Visits a group and those around it, innermost first, leaving each one's number in `group`. */
#define for_each_enclosing(record, group)                                                \
	for (int depth_ = 0; depth_ < GROUP_DEPTH_LIMIT && (record = find_group(group)); \
	     depth_++, group = group_number(record->parent))

static __always_inline struct cgroup_key cgroup_key_of(__u64 cgroup)
{
	return (struct cgroup_key){
		.id = READ(cgroup, cgroup, kn, id),
		.hierarchy = READ(cgroup, cgroup, root, hierarchy_id),
	};
}

/* Once a cgroup is removed, its address may come to mean anything. */
static __always_inline bool cgroup_exists(const struct group_record *record)
{
	return READ(cgroup, record->cgroup_address, kn, id) == record->cgroup.id &&
		READ(cgroup, record->cgroup_address, self.flags) & CGROUP_ONLINE;
}

/* The nearest watched cgroup at or above this one. */
VERIFIED_ONCE __u64 group_of_cgroup(__u64 cgroup)
{
	struct cgroup_key key = { .hierarchy = READ(cgroup, cgroup, root, hierarchy_id) };
	struct node_record *state = node_record();

	if (!state || !(state->watched_hierarchies & hierarchy_bit(key.hierarchy)))
		return 0;
	for (int depth = 0; depth < CGROUP_DEPTH_LIMIT && cgroup; depth++) {
		struct group_key *group;

		key.id = READ(cgroup, cgroup, kn, id);
		group = bpf_map_lookup_elem(&cgroups, &key);
		if (group)
			return group_number(*group);
		cgroup = (__u64)READ(cgroup, cgroup, self.parent, cgroup);
	}
	return 0;
}

VERIFIED_ONCE __u64 newer_group(__u64 a, __u64 b)
{
	return group_key_of(b).job > group_key_of(a).job ? b : a;
}

/* A task has a cgroup in each hierarchy. If several are watched, the newest job has the task. */
VERIFIED_ONCE __u64 group_of_task(__u64 task)
{
	__u64 head = FIELD_ADDRESS(css_set, READ(task_struct, task, cgroups), cgrp_links);
	__u64 link = read_word(head), group = 0;

	for (int i = 0; i < HIERARCHIES_LIMIT && link && link != head; i++) {
		__u64 cgroup =
			(__u64)READ(cgrp_cset_link, link - OFFSET(cgrp_cset_link, cgrp_link), cgrp);

		group = newer_group(group, group_of_cgroup(cgroup));
		link = read_word(link);
	}
	return group;
}

VERIFIED_ONCE int group_encloses(__u64 outer, __u64 group)
{
	struct group_record *record;

	for_each_enclosing(record, group)
		if (group == outer)
			return true;
	return false;
}

VERIFIED_ONCE int add_cpu_time(__u64 group, __u64 cpu_ns)
{
	struct group_record *record;

	for_each_enclosing(record, group)
		atomic_add(&record->cpu_ns, cpu_ns);
	return 0;
}

VERIFIED_ONCE int add_tasks(__u64 group, __s64 count)
{
	struct group_record *record;

	for_each_enclosing(record, group)
		atomic_add(&record->tasks, count);
	return 0;
}

/* A process is new to the groups that did not hold it where it came from. */
VERIFIED_ONCE int add_process(__u64 group, __u64 came_from)
{
	struct group_record *record;

	for_each_enclosing(record, group) {
		if (group_encloses(group, came_from))
			break;
		atomic_add(&record->processes, 1);
	}
	return 0;
}

VERIFIED_ONCE int mark_incomplete(__u64 group)
{
	struct group_record *record;

	for_each_enclosing(record, group)
		record->incomplete = true;
	return 0;
}

static __always_inline int count_failed_insert(__u64 group)
{
	struct node_record *state = node_record();

	if (state)
		atomic_add(&state->failed_inserts, 1);
	return mark_incomplete(group);
}

VERIFIED_ONCE int tell_agent(__u64 group)
{
	struct node_record *state = node_record();

	if (bpf_ringbuf_output(&events, &group, sizeof(group), 0) && state)
		atomic_add(&state->lost_events, 1);
	return 0;
}

/* The slot is emptied first: the agent, which reads groups before slots, never counts twice. */
static __always_inline void flush_pending(struct pending_time *slot)
{
	__u64 cpu_ns = slot->cpu_ns;

	slot->cpu_ns = 0;
	compiler_barrier();
	if (cpu_ns)
		add_cpu_time(group_number(slot->group), cpu_ns);
}

/* The group's own, or else the one that was taken longest ago. */
static __always_inline struct pending_time *slot_for(struct cpu_record *cpu, struct group_key group)
{
	struct pending_time *slot;

	for (int i = 0; i < PENDING_SLOTS; i++)
		if (group_number(cpu->pending[i].group) == group_number(group))
			return &cpu->pending[i];
	slot = &cpu->pending[cpu->slots_taken++ % PENDING_SLOTS];
	flush_pending(slot);
	slot->group = group;
	return slot;
}

static __always_inline void add_pending(struct cpu_record *cpu, struct group_key group,
					__u64 cpu_ns, bool flush)
{
	struct pending_time *slot = slot_for(cpu, group);

	slot->cpu_ns += cpu_ns;
	if (flush || slot->cpu_ns >= PENDING_LIMIT_NS)
		flush_pending(slot);
}
