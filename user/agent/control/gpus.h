/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* Who has which GPUs, and what each job does with them. See docs/reference/gpus.md. */

#include "agent/enforce/actions.h"
#include "agent/jobs/queues.h"
#include "agent/sample/snapshot.h"
#include "policy/gpus.h"

struct gpu_claims {
	gpu_set usable; /* they answer, and are not under MIG */
	gpu_set held; /* by any job, Slurm's too */
	gpu_set strayed; /* in use by something that does not hold them */
	gpu_set awaited; /* by checkpointed jobs */
};

static inline gpu_set free_gpus(struct gpu_claims claims)
{
	return claims.usable & ~claims.held & ~claims.strayed;
}

static inline gpu_set gpu_bit(const struct node_snapshot *node, const struct gpu *gpu)
{
	return GPU_BIT(gpu - node->gpus.list);
}

/* gpu_claims.c */
gpu_set gpus_named(const struct node_snapshot *node, const json_t *uuids);
json_t *gpu_uuids(const struct node_snapshot *node, gpu_set set); /* NULL for none */
struct gpu_claims gpu_claims(const struct node_snapshot *node);

/* A checkpointed job has let go of them once it stands still, and a reading shows the GPUs after.
 */
bool job_holds_gpus(const struct node_snapshot *node, const struct job *job);
struct job *gpu_holder(const struct node_snapshot *node, const struct gpu *gpu);

/* Whether the GPU's process of that index uses it outside any allocation. */
bool gpu_process_is_stray(const struct node_snapshot *node, const struct gpu *gpu, size_t index);

/* "free", "allocated", "stray", "lost", "mig" or "unknown". */
const char *gpu_state_name(const struct node_snapshot *node, struct gpu_claims claims,
			   const struct gpu *gpu);

/* gpu_allocation.c. Those that could be given out if all were well. */
unsigned gpus_capacity(const struct node_snapshot *node);

/* For a new job. Until the helper has answered, any number may fit. */
int gpus_check_request(const struct node_snapshot *node, const struct job *job,
		       struct error *error);
int gpus_check_user_limit(const struct node_snapshot *node, const struct job *job, uint64_t gpus,
			  struct error *error);

/* Tells a round which GPUs nobody can have, and what its jobs could give up. */
void gpus_enter_round(const struct node_snapshot *node, struct live_node *live,
		      struct step **steps);

/* Whether a waiting job could have enough now, or a checkpointed one its own. As step_is_gated().
 */
bool gpus_are_free(const struct node_snapshot *node, const struct job *job,
		   struct error *ret_reason);

/* As a job is admitted. */
void gpus_reserve(const struct node_snapshot *node, struct job *job, struct actions *actions);

/* "; GPU 1 is lost", for each that no job of ours holds and none can have. */
void gpus_put_obstacles(FILE *out, const struct node_snapshot *node);

/* What the job's commands are to have in their environment; null is to be unset. NULL: nothing. */
json_t *gpu_variables(const struct node_snapshot *node, const struct job *job);

/* gpu_use.c. After a reading that ends an interval. */
void gpus_account(const struct node_snapshot *node, struct actions *actions);

/* At its end: charges the job for the time since the last reading. */
void gpus_close_job(const struct node_snapshot *node, struct job *job);

/* gpu_events.c. After each reading: GPUs that are lost or back, and new strays. */
void gpus_announce(const struct node_snapshot *node, struct actions *actions);

/*
 * gpu_checkpoint.c. The job's processes on its GPUs, for a checkpoint; or NULL, and why there can
 * be none now. Its room must have been sampled.
 */
json_t *checkpoint_processes(const struct node_snapshot *node, struct job *job,
			     struct error *ret_reason);

/* Takes over the list. */
void checkpoint_plan(struct job *job, json_t *processes);

/* For a round's orders. loop/checkpoints.c takes the steps. */
void checkpoint_begin(const struct node_snapshot *node, struct job *job);
void checkpoint_begin_restore(const struct node_snapshot *node, struct job *job,
			      struct actions *actions);

/* Whether its queue, its holds and its past allow one. */
bool job_may_checkpoint(const struct node_snapshot *node, struct job *job);

bool job_is_held_by_a_person(const struct job *job);

/* Its own GPUs on which a checkpointed job has a process all the same. Nobody else gets those. */
gpu_set gpus_not_left(const struct node_snapshot *node, const struct job *job);

/* Whether its own GPUs are free, and have the memory. As step_is_gated(). */
bool checkpoint_can_return(const struct node_snapshot *node, const struct job *job,
			   struct error *ret_reason);

/* Its steps are frozen and thawed together, through its command. */
static inline bool job_is_checkpointed(const struct job *job)
{
	return job->gpus.checkpoint.state != CHECKPOINT_NONE;
}
