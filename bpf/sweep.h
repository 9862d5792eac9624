/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/*
 * Tells which groups are worth reading, hundreds at a time. A group's fingerprint covers all that
 * can change while none of its tasks runs: reclaim takes its memory, and a task that is blocked on
 * a disk adds to its waits. No hook comes here.
 */

#include "memcg.h"

/* The agent puts groups' numbers here, and gets their fingerprints in the same places. */
__u64 swept[SWEEP_BATCH];

static __always_inline __u64 mix(__u64 fingerprint, __u64 value)
{
	fingerprint = (fingerprint ^ value) * 0x9e3779b97f4a7c15ULL;
	return fingerprint ^ fingerprint >> 32;
}

/* Each total only grows, so their sum moves if any does. */
static __always_inline __u64 sum_of_waits(__u64 cgroup)
{
	__u64 pressure = cgroup_pressure(cgroup), totals[5];

	if (!pressure)
		return 0;
	bpf_probe_read_kernel(totals, sizeof(totals), (void *)pressure_totals(pressure));
	return totals[0] + totals[1] + totals[2] + totals[3] + totals[4];
}

VERIFIED_ONCE __u64 fingerprint_of(__u64 group)
{
	struct group_record *record = find_group(group);
	__u64 memcg, sum;

	if (!record)
		return 0;
	memcg = group_memcg(record);
	sum = mix(mix(memcg, record->cpu_ns), group_number(record->parent));
	sum = mix(mix(sum, record->tasks), record->processes);
	sum = mix(mix(sum, record->oom_kills), record->incomplete);
	if (memcg)
		sum = mix(sum, charged_pages(memcg));
	/* Its first page in swap leaves the charge. */
	if (memcg && record->swap_bytes)
		sum = mix(sum, READ(mem_cgroup, memcg, swap.usage.counter));
	return mix(sum, sum_of_waits(record->cgroup_address));
}

/* Takes how many groups there are in `swept`. */
SEC("raw_tp")
int sweep_groups(__u64 *arguments)
{
	__u64 count = arguments[0];

	for (__u32 i = 0; i < SWEEP_BATCH && i < count; i++)
		swept[i] = fingerprint_of(swept[i]);
	return 0;
}
