/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/*
 * A group's memory, from its memory cgroup, which counts each page once however many tasks map it.
 * The kernel keeps the peak of the whole charge but not that of its anonymous part, and adds up
 * the statistics only every two seconds. So we add them up ourselves when a task has taken memory.
 */

#include "groups.h"

/* A scan visits each memory cgroup of a group on each CPU, up to this many pairs. */
#define SCAN_CELLS_LIMIT 4096
#define SCAN_CGROUPS_LIMIT 512

/* A group is scanned at most this often, and for at most 1/64 of the time, unless it grows fast. */
#define SCAN_INTERVAL_NS (500 * NS_PER_US)
#define SCAN_REST_FACTOR 64

/* While a scan is under way, next_scan_ns is odd, and allows it this long for each pair. */
#define SCAN_UNDER_WAY 1ULL
#define SCAN_CELL_NS NS_PER_US

#define UNREADABLE (-1)

/* Only there to be compared with its own per-CPU address. */
MAP(cpu_anchor, PERCPU_ARRAY, __u32, __u64, 1, 0);

/* What to add to a per-CPU pointer for each CPU; 0 until that CPU has run learn_cpu_offset(). */
__u64 cpu_offsets[MAPS_CPUS_LIMIT];

/* How many have. A virtual machine may have room for hundreds of CPUs that never come. */
__u64 cpus_seen;

/* The kernel's own table of these can be found only through symbols that not every build has. */
static __always_inline void learn_cpu_offset(void)
{
	__u64 cpu = bpf_get_smp_processor_id();
	__u32 zero = 0;

	if (cpu >= MAPS_CPUS_LIMIT || cpu_offsets[cpu])
		return;
	cpu_offsets[cpu & (MAPS_CPUS_LIMIT - 1)] =
		address_of(bpf_map_lookup_elem(&cpu_anchor, &zero)) -
		read_word(FIELD_ADDRESS(bpf_array, address_of(&cpu_anchor), pptrs));
	atomic_add(&cpus_seen, 1);
}

VERIFIED_ONCE __s64 unflushed_on_cpu(__u64 statistics, __u64 cpu)
{
	if (!memcg_totals_lag() || cpu >= MAPS_CPUS_LIMIT || !cpu_offsets[cpu])
		return 0;
	statistics += cpu_offsets[cpu];
	return read_word(FIELD_ADDRESS(memcg_vmstats_percpu, statistics, state)) -
		read_word(FIELD_ADDRESS(memcg_vmstats_percpu, statistics, state_prev));
}

/* What one memory cgroup has counted and not yet passed up. */
VERIFIED_ONCE __s64 unflushed(__u64 memcg, __u64 index)
{
	__u64 statistics = (__u64)READ(mem_cgroup, memcg, vmstats_percpu) + index * sizeof(long);
	__s64 pages;

	if (!memcg_totals_lag())
		return 0;
	pages = read_word(FIELD_ADDRESS(memcg_vmstats, memcg_totals(memcg), state_pending) +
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

static __always_inline __u64 memcgs_in(__u64 memcg)
{
	__u64 cgroup = (__u64)READ(mem_cgroup, memcg, css.cgroup);

	return 1 + READ(cgroup, cgroup, nr_descendants) +
		READ(cgroup, cgroup, nr_dying_descendants);
}

static __always_inline __u64 cells_in(__u64 memcg)
{
	return memcgs_in(memcg) * cpus_seen;
}

VERIFIED_ONCE int too_large_to_scan(__u64 memcg)
{
	return memcg_totals_lag() &&
		(memcgs_in(memcg) > SCAN_CGROUPS_LIMIT || cells_in(memcg) > SCAN_CELLS_LIMIT);
}

/* A statistic of a memory cgroup and its descendants. UNREADABLE if a flush moved it meanwhile. */
VERIFIED_ONCE __s64 memcg_bytes(__u64 top, __u64 index)
{
	__s64 flushed = memcg_flushed(top, index), pages = flushed;
	__u64 memcg = top;

	if (!memcg_totals_lag() || too_large_to_scan(top))
		return pages_to_bytes(flushed);
	for (int i = 0; i < SCAN_CGROUPS_LIMIT && memcg; i++) {
		pages += unflushed(memcg, index);
		memcg = next_descendant(memcg, top);
	}
	return memcg_flushed(top, index) == flushed ? pages_to_bytes(pages) : UNREADABLE;
}

static __always_inline __u64 task_memcg(__u64 task)
{
	return memcg_among(FIELD_ADDRESS(css_set, READ(task_struct, task, cgroups), subsys));
}

static __always_inline __u64 charged_bytes(__u64 memcg)
{
	return pages_to_bytes(READ(mem_cgroup, memcg, memory.usage.counter));
}

/* 0 if it has none. */
static __always_inline __u64 group_memcg(const struct group_record *record)
{
	if (!cgroup_exists(record))
		return 0;
	return memcg_among(FIELD_ADDRESS(cgroup, record->cgroup_address, subsys));
}

static __always_inline void read_charges(struct group_record *record, __u64 memcg)
{
	__s64 pages = READ(mem_cgroup, memcg, memory.usage.counter);
	__s64 swap_pages = READ(mem_cgroup, memcg, swap.usage.counter);

	record->memory_bytes = pages_to_bytes(pages);
	raise_peak(&record->memory_peak_bytes,
		   pages_to_bytes(READ(mem_cgroup, memcg, memory.watermark)));
	/* Under cgroup v1 that counter holds memory and swap together. */
	if (record->cgroup.hierarchy)
		swap_pages -= pages;
	else
		raise_peak(&record->swap_peak_bytes,
			   pages_to_bytes(READ(mem_cgroup, memcg, swap.watermark)));
	record->swap_bytes = pages_to_bytes(swap_pages);
	raise_peak(&record->swap_peak_bytes, record->swap_bytes);
}

static __always_inline bool charge_has_changed(const struct group_record *record)
{
	__u64 memcg = group_memcg(record);

	return record->swap_bytes || charged_bytes(memcg) != record->memory_bytes ||
		record->memory_source == MEMORY_UNKNOWN;
}

static __always_inline bool is_root_memcg(__u64 memcg)
{
	return !READ(mem_cgroup, memcg, css.parent);
}

/* Brings all of a group's memory figures up to date. */
VERIFIED_ONCE int scan_memory(__u64 group)
{
	struct group_record *record = find_group(group);
	struct stat_indexes index = memcg_stat_indexes();
	__u64 start_ns = bpf_ktime_get_ns(), memcg, rest_ns;
	__s64 anon, shmem, file;

	if (!record)
		return -ENOENT;
	memcg = group_memcg(record);
	if (!memcg) {
		record->memory_bytes = record->anon_bytes = record->shmem_bytes = 0;
		record->cache_bytes = record->swap_bytes = 0;
		return 0;
	}
	/* Claimed now, or every CPU of a growing job would start the same scan. */
	record->next_scan_ns =
		(start_ns + MIN(cells_in(memcg), SCAN_CELLS_LIMIT) * SCAN_CELL_NS) | SCAN_UNDER_WAY;
	anon = memcg_bytes(memcg, index.anon);
	shmem = memcg_bytes(memcg, index.shmem);
	file = memcg_bytes(memcg, index.file);
	if (anon < 0 || shmem < 0 || file < 0)
		return -EAGAIN;

	read_charges(record, memcg);
	if (is_root_memcg(memcg)) { /* to which nothing is charged */
		record->memory_bytes = anon + file;
		raise_peak(&record->memory_peak_bytes, anon + file);
	}
	record->anon_bytes = MIN((__u64)(anon + shmem), record->memory_bytes);
	record->shmem_bytes = shmem;
	record->cache_bytes = file > shmem ? file - shmem : 0;
	raise_peak(&record->anon_peak_bytes, record->anon_bytes);
	if (record->memory_source != MEMORY_COARSE)
		record->memory_source = too_large_to_scan(memcg) ? MEMORY_COARSE : MEMORY_EXACT;
	rest_ns = (bpf_ktime_get_ns() - start_ns) * SCAN_REST_FACTOR;
	raise_peak(&rest_ns, SCAN_INTERVAL_NS);
	record->next_scan_ns = (start_ns + rest_ns) & ~SCAN_UNDER_WAY;
	return 0;
}

/*
 * Growth that would move the peak by 3% does not wait for its turn. The second term keeps a
 * scan's cost small beside that of the page faults behind it, on any number of CPUs.
 */
VERIFIED_ONCE int scan_is_due(__u64 group, __u64 now_ns)
{
	struct group_record *record = find_group(group);
	__u64 memcg;

	if (!record)
		return false;
	if (now_ns >= record->next_scan_ns)
		return true;
	if (record->next_scan_ns & SCAN_UNDER_WAY)
		return false;
	memcg = group_memcg(record);
	return memcg &&
		charged_bytes(memcg) > record->memory_bytes + record->anon_peak_bytes / 32 +
			cells_in(memcg) * 32 * page_bytes;
}

VERIFIED_ONCE int follow_memory(__u64 group, __u64 now_ns)
{
	struct group_record *record;

	for_each_enclosing(record, group)
		if (scan_is_due(group, now_ns))
			scan_memory(group);
	return 0;
}

/* The cgroup may be removed before the agent looks again, and its own peaks with it. */
VERIFIED_ONCE int keep_peaks(__u64 group)
{
	struct group_record *record;

	for_each_enclosing(record, group) {
		__u64 memcg = group_memcg(record);

		raise_peak(&record->memory_peak_bytes,
			   pages_to_bytes(READ(mem_cgroup, memcg, memory.watermark)));
	}
	return 0;
}
