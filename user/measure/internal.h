/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* What the files behind probes.h share. */

#include "measure/io.h"
#include "measure/loaded.h"
#include "measure/probes.h"

/* Of a group whose CPU time may still lack some from the moment when it was taken up. */
struct past {
	char *path; /* of its cgroup. NULL: nothing is in doubt */
	bool is_v1;
	unsigned comparisons;
	uint64_t elsewhere_ns; /* what the group had used before it had this cgroup */
	int64_t doubt_ns; /* the most that it may lack */
};

/* The agent's side of an entry in `jobs`. */
struct watched_group {
	uint64_t number; /* see group_number() */
	uint64_t parent;
	bool adopted; /* from the pinned maps, and not watched again yet */
	uint64_t cpu_ns; /* the most that has been seen, pending time included */
	uint64_t scanned_cpu_ns; /* cpu_ns when its memory was last read */
	uid_t cron_uid; /* 0: none */
	uint64_t sampled_cpu_ns; /* the sum that probes_sample() is making */
	uint64_t fingerprint; /* at the last sweep */
	struct past past;
};

struct probes {
	struct loaded_bpf *bpf;
	struct ring_buffer *events;
	void (*changed)(struct group_id id, void *context); /* during probes_drain_events() */
	void *changed_context;

	/* Mapped from the kernel. */
	volatile struct node_record *node;
	const volatile struct cpu_record *cpus;

	unsigned cpu_count;
	struct cpu_time *cpu_times; /* as last given, so that they never run backward */
	bool statistics_readable; /* the memory cgroups' */

	struct watched_group *groups; /* by job, then step */
	size_t group_count;
	struct pending_time *swept_slots; /* each CPU's, at the last sweep */

	bool *cgroup_is_held; /* by index in `held_cgroups` */
	struct file_call_probes *file_calls;
};

/* Runs one of bpf/requests.h's programs, with up to three numbers. */
#define run_request(probes, program, ...) \
	request_run(program_fd((probes)->bpf, program), (__u64[3]){ __VA_ARGS__ })
int request_run(int program_fd, const __u64 arguments[3]);

/* Walks every task of the node, to track those that are not and put each in its group. */
int regroup_all_tasks(struct probes *probes);

/* Interrupts each online CPU in turn, so it is for rare occasions. */
int run_on_each_cpu(const struct probes *probes, int program_fd);

/* As bpf_map_update_elem(), but it makes room if memory is short. */
int map_store(int fd, const void *key, const void *value, uint64_t flags);

/* By whether `tasks`, which may have been adopted, is allocated on demand. */
static inline void size_spare_tasks(struct ballast_bpf *bpf)
{
	bpf->rodata->has_spare_tasks = bpf_map__map_flags(bpf->maps.tasks) & BPF_F_NO_PREALLOC;
	bpf_map__set_max_entries(bpf->maps.spare_tasks,
				 bpf->rodata->has_spare_tasks ? SPARE_TASKS : 1);
}

#define LINKS_DIRECTORY "links"

bool is_bpf_file_system(const char *path);

/* Those in one directory, but for the ones that `keep` picks. It may be NULL. */
int remove_pins(const char *directory, bool (*keep)(const char *name, const void *context),
		const void *context);

/* 1 if the directory can hold pins, and 0 if it cannot and we may not mount anything. */
int pins_prepare(const char *directory, bool may_mount, struct error *error);

/* Before loading: takes over the maps pinned in the directory, if they have our layout. */
int pins_adopt(struct ballast_bpf *bpf, const char *directory, struct error *error);

/* After attaching: pins the maps, and puts our programs in the place of those pinned before. */
int pins_publish(struct ballast_bpf *bpf, const char *directory, struct error *error);

/* Whether the BPF side finds the memory cgroups' statistics where it expects them. */
bool statistics_self_test(struct probes *probes);

struct found_cgroup {
	const char *path;
	struct cgroup_key key;
	uint64_t address;
	uint64_t group; /* that it is in, or is */
	bool has_children;
};

int cgroup_find(struct probes *probes, const char *path, struct found_cgroup *ret,
		struct error *error);

/* By the sizes of `tasks` and `jobs`. */
void size_following_maps(struct ballast_bpf *bpf);

/* Makes a group of the cgroup with no past, inside that parent. */
int group_add_inside(struct probes *probes, uint64_t number, uint64_t parent,
		     const struct found_cgroup *cgroup, struct error *error);

/* Puts each task in and under the cgroup in the group that it now belongs in. */
int regroup_tree(struct probes *probes, const struct found_cgroup *cgroup);

/* The kernel's count. NO_VALUE in a v1 hierarchy without the cpuacct controller. */
uint64_t cgroup_cpu_ns(const struct found_cgroup *cgroup);

/* Ours, up to the scheduler's last look at each running task. */
uint64_t group_counted_ns(struct probes *probes, uint64_t number);

/*
 * Once the cgroup's tasks are all in the group: makes its CPU time the cgroup's and `elsewhere_ns`,
 * however they ran while they were put there. It takes away `returnable_ns` at most.
 */
void past_match(struct probes *probes, struct watched_group *group,
		const struct found_cgroup *cgroup, uint64_t elsewhere_ns, uint64_t returnable_ns);

/* At each sample. It does nothing unless the cgroup was too busy for past_match() to be sure. */
void past_refine(struct probes *probes, struct watched_group *group);
void past_forget(struct watched_group *group);

void groups_adopt(struct probes *probes);
struct watched_group *group_find(const struct probes *probes, uint64_t number);

/* Where the job's groups begin in the table, or would. */
size_t group_table_job_start(const struct probes *probes, uint64_t job);
void group_table_add(struct probes *probes, struct watched_group group);
void group_table_remove(struct probes *probes, uint64_t number);
int group_read_record(const struct probes *probes, uint64_t number, struct group_record *ret);

/* 0 for an id that the maps cannot hold. */
uint64_t group_id_number(struct group_id id);

/* A slot that a CPU may be writing. Its time is 0 if the slot changed hands meanwhile. */
struct pending_time pending_read(const volatile struct pending_time *slot);

/* What the CPU's task has run since a hook last saw it, if the CPU's tick is stopped; or else 0. */
struct pending_time cpu_uncharged_time(struct probes *probes, unsigned cpu, uint64_t now_ns);
