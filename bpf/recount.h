/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/*
 * A group's memory as the agent samples it; no hook comes here. An estimate lacks what other
 * cgroups' tasks have done since the last flush, so a small group is added up from all its parts.
 */

#include "outside.h"

/* That visits each memory cgroup of the group on each CPU, for up to this many pairs. */
#define RECOUNT_PAIRS_LIMIT 4096
#define RECOUNT_CGROUPS_LIMIT 512

VERIFIED_ONCE __s64 unflushed_on_cpu(__u64 statistics, __u64 cpu)
{
	if (cpu >= MAPS_CPUS_LIMIT || !cpu_offsets[cpu])
		return 0;
	statistics += cpu_offsets[cpu];
	if (!memcg_totals_lag()) /* what is left over from the last batch */
		return read_word(FIELD_ADDRESS(memcg_vmstats_percpu___5_10, statistics, stat));
	return read_word(FIELD_ADDRESS(memcg_vmstats_percpu, statistics, state)) -
		read_word(FIELD_ADDRESS(memcg_vmstats_percpu, statistics, state_prev));
}

/* What one memory cgroup has counted and not yet passed up. */
VERIFIED_ONCE __s64 unflushed(__u64 memcg, __u64 index)
{
	__u64 statistics = (__u64)READ(mem_cgroup, memcg, vmstats_percpu) + index * sizeof(long);
	__s64 pages = 0;

	if (memcg_totals_lag())
		pages = read_word(
			FIELD_ADDRESS(memcg_vmstats, memcg_vmstats(memcg), state_pending) +
			index * sizeof(long));
	for (__u32 cpu = 0; cpu < cpu_count; cpu++)
		pages += unflushed_on_cpu(statistics, cpu);
	return pages;
}

/* Parents come before their children. A memory cgroup starts with its cgroup_subsys_state. */
VERIFIED_ONCE __u64 next_descendant(__u64 css, __u64 top)
{
	__u64 head = FIELD_ADDRESS(cgroup_subsys_state, css, children);
	__u64 link = read_word(head);

	for (int depth = 0; depth < CGROUP_DEPTH_LIMIT && link; depth++) {
		if (link != head)
			return link - OFFSET(cgroup_subsys_state, sibling);
		if (css == top)
			break;
		link = read_word(FIELD_ADDRESS(cgroup_subsys_state, css, sibling));
		css = (__u64)READ(cgroup_subsys_state, css, parent);
		head = FIELD_ADDRESS(cgroup_subsys_state, css, children);
	}
	return 0;
}

VERIFIED_ONCE __s64 unflushed_in_tree(__u64 top, __u64 index)
{
	__u64 memcg = top;
	__s64 pages = 0;

	for (int i = 0; i < RECOUNT_CGROUPS_LIMIT && memcg; i++) {
		pages += unflushed(memcg, index);
		memcg = next_descendant(memcg, top);
	}
	return pages;
}

static __always_inline bool is_small(const struct group_record *record)
{
	__u64 cgroups = 1 + READ(cgroup, record->cgroup_address, nr_descendants) +
		READ(cgroup, record->cgroup_address, nr_dying_descendants);

	return cgroups <= RECOUNT_CGROUPS_LIMIT && cgroups * cpus_seen <= RECOUNT_PAIRS_LIMIT;
}

/* False if a flush moved the totals meanwhile. */
static __always_inline bool recount(__u64 memcg, struct memory_estimate *ret)
{
	struct memory_stats flushed = read_stats(memcg_totals(memcg)), after;
	struct stat_indexes index = memcg_stat_indexes();

	*ret = (struct memory_estimate){ .stats = flushed };
	ret->stats.of[STAT_ANON] += unflushed_in_tree(memcg, index.anon);
	ret->stats.of[STAT_FILE] += unflushed_in_tree(memcg, index.file);
	ret->stats.of[STAT_SHMEM] += unflushed_in_tree(memcg, index.shmem);
	after = read_stats(memcg_totals(memcg));
	/* Totals that do not lag move all the time in a busy group, and by only a batch. */
	return !memcg_totals_lag() || !stats_differ(&after, &flushed);
}

/* Brings a group's memory figures up to date. Of one that is idle, the charge tells a change. */
VERIFIED_ONCE int sample_memory(__u64 group, __u64 is_idle)
{
	struct memory_record *memory = find_memory(group);
	struct group_record *record = find_group(group);
	struct memory_estimate estimate;
	bool small;
	__u64 memcg;

	if (!record || !memory)
		return -ENOENT;
	memcg = memcg_if_it_exists(group);
	if (!memcg && memory->has_outside)
		return record_outside_alone(group);
	if (!memcg) {
		record->memory_bytes = record->anon_bytes = record->shmem_bytes = 0;
		record->cache_bytes = record->swap_bytes = 0;
		return 0;
	}
	small = is_small(record);
	if (small && is_idle && !record->swap_bytes && record->memory_source != MEMORY_UNKNOWN &&
	    pages_to_bytes(charged_pages(memcg)) == record->memory_bytes)
		return 0;
	estimate_memory(memory, memcg, NULL, bpf_ktime_get_ns(), &estimate);
	if (small && !recount(memcg, &estimate))
		return -EAGAIN;
	record_memory(record, memory->has_outside ? group : 0, memcg, &estimate, false);
	return 0;
}
