/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* A process's memory with every CPU's part added, for listings; no hook comes here. */

#include "memcg.h"
#include "tasks.h"

VERIFIED_ONCE __s64 pages_on_cpu(__u64 parts, __u64 cpu)
{
	__s32 pages;

	if (cpu >= MAPS_CPUS_LIMIT || !cpu_offsets[cpu])
		return 0;
	bpf_probe_read_kernel(&pages, sizeof(pages), (void *)(parts + cpu_offsets[cpu]));
	return pages;
}

VERIFIED_ONCE __u64 exact_mm_bytes(__u64 mm, __u64 counter)
{
	__u64 parts = mm_cpu_parts(mm, counter);
	__s64 pages = mm_shared_pages(mm, counter);

	for (__u32 cpu = 0; parts && cpu < cpu_count; cpu++)
		pages += pages_on_cpu(parts, cpu);
	return pages_to_bytes(pages);
}

/* Corrects what read_task_memory() gave. */
static __always_inline void recount_task_memory(struct task_memory *memory, __u64 task)
{
	__u64 mm = (__u64)READ(task_struct, task, mm);

	if (!mm)
		return;
	memory->anon_bytes = exact_mm_bytes(mm, MM_COUNTER_ANON);
	memory->rss_bytes = memory->anon_bytes + exact_mm_bytes(mm, MM_COUNTER_FILE) +
		exact_mm_bytes(mm, MM_COUNTER_SHMEM);
	memory->swap_bytes = exact_mm_bytes(mm, MM_COUNTER_SWAP);
	raise_peak(&memory->rss_peak_bytes, memory->rss_bytes);
}
