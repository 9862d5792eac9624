/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/*
 * What the BPF programs and the agent share. The pinned maps outlive the agent, so any change to
 * their keys, values or meaning needs a new MAPS_LAYOUT_VERSION. docs/internals/formats.md
 * describes them.
 */

#include <linux/types.h>

#define MAPS_LAYOUT_VERSION 1

/* Of `job_memory` and the maps after it. Without those the other maps are still whole. */
#define MEMORY_MAPS_VERSION 3

#define COMM_SIZE 16
#define MAPS_CPUS_LIMIT 4096
#define GROUP_DEPTH_LIMIT 6 /* watched cgroups, one inside another */
#define EXITS_KEPT 4096
#define SPARE_TASKS 1024
#define PENDING_SLOTS 4
#define CLIENT_KINDS 6
#define SWEEP_BATCH 256

/* A job or one of its steps. Job 0 is none. Aligned, so that it is read and written whole. */
struct group_key {
	__u32 job;
	__s32 step; /* -1 for the whole job; less for a cgroup that its processes have moved to */
} __attribute__((aligned(8)));

/* As an event, it says that `loose` has a new entry. As a task's group, it is never stored. */
#define NO_GROUP_YET ((struct group_key){ 0, 1 })

/* `node`: one entry. */
struct node_record {
	__u32 layout_version; /* first in every version */
	__u32 memory_maps_version; /* 0: there are none */
	__u64 started_ns; /* when counting began */
	__u64 watched_hierarchies; /* a bit for each cgroup hierarchy id, modulo 64 */
	__u64 failed_inserts;
	__u64 lost_events;
};

struct task_memory {
	__u64 rss_bytes;
	__u64 anon_bytes;
	__u64 swap_bytes;
	__u64 rss_peak_bytes; /* since the last exec */
};

/* `tasks` and `spare_tasks`: by thread id. What a context switch touches comes first. */
struct task_record {
	__u64 address; /* of the task_struct: tells this task from another with its id */
	struct group_key group; /* the innermost */
	__u64 cpu_ns;
	__u64 settled_cpu_ns; /* cpu_ns when the fields from settled_at_ns on were last updated */
	__u8 exiting;
	__u8 oom_killed;
	__u16 exec_count; /* the kernel's, when exec was last seen */
	__u32 pid;
	__u64 settled_at_ns;
	__u32 window_cpu_ns; /* used in the load window that holds settled_at_ns */
	__u32 previous_window_cpu_ns;
	__u64 memory_mark; /* changes when the task may have taken memory */
	struct task_memory memory;
	__u32 pre_exec_peak_pages;
	__u32 uid;
	char comm[COMM_SIZE];
};

/* `cgroups`: gives the group_key of a watched cgroup. */
struct cgroup_key {
	__u64 id;
	__u64 hierarchy; /* 0 for cgroup v2 */
};

enum memory_source {
	MEMORY_UNKNOWN, /* the cgroup has no memory controller */
	MEMORY_EXACT,
	MEMORY_COARSE, /* the first release could not follow a group this large */
};

/* `jobs`: by group_key. Each figure includes those of the groups inside. */
struct group_record {
	struct group_key parent;
	struct cgroup_key cgroup;
	__u64 cgroup_address;
	__u64 cpu_ns; /* without what is pending in `cpus` */
	__u64 processes;
	__s64 tasks;
	__u64 memory_bytes;
	__u64 memory_peak_bytes;
	__u64 anon_bytes;
	__u64 anon_peak_bytes;
	__u64 shmem_bytes;
	__u64 cache_bytes;
	__u64 swap_bytes;
	__u64 swap_peak_bytes;
	__u64 next_scan_ns; /* until then, hooks raise the peaks and leave the rest */
	enum memory_source memory_source;
	__u32 incomplete;
	__u32 oom_kills;
	__u32 oom_pid;
	char oom_comm[COMM_SIZE];
	__u32 leader_pid;
	__u32 leader_status;
	__u64 leader_exit_ns; /* 0 while it lives */
};

/* The statistics of a memory cgroup that we read. */
enum memory_stat {
	STAT_ANON,
	STAT_FILE, /* with STAT_SHMEM */
	STAT_SHMEM,
	MEMORY_STATS,
};

/* In pages. */
struct memory_stats {
	__s64 of[MEMORY_STATS];
};

/* What the tallies that were last looked at in a period had counted, and not yet flushed. */
struct unflushed_sums {
	struct memory_stats rises, falls;
	__u64 opened_ns; /* 0: not in use */
};

/* A memory cgroup may outlive its directory. One inside another has a higher serial. */
struct memcg_id {
	__u64 address; /* 0: none */
	__u64 serial; /* which no other has in this boot */
};

/* What was full when the kernel last killed a task of a group for memory. */
struct oom_site {
	__u64 at_ns; /* 0: not known */
	__u64 limit_bytes; /* of the cgroup that was full; 0: none was, so the node was */
	__s64 levels_out; /* from the group's cgroup to that one; negative if it is inside */
	__u64 outer_limit_bytes; /* the lowest of the cgroups around the group's */
};

enum group_flag {
	FOLLOWS_USERS = 1 << 0, /* a task that leaves its cgroup stays in the group */
	FOLLOWS_ROOT = 1 << 1, /* root's too */
	TAKES_CRON = 1 << 2, /* it is in `cron_users` */
};

/* `job_memory`: by group_key, beside each entry of `jobs`. See estimate.h. */
struct memory_record {
	struct memory_stats followed; /* every change that a hook has seen */
	struct memory_stats correction;
	struct memory_stats totals; /* the kernel's, as last seen */
	__u64 moved_ns; /* when they were first seen so */
	struct unflushed_sums periods[2];
	__s64 mapped_huge_pages, huge_mappers; /* sums over `huge_mappers`, in base pages */
	__u64 hugetlb_bytes;
	__u64 hugetlb_peak_bytes;
	__u32 hugetlb_summed; /* over processes, which may share pages */
	__u32 hugetlb_uncharged; /* its own cgroup has not counted all that they map */
	struct memcg_id memcg;
	__s64 shared_pages; /* the last estimate, which stays when the cgroup is removed */
	struct oom_site oom;
	__u8 flags; /* enum group_flag */
	__u8 has_outside; /* an entry in `outside` adds to its figures */
	__u8 ran_client[CLIENT_KINDS]; /* by the values in `clients` */
};

enum memory_kind {
	USE_CHARGED,
	USE_HEAP,
	USE_SHMEM,
	USE_CACHE,
	USE_SWAP,
	MEMORY_KINDS,
};

/*
 * `outside`: by group_key. Of a job or a step, what it holds beyond its own cgroup. Of a cgroup
 * that its processes have moved to, how much of that is this one's.
 */
struct outside_record {
	__s64 bytes[MEMORY_KINDS];
	__s64 loose_processes, loose_bytes; /* sums over `loose` */
	__u64 loose_peak_bytes;
	__u64 alarm_bytes; /* of heap and swap together; 0: none, or it has gone off */
};

/* `loose`: by process id, for those that count toward a group whose cgroups they are not in. */
struct loose_process {
	struct group_key group; /* none, while its user is not in `cron_users` */
	__s64 base_bytes; /* the heap that it came with, which is counted where it came from */
	__s64 heap_bytes, swap_bytes; /* as added to its group's */
	__u32 uid;
	__u16 from_cron;
	__u16 has_moved_in; /* and the entry stays for the heap that it left behind */
};

struct tally_key {
	__u64 memcg_serial;
	__u64 cpu;
};

struct tally_look {
	struct memory_stats counted;
	struct memory_stats flushed; /* of that */
	__u64 at_ns;
};

/* `tallies`: what one memory cgroup had counted on one CPU, at the last two looks. */
struct memcg_tally {
	struct tally_look now, before;
	__u64 in_use;
};

/* `huge_mappers`: by process id, for those in groups that map hugetlb pages. */
struct huge_mapper {
	struct group_key group;
	__s64 pages;
};

enum cpu_activity {
	CPU_IDLE_NOW,
	CPU_BUSY_NOW,
	CPU_NICE_NOW,
};

/* CPU time that a group has used on one CPU and that its record does not have yet. */
struct pending_time {
	struct group_key group;
	__u64 cpu_ns;
};

/* `cpus`: by CPU number. Each CPU writes only its own, which shares no cache line. */
struct cpu_record {
	__u32 sequence; /* odd while the next four fields change */
	enum cpu_activity activity;
	__u64 since_ns; /* the totals run up to here */
	__u64 busy_ns; /* without nice_ns */
	__u64 nice_ns;
	__u32 running_tid;
	__u32 slots_taken; /* of `pending`, in turn */
	__s64 tasks_added; /* less those removed: the sum over CPUs is the size of `tasks` */
	__u64 padding[2];
	struct pending_time pending[PENDING_SLOTS];
};

/* `exits`: by process id. Also what the task iterators write. */
struct task_row {
	__u32 pid;
	__u32 tid;
	__u32 uid;
	__u32 threads;
	struct group_key group;
	__u64 cpu_ns;
	__u64 load_ppm; /* in millionths of a CPU */
	struct task_memory memory;
	__u64 exit_ns; /* 0 while it lives */
	__u32 exit_status; /* as wait() gives it */
	__u32 was_surveyed; /* it was older than the last survey when it ended */
	char comm[COMM_SIZE];
};

/* Where a memory cgroup keeps the statistics that we read. Not pinned. */
struct stat_indexes {
	__u32 anon, file, shmem;
};

/* Pages of tmpfs and shared memory, at one stop of a walk of memory cgroups. Not pinned. */
struct shared_count {
	__s64 charged, flushed; /* of the whole tree; the first is all its pages */
	__s64 change; /* what this cgroup adds to `flushed` */
	__u64 next; /* 0 at the end */
};

/* A group_key as one number, which is how programs pass it. 0 is no group. */
static inline __u64 group_number(struct group_key key)
{
	__u64 number;

	__builtin_memcpy(&number, &key, sizeof(number));
	return number;
}

static inline struct group_key group_key_of(__u64 number)
{
	struct group_key key;

	__builtin_memcpy(&key, &number, sizeof(key));
	return key;
}

static inline int group_is_followed_cgroup(__u64 number)
{
	return group_key_of(number).step < -1;
}

static inline __u64 hierarchy_bit(__u64 hierarchy)
{
	return 1ULL << (hierarchy % 64);
}
