/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* Slurm's jobs, which the agent finds rather than starts. See docs/reference/slurm.md. */

#include "agent/sources/sources.h"

#define SLURM_SOURCE "slurm"
#define SLURM_HELPER "ballast-slurm"
#define SLURM_REQUEUED "REQUEUED"
#define SLURM_QOS_TOPIC "qos"

/* How far the asking about one job has come. It is not stored. */
struct slurm_inquiry {
	uint64_t due_ns; /* 0: not yet chosen */
	uint64_t question; /* which one of the batch that is under way covers it, from 1; 0: none */
	unsigned answers; /* that were not final */
	bool was_missing; /* for an unprivileged user */
};

/* Each job's private data. */
struct slurm_facts {
	uint64_t job_id; /* NO_VALUE: unknown */
	uint64_t nodes; /* 0: unknown */
	uint64_t array_job_id, array_task_id, het_job_id, het_job_offset; /* NO_VALUE: none known */
	uint64_t restart_count; /* NO_VALUE: unknown */
	char *partition, *qos, *account, *job_name, *cluster; /* NULL: unknown */
	char *state; /* the final one, in the controller's word; NULL: unknown */
	bool is_told; /* the controller has answered while it ran */
	struct slurm_inquiry inquiry;
	uint64_t gpu_ids; /* Slurm's numbers for its GPUs, as bits */
	uint64_t inode; /* of its cgroup; 0: unknown */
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

static inline void slurm_keep_text(char **field, const char *text)
{
	if (text)
		REPLACE_PTR(*field, xstrdup(text));
}

/* slurm_facts.c. Sets all that follows from a live job's facts and the settings. */
void slurm_job_update(struct agent *agent, struct job *job);

/* A job's row in the helper's reply. Returns false if its final state is still to come. */
bool slurm_take_answer(struct agent *agent, struct job *job, const json_t *row);

/* slurm_outcome.c. As a job or a step ends, has its reason say what the node cannot know. */
void slurm_note_unknown_end(struct group *group);

/* `word` is squeue's, and `status` as wait() gives it, or NO_VALUE. */
bool slurm_state_is_final(const char *word);
void slurm_take_final_state(struct agent *agent, struct job *job, const char *word,
			    uint64_t status);

/* slurm_controller.c, for AskController=yes. The first is for when a job's id has become known. */
void slurm_controller_wake(struct agent *agent);
void slurm_controller_job_ended(struct agent *agent, struct job *job);
void slurm_controller_reload(struct agent *agent);
void slurm_controller_close(struct agent *agent);
json_t *slurm_controller_status(const struct agent *agent);

/* slurm_gpus.c. Once a tick; `source` is Slurm's, and `slot` is for its work. */
void slurm_follow_gpus(struct agent *agent, const struct job_source *source, struct work **slot);
