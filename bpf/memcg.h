/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* Finding a memory cgroup, and its statistics: the totals, and each CPU's part. */

#include "estimate.h"
#include "groups.h"

/* Only there to be compared with its own per-CPU address. */
MAP(cpu_anchor, PERCPU_ARRAY, __u32, __u64, 1, 0);

/* What to add to a per-CPU pointer for each CPU; 0 until that CPU has run learn_cpu_offset(). */
__u64 cpu_offsets[MAPS_CPUS_LIMIT];

/* How many have. A virtual machine may have room for hundreds of CPUs that never come. */
__u64 cpus_seen;

/* The kernel's own table of these can be found only through symbols that not every build has. */
static __always_inline __u64 learn_cpu_offset(void)
{
	__u64 *offset = &cpu_offsets[bpf_get_smp_processor_id() & (MAPS_CPUS_LIMIT - 1)];
	__u32 zero = 0;

	if (!*offset) {
		*offset = address_of(bpf_map_lookup_elem(&cpu_anchor, &zero)) -
			read_word(FIELD_ADDRESS(bpf_array, address_of(&cpu_anchor), pptrs));
		atomic_add(&cpus_seen, 1);
	}
	return *offset;
}

static __always_inline __u64 task_memcg(__u64 task)
{
	return memcg_among(FIELD_ADDRESS(css_set, READ(task_struct, task, cgroups), subsys));
}

/* 0 if it has none. The cgroup must exist, which it does while a task is in the group. */
static __always_inline __u64 group_memcg(const struct group_record *record)
{
	return memcg_among(FIELD_ADDRESS(cgroup, record->cgroup_address, subsys));
}

static __always_inline __s64 charged_pages(__u64 memcg)
{
	return READ(mem_cgroup, memcg, memory.usage.counter);
}

/* From one of the kernel's arrays of statistics. */
static __always_inline struct memory_stats read_stats(__u64 array)
{
	struct stat_indexes index = memcg_stat_indexes();

	return (struct memory_stats){ {
		[STAT_ANON] = read_word(array + index.anon * sizeof(long)),
		[STAT_FILE] = read_word(array + index.file * sizeof(long)),
		[STAT_SHMEM] = read_word(array + index.shmem * sizeof(long)),
	} };
}
