/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* A node and its jobs in simulated time, scheduled by the real live_round(). */

#include "policy/preempt/live.h"

#define SIM_JOBS_LIMIT 400
#define SIM_QUEUES_LIMIT 3
#define SIM_FREEZE_TIMEOUT_S 3

/* Times are whole seconds, with a round in each. */
struct sim_job {
	uint64_t uid;
	size_t queue;
	int64_t priority;
	int64_t mem_mib, cpus; /* asked for; 0: not */
	int64_t uses_mib, locked_mib;
	int64_t grows_mib; /* a second; 0: it has all its memory at once */
	bool protect, login, never_freezes;
	int arrives_s, work_s;
	int gives_up_s; /* if still waiting by then; 0: never */

	bool present, finished;
	struct sched_job entry;
	int64_t resident_mib, swapped_mib;
	int done_s, started_s, waited_s, finished_s, phase_s;
	int suspensions, kills;
};

struct workload {
	uint64_t seed;
	int64_t mem_mib, cpus, machine_mib, outside_mib, swap_mib;
	int64_t swap_out_mib_per_s;
	struct queue_rules queues[SIM_QUEUES_LIMIT];
	size_t queue_count;
	struct sim_job jobs[SIM_JOBS_LIMIT];
	size_t job_count;

	int now_s;
	int64_t lost_cpu_s, worked_cpu_s, peak_mib;
	/* Called after each round, before its orders are carried out. */
	void (*observe)(struct workload *workload, const struct live_node *node, void *context);
	void *context;
};

/* One default queue owns the node, which has ample swap. The caller frees it. */
struct workload *workload_new(int64_t mem_mib, int64_t cpus);

/* A mix of queues, users, sizes, priorities and troubles. */
struct workload *workload_random(uint64_t seed);

/* How many of those to run: $BALLAST_WORKLOADS, if it is set. */
uint64_t workload_count(uint64_t usual);

/* Returns the copy that the workload keeps. */
struct sim_job *workload_add(struct workload *workload, struct sim_job job);

/* Stops early, and returns true, once every job has finished. A killed job is submitted again. */
bool workload_run(struct workload *workload, int until_s);

int64_t workload_swap_free_mib(const struct workload *workload);

static inline struct sim_job *job_of(struct workload *workload, struct sched_id id)
{
	return &workload->jobs[id.job - 1];
}
