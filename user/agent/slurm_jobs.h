/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* One Slurm job: its steps, whose it is, and letting go of it when Slurm ends it. */

#include "agent/agent.h"
#include "measure/slurm_path.h"

/* The cgroup of a job or a step is there, perhaps not for the first time; or it has gone. */
int slurm_group_found(struct agent *agent, const char *cgroup, const struct slurm_path *path,
		      struct error *error);
void slurm_group_gone(struct agent *agent, const char *cgroup);

/* Ends the job, or those of its steps, whose cgroups went unseen. */
void slurm_job_drop_gone(struct job *job);

void slurm_job_tick(struct job *job, uint64_t now);

/* Sets all that follows from job->slurm and the settings. */
void slurm_job_settle(struct job *job);

/* Not over, and not about to be. */
static inline bool slurm_group_is_live(const struct group *group)
{
	return group->job->source == SOURCE_SLURM && group_is_active(group) &&
		!group_is_ending(group);
}

/* The live job or step with that cgroup, or NULL. */
struct group *slurm_group_at(struct agent *agent, const char *cgroup);
