/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/*
 * Every difference between kernels, each behind one accessor. A struct named x___y is another
 * shape of the kernel's struct x; libbpf finds out which one the running kernel has.
 */

#include "base.h"

/* Macros, which BTF does not carry. They are the same in every kernel that we run on. */
#define TASK_DEAD 0x80
#define PF_EXITING 0x4
#define SIGNAL_GROUP_EXIT 0x4
#define CGROUP_ONLINE 0x2 /* CSS_ONLINE */
#define EIOCBQUEUED 529
#define PID_LIMIT (4 * 1024 * 1024)
#define NICE_0_PRIORITY 120
#define REAL_TIME_PRIORITIES 100

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct task_struct___5_10 {
	long state;
};

struct percpu_counter___6_2 {
	__s64 count;
	__s32 *counters;
};

struct mm_struct___6_2 {
	struct percpu_counter___6_2 rss_stat[4];
};

struct mem_cgroup___5_10 {
	atomic_long_t vmstats[1];
};

struct memcg_vmstats_percpu___5_10 {
	long stat[1];
};

struct mem_cgroup___5_13 {
	struct memcg_vmstats vmstats;
};

struct mem_cgroup_per_node___7_3 {
	struct obj_cgroup *orig_objcg;
};

struct cgroup___5_10 {
	struct psi_group psi;
};

typedef __u32 psi_times_row[1];
typedef __u64 psi_totals_row[1];

struct psi_group_cpu___nested {
	psi_times_row times_prev[1];
};

struct psi_group___nested {
	psi_totals_row total[1];
};

struct pt_regs___x86 {
	unsigned long di, si, ax;
};

struct pt_regs___arm64 {
	__u64 regs[31];
};

#pragma clang attribute pop

/* `state` became `__state` in 5.14. Takes a pointer that the verifier tracks. */
static __always_inline bool task_is_dead(struct task_struct *task)
{
	if (HAS_FIELD(task_struct, __state))
		return task->__state & TASK_DEAD;
	return ((struct task_struct___5_10 *)task)->state & TASK_DEAD;
}

/* oom:mark_victim gave a thread id, and now gives the task, in some stable kernels too. */
static __always_inline __u32 victim_tid(__u64 argument)
{
	return argument <= PID_LIMIT ? argument : READ(task_struct, argument, pid);
}

enum mm_counter {
	MM_COUNTER_FILE,
	MM_COUNTER_ANON,
	MM_COUNTER_SWAP,
	MM_COUNTER_SHMEM,
	MM_COUNTERS,
};

/* Atomics until 6.1, per-CPU counters since. Each starts at the address given. */
static __always_inline __u64 mm_counter_at(__u64 mm, enum mm_counter counter)
{
	__u64 size;

	if (!HAS_FIELD(mm_struct___6_2, rss_stat))
		return FIELD_ADDRESS(mm_struct, mm, rss_stat) + counter * sizeof(long);
	size = bpf_core_field_size(((struct mm_struct___6_2 *)0)->rss_stat) / MM_COUNTERS;
	return FIELD_ADDRESS(mm_struct___6_2, mm, rss_stat) + counter * size;
}

/* The shared part alone, which is all that a hook can afford. */
static __always_inline __s64 mm_shared_pages(__u64 mm, enum mm_counter counter)
{
	if (!HAS_FIELD(mm_struct___6_2, rss_stat))
		return read_word(mm_counter_at(mm, counter));
	return READ(percpu_counter___6_2, mm_counter_at(mm, counter), count);
}

static __always_inline __u64 mm_bytes(__u64 mm, enum mm_counter counter)
{
	return pages_to_bytes(mm_shared_pages(mm, counter));
}

/* A per-CPU pointer to the rest; 0 if there is no rest. */
static __always_inline __u64 mm_cpu_parts(__u64 mm, enum mm_counter counter)
{
	if (!HAS_FIELD(mm_struct___6_2, rss_stat) || !HAS_FIELD(percpu_counter___6_2, counters))
		return 0;
	return (__u64)READ(percpu_counter___6_2, mm_counter_at(mm, counter), counters);
}

/* Until 5.12, each CPU adds to a memory cgroup's totals every 32 pages. Later it waits for a flush.
 */
static __always_inline bool memcg_totals_lag(void)
{
	return !HAS_FIELD(mem_cgroup___5_10, vmstats);
}

/* Where totals lag, they were a struct inside the memory cgroup, and since 6.1 are one apart. */
static __always_inline __u64 memcg_vmstats(__u64 memcg)
{
	if (HAS_FIELD(mem_cgroup___5_13, vmstats))
		return FIELD_ADDRESS(mem_cgroup___5_13, memcg, vmstats);
	return (__u64)READ(mem_cgroup, memcg, vmstats);
}

/* The array of statistics of a memory cgroup and its descendants, as of the last flush. */
static __always_inline __u64 memcg_totals(__u64 memcg)
{
	if (!memcg_totals_lag())
		return FIELD_ADDRESS(mem_cgroup___5_10, memcg, vmstats);
	return FIELD_ADDRESS(memcg_vmstats, memcg_vmstats(memcg), state);
}

/*
 * The statistics were indexed by enum node_stat_item. Since 6.10 the array holds only the items
 * that memory cgroups keep, in an order that BTF does not give, so the agent tests these at start.
 */
static __always_inline struct stat_indexes memcg_stat_indexes(void)
{
	if (memcg_totals_lag() &&
	    bpf_core_field_size(((struct memcg_vmstats *)0)->state) <
		    bpf_core_enum_value(enum memcg_stat_item, MEMCG_NR_STAT) * sizeof(long))
		return (struct stat_indexes){ .anon = 14, .file = 16, .shmem = 19 };
	return (struct stat_indexes){
		.anon = bpf_core_enum_value(enum node_stat_item, NR_ANON_MAPPED),
		.file = bpf_core_enum_value(enum node_stat_item, NR_FILE_PAGES),
		.shmem = bpf_core_enum_value(enum node_stat_item, NR_SHMEM),
	};
}

/*
 * Pages stayed charged to a memory cgroup after it was removed. Linux 7.3 hands them to its parent,
 * by way of an object cgroup for each NUMA node.
 */
static __always_inline bool removed_memcgs_keep_pages(void)
{
	return !HAS_FIELD(mem_cgroup_per_node___7_3, orig_objcg);
}

/* The memory controller's place among a cgroup's or a task's controllers varies with the build. */
static __always_inline __u64 memcg_among(__u64 controllers)
{
	return read_word(controllers +
			 bpf_core_enum_value(enum cgroup_subsys_id, memory_cgrp_id) * sizeof(long));
}

/* A kernel may be built without huge pages, or without their controller. */
static __always_inline __s64 mm_huge_pages(__u64 mm)
{
	if (!HAS_FIELD(mm_struct, hugetlb_usage))
		return 0;
	return READ(mm_struct, mm, hugetlb_usage.counter);
}

static __always_inline bool has_hugetlb_controller(void)
{
	return bpf_core_enum_value_exists(enum cgroup_subsys_id, hugetlb_cgrp_id);
}

static __always_inline __u64 hugetlb_among(__u64 controllers)
{
	if (!has_hugetlb_controller())
		return 0;
	return read_word(controllers +
			 bpf_core_enum_value(enum cgroup_subsys_id, hugetlb_cgrp_id) *
				 sizeof(long));
}

/* There is a counter for each size of page: two on x86, and four on arm64. */
#define HUGETLB_SIZES_LIMIT 4

static __always_inline __u32 hugetlb_sizes(void)
{
	if (!has_hugetlb_controller())
		return 0;
	return bpf_core_field_size(((struct hugetlb_cgroup *)0)->hugepage) /
		bpf_core_type_size(struct page_counter);
}

static __always_inline __u64 hugetlb_counter(__u64 css, __u64 size)
{
	return FIELD_ADDRESS(hugetlb_cgroup, css, hugepage) +
		size * bpf_core_type_size(struct page_counter);
}

/* A kernel may be built without its count of each task's I/O. */
static __always_inline bool tasks_count_io(void)
{
	return HAS_FIELD(task_struct, ioac.read_bytes);
}

static __always_inline __s64 task_io_bytes(__u64 task, bool written)
{
	if (!tasks_count_io())
		return 0;
	return read_word(written ? FIELD_ADDRESS(task_struct, task, ioac.write_bytes) :
				   FIELD_ADDRESS(task_struct, task, ioac.read_bytes));
}

static __always_inline __u64 task_io_calls(__u64 task)
{
	if (!tasks_count_io())
		return 0;
	return READ(task_struct, task, ioac.syscr) + READ(task_struct, task, ioac.syscw);
}

/* A cgroup's psi_group was inside it, and since 6.0 is apart. 0 if it has none. */
static __always_inline __u64 cgroup_pressure(__u64 cgroup)
{
	if (HAS_FIELD(cgroup___5_10, psi))
		return FIELD_ADDRESS(cgroup___5_10, cgroup, psi);
	return HAS_FIELD(cgroup, psi) ? (__u64)READ(cgroup, cgroup, psi) : 0;
}

/* These arrays have two dimensions. Some builds' BTF flattens them, and other builds' does not. */
static __always_inline __u64 pressure_totals(__u64 pressure)
{
	if (HAS_FIELD(psi_group___nested, total))
		return FIELD_ADDRESS(psi_group___nested, pressure, total);
	return FIELD_ADDRESS(psi_group, pressure, total);
}

static __always_inline __u64 pressure_totalled_times(__u64 counts)
{
	if (HAS_FIELD(psi_group_cpu___nested, times_prev))
		return FIELD_ADDRESS(psi_group_cpu___nested, counts, times_prev);
	return FIELD_ADDRESS(psi_group_cpu, counts, times_prev);
}

/* As of this CPU's last tick or switch. 0 in a kernel that is built without the cpu controller. */
static __always_inline __u64 scheduler_clock_ns(void)
{
	if (!HAS_FIELD(cfs_rq, rq))
		return 0;
	return READ(task_struct, bpf_get_current_task(), se.cfs_rq, rq, clock);
}

/* The first or second argument of the function that a kprobe is on. */
static __always_inline __u64 probed_argument(void *context, int index)
{
	__u64 registers = address_of(context);

	if (!HAS_FIELD(pt_regs___x86, di))
		return read_word(FIELD_ADDRESS(pt_regs___arm64, registers, regs) +
				 index * sizeof(long));
	return index ? READ(pt_regs___x86, registers, si) : READ(pt_regs___x86, registers, di);
}

static __always_inline __s64 probed_result(void *context)
{
	if (!HAS_FIELD(pt_regs___x86, ax))
		return probed_argument(context, 0);
	return READ(pt_regs___x86, address_of(context), ax);
}
