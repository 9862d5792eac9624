/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/*
 * A group's memory, from its memory cgroup, which counts each page once however many tasks map it.
 *
 * The kernel keeps the peak of the whole charge but not that of its anonymous part. It counts that
 * part for each cgroup on each CPU, and flushes those counts into totals every two seconds. Adding
 * them up would take a read for each pair. So a hook reads only the pair that its task has just
 * changed, and adds the change to the group's estimate.
 */

#include "memcg.h"

/* Every CPU may raise a peak at any time. The other figures are written once in this long. */
#define WRITE_INTERVAL_NS (500 * NS_PER_US)

static __always_inline struct memcg_tally *find_tally(__u64 serial)
{
	return bpf_map_lookup_elem(&tallies,
				   &(struct tally_key){ serial, bpf_get_smp_processor_id() });
}

/* Reads this CPU's counts into the memory cgroup's tally, and leaves that in use. */
VERIFIED_ONCE int look_at_tally(__u64 memcg, __u64 serial, __u64 now_ns)
{
	__u64 counts = (__u64)READ(mem_cgroup, memcg, vmstats_percpu) + learn_cpu_offset();
	struct memcg_tally *tally = find_tally(serial);

	if (!memcg_totals_lag())
		return false;
	if (!tally) {
		bpf_map_update_elem(&tallies,
				    &(struct tally_key){ serial, bpf_get_smp_processor_id() },
				    &(struct memcg_tally){}, BPF_NOEXIST);
		tally = find_tally(serial);
	}
	/* The tick can interrupt another hook. */
	if (!tally || tally->in_use)
		return false;
	tally->in_use = true;
	compiler_barrier();
	tally->before = tally->now;
	tally->now.flushed = read_stats(FIELD_ADDRESS(memcg_vmstats_percpu, counts, state_prev));
	tally->now.counted = read_stats(FIELD_ADDRESS(memcg_vmstats_percpu, counts, state));
	tally->now.at_ns = now_ns;
	return true;
}

static __always_inline void estimate_memory(struct memory_record *memory, __u64 memcg,
					    const struct memcg_tally *tally, __u64 now_ns,
					    struct memory_estimate *ret)
{
	struct memory_stats totals = read_stats(memcg_totals(memcg));

	if (memory->memcg.address != memcg)
		memory->memcg = (struct memcg_id){ memcg, READ(mem_cgroup, memcg, css.serial_nr) };
	if (memcg_totals_lag())
		advance_estimate(memory, &totals, tally, now_ns, ret);
	else
		*ret = (struct memory_estimate){ .stats = totals };
	if (memory->shared_pages != ret->stats.of[STAT_SHMEM])
		memory->shared_pages = ret->stats.of[STAT_SHMEM];
}

static __always_inline void record_memory(struct group_record *record, __u64 memcg,
					  const struct memory_estimate *estimate, bool peaks_only)
{
	const __s64 *pages = estimate->stats.of;
	__s64 charged = charged_pages(memcg), highest = READ(mem_cgroup, memcg, memory.watermark);
	__s64 swapped = READ(mem_cgroup, memcg, swap.usage.counter), heap;

	/* Under cgroup v1 that counter holds memory and swap together. */
	if (record->cgroup.hierarchy)
		swapped -= charged;
	else
		raise_peak(&record->swap_peak_bytes,
			   pages_to_bytes(READ(mem_cgroup, memcg, swap.watermark)));
	if (!READ(mem_cgroup, memcg, css.parent)) /* the root, to which nothing is charged */
		charged = highest = pages[STAT_ANON] + pages[STAT_FILE];
	heap = heap_pages(estimate, charged, swapped);

	raise_peak(&record->memory_peak_bytes, pages_to_bytes(highest));
	raise_peak(&record->swap_peak_bytes, pages_to_bytes(swapped));
	raise_peak(&record->anon_peak_bytes, pages_to_bytes(heap));
	if (peaks_only)
		return;
	record->memory_bytes = pages_to_bytes(charged);
	record->swap_bytes = pages_to_bytes(swapped);
	record->anon_bytes = pages_to_bytes(heap);
	record->shmem_bytes = pages_to_bytes(MIN(pages[STAT_SHMEM], heap));
	record->cache_bytes =
		pages_to_bytes(MIN(pages[STAT_FILE] - pages[STAT_SHMEM], charged - heap));
	if (record->memory_source == MEMORY_UNKNOWN)
		record->memory_source = MEMORY_EXACT;
}

/* Takes the serial number of the memory cgroup whose tally is in use, or 0. */
VERIFIED_ONCE int add_to_estimate(__u64 group, __u64 serial, __u64 now_ns)
{
	struct memory_record *memory = find_memory(group);
	struct group_record *record = find_group(group);
	struct memory_estimate estimate;
	__u64 memcg;
	bool is_due;

	if (!record || !memory)
		return 0;
	memcg = group_memcg(record);
	if (!memcg)
		return 0;
	is_due = now_ns >= record->next_scan_ns;
	if (is_due)
		record->next_scan_ns = now_ns + WRITE_INTERVAL_NS;
	estimate_memory(memory, memcg, find_tally(serial), now_ns, &estimate);
	record_memory(record, memcg, &estimate, !is_due);
	return 0;
}

/* After tasks of that memory cgroup, which is in that group, have run on this CPU. */
VERIFIED_ONCE int follow_memory(__u64 memcg, __u64 group)
{
	__u64 serial = READ(mem_cgroup, memcg, css.serial_nr), now_ns = bpf_ktime_get_ns();
	struct group_record *record;
	struct memcg_tally *tally;

	if (!serial || !group || !look_at_tally(memcg, serial, now_ns))
		serial = 0;
	for_each_enclosing(record, group)
		add_to_estimate(group, serial, now_ns);
	tally = find_tally(serial);
	if (tally)
		tally->in_use = false;
	return 0;
}
