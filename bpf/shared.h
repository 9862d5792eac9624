/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* Tmpfs and shared memory in a tree of memory cgroups: one cgroup a call, so that none is long. */

#include "recount.h"

struct shared_count found_shared;

/* One that has been freed is off its parent's list, whatever is left at its address. */
static __always_inline bool memcg_is_listed(__u64 memcg)
{
	__u64 link = FIELD_ADDRESS(cgroup_subsys_state, memcg, sibling);

	return read_word((__u64)READ(list_head, link, prev)) == link;
}

static __always_inline bool memcg_has_directory(__u64 memcg)
{
	return READ(mem_cgroup, memcg, css.flags) &
		READ(mem_cgroup, memcg, css.cgroup, self.flags) & CGROUP_ONLINE;
}

static __always_inline __u64 next_sibling(__u64 css, __u64 parent)
{
	__u64 link = read_word(FIELD_ADDRESS(cgroup_subsys_state, css, sibling));

	return link == FIELD_ADDRESS(cgroup_subsys_state, parent, children) ?
		0 :
		link - OFFSET(cgroup_subsys_state, sibling);
}

static __always_inline __s64 flushed_shared(__u64 memcg)
{
	return read_stats(memcg_totals(memcg)).of[STAT_SHMEM];
}

/* With `inherited`, it leaves out the cgroups inside that still have a directory. */
static __always_inline int count_shared_at(__u64 top, __u64 serial, __u64 memcg, bool inherited)
{
	bool exists = READ(mem_cgroup, top, css.serial_nr) == serial && memcg_is_listed(top);

	if (!removed_memcgs_keep_pages() && !(exists && memcg_has_directory(top)))
		return -ESTALE;
	if (!exists)
		return -ENOENT;
	if (!memcg_is_listed(memcg))
		return -EAGAIN;
	found_shared.flushed = flushed_shared(top);
	/* Nothing is charged to the root. */
	found_shared.charged =
		READ(mem_cgroup, top, css.parent) ? charged_pages(top) : found_shared.flushed;
	if (inherited && memcg != top && memcg_has_directory(memcg)) {
		found_shared.change = -flushed_shared(memcg);
		found_shared.next = next_sibling(memcg, top);
	} else {
		found_shared.change = unflushed(memcg, memcg_stat_indexes().shmem);
		found_shared.next = next_descendant(memcg, top);
	}
	return 0;
}
