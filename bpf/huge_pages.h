/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/*
 * A group's hugetlb pages, which the memory controller leaves out. Where its cgroup has the hugetlb
 * controller, that counts them. Most have not, so what each process maps is added up too.
 */

#include "groups.h"

/* The pages that a hugetlb cgroup holds, of all sizes. Raises *peak to the most of any one size. */
static __always_inline __s64 hugetlb_charge(__u64 css, __s64 *peak)
{
	__s64 pages = 0;

	/* Linux 5.10 refuses the shape that clang gives this loop. */
#pragma unroll
	for (__u32 size = 0; size < HUGETLB_SIZES_LIMIT; size++) {
		__u64 counter = hugetlb_counter(css, size);

		if (!css || size >= hugetlb_sizes())
			break;
		pages += READ(page_counter, counter, usage.counter);
		if (peak)
			*peak = MAX(*peak, (__s64)READ(page_counter, counter, watermark));
	}
	return pages;
}

/* All that are in use on the node, or if the kernel does not count them, more than any sum. */
VERIFIED_ONCE __s64 node_huge_pages(void)
{
	__u64 css = hugetlb_among(
		FIELD_ADDRESS(css_set, READ(task_struct, bpf_get_current_task(), cgroups), subsys));
	__u64 root = (__u64)READ(cgroup_subsys_state, css, cgroup, root);

	css = hugetlb_among(FIELD_ADDRESS(cgroup_root, root, cgrp.subsys));
	return hugetlb_charge(css, NULL) ?: 1LL << 62;
}

VERIFIED_ONCE int record_huge_pages(__u64 group, __s64 node_pages)
{
	struct memory_record *memory = find_memory(group);
	struct group_record *record = find_group(group);
	__s64 pages, mapped, peak = 0;

	if (!record || !memory || !cgroup_exists(record))
		return 0;
	pages = hugetlb_charge(hugetlb_among(FIELD_ADDRESS(cgroup, record->cgroup_address, subsys)),
			       &peak);
	/* Pages from before the controller came stay charged to a cgroup further out. */
	if (!peak || !memory->huge_mappers)
		memory->hugetlb_uncharged = memory->huge_mappers > 0;
	/* A page that processes share is in the sum many times, but on the node once. */
	mapped = MIN(memory->mapped_huge_pages, node_pages);
	if (memory->hugetlb_uncharged && mapped > pages) {
		pages = mapped;
		if (memory->huge_mappers > 1 && pages_to_bytes(pages) > memory->hugetlb_peak_bytes)
			memory->hugetlb_summed = true;
	}
	memory->hugetlb_bytes = pages_to_bytes(pages);
	raise_peak(&memory->hugetlb_peak_bytes, pages_to_bytes(MAX(pages, peak)));
	return 0;
}

VERIFIED_ONCE int add_huge_pages(__u64 group, __s64 pages, __s64 mappers)
{
	__s64 node_pages = node_huge_pages();
	struct group_record *record;

	for_each_enclosing(record, group) {
		struct memory_record *memory = find_memory(group);

		if (!memory)
			continue;
		atomic_add(&memory->mapped_huge_pages, pages);
		atomic_add(&memory->huge_mappers, mappers);
		record_huge_pages(group, node_pages);
	}
	return 0;
}

VERIFIED_ONCE int forget_huge_mapper(__u32 pid)
{
	struct huge_mapper *found = bpf_map_lookup_elem(&huge_mappers, &pid), mapper;

	if (!found)
		return 0;
	mapper = *found;
	if (!bpf_map_delete_elem(&huge_mappers, &pid))
		add_huge_pages(group_number(mapper.group), -mapper.pages, -1);
	return 0;
}

/*
 * Threads may come here together, and add one change twice. It goes to the process's entry too, so
 * the next look takes it off again.
 */
VERIFIED_ONCE int follow_huge_pages(__u64 task, __u64 group)
{
	__u64 mm = (__u64)READ(task_struct, task, mm);
	struct huge_mapper first = { .group = group_key_of(group) }, *mapper;
	__u32 pid = READ(task_struct, task, tgid);
	__s64 pages = group ? mm_huge_pages(mm) : 0;
	int r;

	/* A vforked child has its parent's memory, and an exiting process may be forgotten already.
	 */
	if (!mm ||
	    (pages &&
	     (READ(task_struct, task, vfork_done) || READ(task_struct, task, flags) & PF_EXITING)))
		return 0;
	mapper = bpf_map_lookup_elem(&huge_mappers, &pid);
	if (mapper && pages && group_number(mapper->group) == group) {
		pages -= mapper->pages;
		if (!pages)
			return 0;
		atomic_add(&mapper->pages, pages);
		return add_huge_pages(group, pages, 0);
	}
	if (mapper)
		forget_huge_mapper(pid);
	if (!pages)
		return 0;
	first.pages = pages;
	r = (int)bpf_map_update_elem(&huge_mappers, &pid, &first, BPF_NOEXIST);
	if (r)
		return r == -EEXIST ? 0 : count_failed_insert(group);
	return add_huge_pages(group, pages, 1);
}
