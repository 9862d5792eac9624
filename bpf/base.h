/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/*
 * The maps, and what every part of the BPF side uses.
 *
 * Kernel objects travel as plain addresses and are read with probes, so that tracepoints, iterators
 * and the agent's requests share one set of functions. Those marked VERIFIED_ONCE are global: the
 * verifier checks each by itself, which keeps nested loops cheap to load. Linux 5.10 lets them take
 * and return only numbers.
 */

#include <linux/bpf.h>
#include <linux/errno.h>
#include <stdbool.h>

#include "vmlinux.h"

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#include "maps.h"

#define VERIFIED_ONCE __attribute__((noinline))
#define CHOOSE(a, order, b)            \
	({                             \
		typeof(a) a_ = (a);    \
		typeof(b) b_ = (b);    \
		a_ order b_ ? a_ : b_; \
	})
#define MIN(a, b) CHOOSE(a, <, b)
#define MAX(a, b) CHOOSE(a, >, b)
#define NS_PER_US 1000ULL
#define NS_PER_MS 1000000ULL

/* Follows fields from the struct of that type at an address. What cannot be read is 0. */
#define READ(type, address, ...)                        \
	({                                              \
		struct type *from_ = (void *)(address); \
		BPF_CORE_READ(from_, __VA_ARGS__);      \
	})
#define OFFSET(type, field) __builtin_preserve_field_info(((struct type *)0)->field, 0)
#define FIELD_ADDRESS(type, address, field) ((__u64)(address) + OFFSET(type, field))
#define HAS_FIELD(type, field) bpf_core_field_exists(((struct type *)0)->field)

#define atomic_add(pointer, amount) ((void)__sync_fetch_and_add(pointer, amount))
#define compiler_barrier() asm volatile("" ::: "memory")

/* Set by the agent before loading. */
const volatile __u32 cpu_count = 1;
const volatile __u32 page_bytes = 4096;
const volatile bool has_spare_tasks;

#define MAP(name, kind, key_type, value_type, entries, flags) \
	struct {                                              \
		__uint(type, BPF_MAP_TYPE_##kind);            \
		__type(key, key_type);                        \
		__type(value, value_type);                    \
		__uint(max_entries, entries);                 \
		__uint(map_flags, flags);                     \
	} name SEC(".maps")

/*
 * The agent sets the sizes of 0. All are preallocated, so counting goes on when memory runs out,
 * except on a small node: see user/measure/map_plan.c. There a task for which the kernel has no
 * memory goes into `spare_tasks`.
 */
MAP(node, ARRAY, __u32, struct node_record, 1, BPF_F_MMAPABLE);
MAP(cpus, ARRAY, __u32, struct cpu_record, 0, BPF_F_MMAPABLE);
MAP(tasks, HASH, __u32, struct task_record, 0, 0);
MAP(spare_tasks, HASH, __u32, struct task_record, 0, 0);
MAP(jobs, HASH, struct group_key, struct group_record, 0, 0);
MAP(cgroups, HASH, struct cgroup_key, struct group_key, 0, 0);
MAP(leaders, HASH, __u32, struct group_key, 0, 0);
MAP(exits, LRU_HASH, __u32, struct task_row, 0, 0);
MAP(job_memory, HASH, struct group_key, struct memory_record, 0, 0);
MAP(tallies, LRU_HASH, struct tally_key, struct memcg_tally, 0, 0);
MAP(huge_mappers, HASH, __u32, struct huge_mapper, 0, 0);
MAP(outside, HASH, struct group_key, struct outside_record, 0, 0);
MAP(loose, HASH, __u32, struct loose_process, 0, 0);
MAP(cron_users, HASH, __u32, struct group_key, 0, 0);

/* The cgroups of cron and at, each with the lowest uid that is a person's. */
MAP(cron_services, HASH, struct cgroup_key, __u32, 8, 0);

/* Programs that hand their work to a daemon, each with its place in ran_client. Not pinned. */
MAP(clients, HASH, char[COMM_SIZE], __u32, 16, 0);

/* Each event is a group_key. Totals are in the maps, so a lost event only delays news. */
struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 0);
} events SEC(".maps");

static __always_inline struct node_record *node_record(void)
{
	__u32 zero = 0;

	return bpf_map_lookup_elem(&node, &zero);
}

static __always_inline struct cpu_record *this_cpu(void)
{
	__u32 cpu = bpf_get_smp_processor_id();

	return bpf_map_lookup_elem(&cpus, &cpu);
}

static __always_inline __u64 read_word(__u64 address)
{
	__u64 word;

	bpf_probe_read_kernel(&word, sizeof(word), (void *)address);
	return word;
}

/* Turns a pointer that the verifier tracks into a number. */
static __always_inline __u64 address_of(const void *pointer)
{
	return read_word((__u64)&pointer);
}

static __always_inline void raise_peak(__u64 *peak, __u64 value)
{
	if (value > *peak)
		*peak = value;
}

static __always_inline __u64 pages_to_bytes(__s64 pages)
{
	return pages > 0 ? pages * page_bytes : 0;
}
