/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/*
 * Which limit caused an out-of-memory kill. The tracepoint does not say, but the kernel kills only
 * once it has reclaimed all that it can, so a cgroup that is still at its limit is the cause.
 */

#include "memory.h"

/* Victims that follow one another closely have one cause, and the later find memory freed. */
#define ONE_SHORTAGE_NS (200 * NS_PER_MS)

/* Other tasks may free a little while the kernel chooses its victim and writes its log. */
static __always_inline bool counter_is_full(__u64 counter)
{
	__s64 limit = READ(page_counter, counter, max);

	return READ(page_counter, counter, usage.counter) >= limit - (limit >> 5);
}

static __always_inline __u64 memcg_parent(__u64 memcg)
{
	return (__u64)READ(mem_cgroup, memcg, css.parent);
}

static __always_inline __s64 memcg_level(__u64 memcg)
{
	return READ(mem_cgroup, memcg, css.cgroup, level);
}

/* Under cgroup v1 the counter of swap holds memory too, and is a second limit on it. */
VERIFIED_ONCE int memcg_is_full(__u64 memcg)
{
	return counter_is_full(FIELD_ADDRESS(mem_cgroup, memcg, memory)) ||
		(READ(mem_cgroup, memcg, css.cgroup, root, hierarchy_id) &&
		 counter_is_full(FIELD_ADDRESS(mem_cgroup, memcg, swap)));
}

/* The nearest at or above this one, or 0. */
VERIFIED_ONCE __u64 find_full_memcg(__u64 memcg)
{
	for (int depth = 0; depth < CGROUP_DEPTH_LIMIT && memcg; depth++) {
		if (memcg_is_full(memcg))
			return memcg;
		memcg = memcg_parent(memcg);
	}
	return 0;
}

/* With no branch on the limits, each of which would double the verifier's work. */
VERIFIED_ONCE __u64 lowest_limit_from(__u64 memcg)
{
	__s64 pages = READ(mem_cgroup, memcg, memory.max);

	for (int depth = 0; depth < CGROUP_DEPTH_LIMIT && memcg; depth++) {
		pages -= positive_part(pages - (__s64)READ(mem_cgroup, memcg, memory.max));
		memcg = memcg_parent(memcg);
	}
	return pages_to_bytes(pages);
}

/* `innermost` is the victim's group. A followed cgroup counts as one inside its job's. */
VERIFIED_ONCE int record_oom_site(__u64 group, __u64 full, __u64 innermost)
{
	__u64 memcg = memcg_if_it_exists(group), now_ns = bpf_ktime_get_ns(), followed = 0;
	struct memory_record *memory = find_memory(group);
	struct oom_site *site;

	if (group_is_followed_cgroup(innermost) &&
	    group_key_of(innermost).job == group_key_of(group).job)
		followed = memcg_if_it_exists(innermost);
	memcg = memcg ?: followed;
	if (!memory || !memcg)
		return 0;
	site = &memory->oom;
	if (full || !site->at_ns || now_ns > site->at_ns + ONE_SHORTAGE_NS) {
		site->limit_bytes = full ? pages_to_bytes(READ(mem_cgroup, full, memory.max)) : 0;
		site->levels_out = followed && memcg_level(full) >= memcg_level(followed) ?
			-1 :
			memcg_level(memcg) - memcg_level(full);
		site->outer_limit_bytes = lowest_limit_from(memcg_parent(memcg));
	}
	site->at_ns = now_ns;
	return 0;
}
