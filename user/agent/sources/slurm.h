/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* Slurm's jobs, which the agent finds rather than starts. See docs/slurm.md. */

#include "agent/sources/sources.h"

/* Each job's private data. */
struct slurm_facts {
	uint64_t job_id; /* NO_VALUE: unknown */
	uint64_t nodes; /* 0: unknown */
	uint64_t array_job_id, array_task_id, het_job_id, het_job_offset; /* NO_VALUE: none known */
	uint64_t restart_count; /* NO_VALUE: unknown */
	char *partition, *qos, *account, *job_name, *cluster; /* NULL: unknown */
	char *state; /* the final one, in the controller's word; NULL: unknown */
	uint64_t gpu_ids; /* Slurm's numbers for its GPUs, as bits */
	bool is_v1;
	bool sets_frequency; /* through slurmstepd, for --cpu-freq */
	uint64_t spared_until_ns; /* 0 unless it was thawed to handle a SIGTERM */
	uint64_t spared_holds; /* that come back then */
};

static inline struct slurm_facts *slurm_facts(const struct job *job)
{
	return job->source_data;
}

static inline bool slurm_group_is_live(const struct group *group)
{
	return group->job->source == &slurm_source && group_is_live(group);
}

/* Sets all that follows from its facts and the settings. */
void slurm_job_update(struct agent *agent, struct job *job);

/* slurm_gpus.c. Once a tick; `source` is Slurm's, and `slot` is for its work. */
void slurm_follow_gpus(struct agent *agent, const struct job_source *source, struct work **slot);
