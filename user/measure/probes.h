/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* The BPF programs and their maps, as the agent sees them. Only the event loop's thread calls
 * these. */

#include <sys/types.h>

#include "base/error.h"
#include "base/host.h"
#include "base/task_line.h"
#include "io_maps.h"
#include "maps.h"
#include "survey_maps.h"

struct probes;

struct probes_options {
	const char *pin_directory; /* NULL: pin nothing. What is pinned there is adopted. */
	bool mount_pins; /* if no bpf file system holds that directory; else pin nothing then */
	uint32_t max_tasks; /* 0: by the size of the node, which may also halve max_groups */
	uint32_t max_groups; /* jobs and steps together */
};

int probes_open(const struct probes_options *options, struct probes **ret, struct error *error);

/* What is pinned goes on counting. */
void probes_close(struct probes *probes);

/* Removes the pins, which detaches the programs once no agent holds them. */
int probes_unpin(const char *pin_directory, struct error *error);

/* A group is a job or a step: a cgroup and everything under it. A job's figures include its steps'.
 */
struct group_id {
	uint64_t job;
	uint32_t step; /* WHOLE_JOB for the job itself */
};

#define WHOLE_JOB UINT32_MAX

/* Each cgroup that a job's processes have moved to has a number of its own, from 0. */
static inline struct group_id followed_group_id(uint64_t job, uint32_t number)
{
	return (struct group_id){ job, WHOLE_JOB - 1 - number };
}

/*
 * Starts to count a cgroup, given by its absolute path, with the tasks already in it. A job is
 * watched before its steps. Watching what the pinned maps already count changes nothing. `leader`,
 * unless 0, is a process whose exit status is kept. With `on_time`, the caller saw the cgroup empty
 * a moment ago, so where the kernel has its CPU time since then, the figures count as complete.
 * With a NULL path the group has no cgroup yet, and holds only what cron starts for its user.
 */
int probes_watch(struct probes *probes, struct group_id id, const char *path, pid_t leader,
		 bool on_time, struct error *error);
void probes_unwatch(struct probes *probes, struct group_id id);

/* After adoption: drops each group of the pinned maps that has not been watched again. */
void probes_drop_unwatched(struct probes *probes);

/* Gives a group a cgroup, when it had none or its own is gone. Its figures go on. */
int probes_move_watch(struct probes *probes, struct group_id id, const char *path,
		      struct error *error);

/*
 * `flags` is a set of enum group_flag. While the group has anything outside its cgroup, it is
 * reported once as changed when its heap and swap pass `alarm_bytes`, unless that is 0.
 */
void probes_set_following(struct probes *probes, struct group_id id, unsigned flags,
			  uint64_t alarm_bytes);

/* Counts a cgroup as part of `parent`, wherever it lies. probes_unwatch() ends that. */
int probes_follow_cgroup(struct probes *probes, struct group_id id, struct group_id parent,
			 const char *path, struct error *error);

/* A process that counts toward a group whose cgroups it is not in. */
struct loose {
	pid_t pid;
	uid_t uid;
	struct group_id group; /* job 0: cron's, for a user whom no group has yet */
	bool from_cron;
};

/* The caller frees the list. */
size_t probes_list_loose(struct probes *probes, struct loose **ret);

/* What runs in this cgroup as a uid from `min_uid` up is loose. NULL forgets all of them. */
int probes_watch_cron(struct probes *probes, const char *path, uid_t min_uid, struct error *error);

/* Those of that uid count toward this group, once their cgroup is watched again. */
int probes_take_cron(struct probes *probes, struct group_id id, uid_t uid);

/* A group that runs a program of this name gets that bit in its usage's `clients`. */
void probes_name_client(struct probes *probes, const char *comm, unsigned bit);

#define ALL_JOBS 0

/* Brings jobs up to date with the tasks that are running now. Call it before reading. */
int probes_sample_some(struct probes *probes, const uint64_t *jobs, size_t count);

static inline int probes_sample(struct probes *probes, uint64_t job)
{
	return probes_sample_some(probes, &job, 1);
}

typedef void job_callback(uint64_t job, void *context);

/* Calls back, once or more, with each job whose figures may have changed since the last call. */
void probes_find_changed(struct probes *probes, job_callback *changed, void *context);

enum io_figure {
	READ_BYTES,
	WRITTEN_BYTES,
	CPU_WAIT_NS,
	MEMORY_WAIT_NS,
	IO_WAIT_NS,
	IO_FIGURES,
};

/* Running totals, since the group was watched; but the waits are since its cgroup was made. */
struct io_usage {
	uint64_t of[IO_FIGURES];
	bool incomplete; /* the bytes */
};

#define NO_IO_USAGE                                         \
	{                                                   \
		.of = { [0 ... IO_FIGURES - 1] = NO_VALUE } \
	}

/* Each figure is NO_VALUE where it cannot be measured. */
struct usage {
	uint64_t outer_job; /* whose figures include these; 0: none */
	uint64_t cpu_ns;
	uint64_t processes; /* ever started or moved in; threads are not counted */
	uint64_t tasks; /* threads alive */
	uint64_t memory_bytes, memory_peak_bytes; /* all that is charged, cache included */
	uint64_t anon_bytes, anon_peak_bytes; /* heap and shared memory, each page once */
	uint64_t shmem_bytes; /* the shared part of anon_bytes */
	uint64_t cache_bytes;
	uint64_t swap_bytes, swap_peak_bytes;
	uint64_t hugetlb_bytes, hugetlb_peak_bytes; /* no part of anon_bytes */
	bool hugetlb_summed; /* over processes, so a page that they share may count for each */
	struct io_usage io;
	uint64_t oom_kills;
	uint64_t oom_pid; /* the latest victim */
	char oom_comm[COMM_SIZE];
	struct oom_site oom_site;
	struct memcg_id memcg;
	uint64_t last_shmem_bytes; /* as the hooks last saw it, even if the cgroup is gone */
	uint64_t leader_status; /* as wait() gives it, once the leader has exited */
	uint64_t leader_exit_ns; /* monotonic */
	bool has_outside; /* some process of its has been outside its cgroup */
	uint64_t outside_anon_bytes; /* the part of anon_bytes that is there */
	uint64_t loose_processes, loose_bytes, loose_peak_bytes;
	unsigned clients;
	bool incomplete; /* a full map lost something, or counting began after the job did */
};

int probes_read_group(struct probes *probes, struct group_id id, struct usage *ret);

/*
 * The tmpfs and shared memory in RAM that is charged to it, even after its cgroup is removed; or
 * then -ESTALE, if the kernel hands such pages to the parent.
 */
int probes_read_shared(struct probes *probes, struct memcg_id memcg, uint64_t *ret_bytes);

/* The same, without the cgroups inside it that have not been removed. */
int probes_read_inherited(struct probes *probes, struct memcg_id memcg, uint64_t *ret_bytes);
int probes_find_memcg(struct probes *probes, const char *cgroup, struct memcg_id *ret);

/* Running totals. busy_ns leaves out nice_ns. */
struct cpu_time {
	uint64_t busy_ns;
	uint64_t nice_ns;
};

/* The highest possible CPU number, plus one: the length of the array below. */
unsigned probes_cpu_count(const struct probes *probes);

/* Cheap enough for ten calls a second, and needs no probes_sample(). */
int probes_read_cpus(struct probes *probes, struct cpu_time *ret);

/* When those totals began, on the monotonic clock. Adoption keeps it. */
uint64_t probes_started_ns(const struct probes *probes);

/* Readable when a group's leader has exited, or one of its tasks was killed for memory. */
int probes_event_fd(const struct probes *probes);

/*
 * Empties the queue, calling back with each group whose figures are worth reading at once, and with
 * job 0 when a process has become loose.
 */
void probes_drain_events(struct probes *probes, void (*changed)(struct group_id id, void *context),
			 void *context);

struct probes_health {
	uint64_t tasks_tracked, tasks_capacity;
	uint64_t failed_inserts; /* a map was full */
	uint64_t lost_events; /* the ring buffer was full, or the kernel skipped a program */
};

void probes_read_health(struct probes *probes, struct probes_health *ret);

/* Its `failed_inserts` alone, which takes no system call. */
uint64_t probes_failed_inserts(const struct probes *probes);

enum task_listing {
	LIST_PROCESSES,
	LIST_THREADS,
	LIST_EXITED, /* the processes that ended last */
};

/* Gives rows a few at a time, so that its memory does not grow with their number. */
struct task_reader;

/* Of a job and those inside it, or with job 0 of the whole node. Close it before the probes. */
int task_reader_open(struct probes *probes, enum task_listing listing, uint64_t job,
		     struct task_reader **ret);

/* 1 with a row, which is valid until the next call; 0 at the end. */
int task_reader_next(struct task_reader *reader, const struct task_row **ret);
void task_reader_close(struct task_reader *reader);

/* As clients see it. `monotonic_zero_ns` is the real time at which that clock began. */
struct task task_of_row(const struct task_row *row, uint64_t monotonic_zero_ns);

/* Fills a zeroed array with the processes that hold most: of that user, or with NO_VALUE of all. */
void tasks_largest_outside_jobs(struct probes *probes, uint64_t uid, struct task_row *largest,
				size_t count);

/* The caller closes the descriptor and frees the list. */
struct survey {
	int fd; /* reads give a survey_row for each living process, and do the work of finding them
		 */
	struct survey_row *ended; /* since the last survey */
	size_t ended_count;
	bool partial; /* a map was full */
};

/* Of the processes that have run since the last one or are large, or of `everything`. */
int probes_survey(struct probes *probes, bool everything, struct survey *ret);

/* The calls that reach the kernel, as the agent makes them: through host.probes. */
struct host_probes {
	typeof(probes_open) *open;
	typeof(probes_close) *close;
	typeof(probes_unpin) *unpin;
	typeof(probes_watch) *watch;
	typeof(probes_unwatch) *unwatch;
	typeof(probes_drop_unwatched) *drop_unwatched;
	typeof(probes_move_watch) *move_watch;
	typeof(probes_set_following) *set_following;
	typeof(probes_follow_cgroup) *follow_cgroup;
	typeof(probes_list_loose) *list_loose;
	typeof(probes_watch_cron) *watch_cron;
	typeof(probes_take_cron) *take_cron;
	typeof(probes_name_client) *name_client;
	typeof(probes_sample_some) *sample;
	typeof(probes_find_changed) *find_changed;
	typeof(probes_read_group) *read_group;
	typeof(probes_read_shared) *read_shared;
	typeof(probes_read_inherited) *read_inherited;
	typeof(probes_find_memcg) *find_memcg;
	typeof(probes_cpu_count) *cpu_count;
	typeof(probes_read_cpus) *read_cpus;
	typeof(probes_started_ns) *started_ns;
	typeof(probes_event_fd) *event_fd;
	typeof(probes_drain_events) *drain_events;
	typeof(probes_read_health) *read_health;
	typeof(probes_failed_inserts) *failed_inserts;
	typeof(task_reader_open) *task_reader_open;
	typeof(task_reader_next) *task_reader_next;
	typeof(task_reader_close) *task_reader_close;
	typeof(probes_survey) *survey;
};

extern const struct host_probes bpf_probes;
