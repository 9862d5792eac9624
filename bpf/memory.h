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

static __always_inline struct outside_record *find_outside(__u64 group)
{
	return bpf_map_lookup_elem(&outside, &group);
}

static __always_inline __s64 *find_outside_bytes(__u64 group, __u64 use)
{
	struct outside_record *found = find_outside(group);

	/* Linux 5.10 loses a bound that is checked before the look-up. */
	asm volatile("" : "+r"(use));
	return found && use < MEMORY_KINDS ? &found->bytes[use] : NULL;
}

/* What the group holds beyond its own cgroup. */
VERIFIED_ONCE __u64 outside_bytes(__u64 group, __u64 use)
{
	__s64 *bytes = find_outside_bytes(group, use);

	return bytes ? positive_part(*bytes) : 0;
}

/* Takes 0 for `group` if it holds nothing outside, and for `memcg` if it has only that. */
static __always_inline void record_memory(struct group_record *record, __u64 group, __u64 memcg,
					  const struct memory_estimate *estimate, bool peaks_only)
{
	const __s64 *pages = estimate->stats.of;
	__s64 charged = charged_pages(memcg), highest = READ(mem_cgroup, memcg, memory.watermark);
	__s64 swapped = READ(mem_cgroup, memcg, swap.usage.counter), heap;
	__u64 bytes[MEMORY_KINDS];

	/* Under cgroup v1 that counter holds memory and swap together. */
	if (record->cgroup.hierarchy)
		swapped -= charged;
	else
		raise_peak(&record->swap_peak_bytes,
			   pages_to_bytes(READ(mem_cgroup, memcg, swap.watermark)));
	if (!READ(mem_cgroup, memcg, css.parent)) /* the root, to which nothing is charged */
		charged = highest = pages[STAT_ANON] + pages[STAT_FILE];
	heap = heap_pages(estimate, charged, swapped);

	bytes[USE_CHARGED] = pages_to_bytes(charged);
	bytes[USE_SWAP] = pages_to_bytes(swapped);
	bytes[USE_HEAP] = pages_to_bytes(heap);
	bytes[USE_SHMEM] = pages_to_bytes(MIN(pages[STAT_SHMEM], heap));
	bytes[USE_CACHE] =
		pages_to_bytes(MIN(pages[STAT_FILE] - pages[STAT_SHMEM], charged - heap));
	if (group) {
#pragma unroll
		for (int use = 0; use < MEMORY_KINDS; use++)
			bytes[use] += outside_bytes(group, use);
		raise_peak(&record->memory_peak_bytes, bytes[USE_CHARGED]);
	}
	raise_peak(&record->memory_peak_bytes, pages_to_bytes(highest));
	raise_peak(&record->swap_peak_bytes, bytes[USE_SWAP]);
	raise_peak(&record->anon_peak_bytes, bytes[USE_HEAP]);
	if (peaks_only)
		return;
	record->memory_bytes = bytes[USE_CHARGED];
	record->swap_bytes = bytes[USE_SWAP];
	record->anon_bytes = bytes[USE_HEAP];
	record->shmem_bytes = bytes[USE_SHMEM];
	record->cache_bytes = bytes[USE_CACHE];
	if (record->memory_source == MEMORY_UNKNOWN)
		record->memory_source = MEMORY_EXACT;
}

/* Tasks that are elsewhere do not keep a group's cgroup from being removed. */
VERIFIED_ONCE __u64 memcg_if_it_exists(__u64 group)
{
	struct group_record *record = find_group(group);

	return record && cgroup_exists(record) ? group_memcg(record) : 0;
}

/* For a group that has no memory cgroup, or no longer: all that it holds is outside. */
VERIFIED_ONCE int record_outside_alone(__u64 group)
{
	struct group_record *record = find_group(group);

	if (record)
		record_memory(record, group, 0, &(struct memory_estimate){}, false);
	return 0;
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
	/* A followed cgroup's figures go into its job's peak, so they must be fresh. */
	is_due = now_ns >= record->next_scan_ns;
	if (is_due && !group_is_followed_cgroup(group))
		record->next_scan_ns = now_ns + WRITE_INTERVAL_NS;
	estimate_memory(memory, memcg, find_tally(serial), now_ns, &estimate);
	record_memory(record, memory->has_outside ? group : 0, memcg, &estimate, !is_due);
	return 0;
}
