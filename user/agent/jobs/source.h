/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* Where a job comes from. Ask this what may be done to a job, never which source it has. */

#include "agent/jobs/fields.h"

struct job_source {
	const char *name;
	/* The agent makes the cgroups, starts and ends what is in them, and removes them. */
	bool is_launched;
	/* Who does that instead, and may also write memory ceilings, which then stand; or NULL. */
	const char *manager;
	/*
	 * The manager's own processes are in the job's cgroup, beside its steps. So a quota goes on
	 * each step, and a freeze on each cgroup inside a step.
	 */
	bool holds_manager;
	/* Other jobs may lie inside it, and its figures then include theirs. */
	bool holds_jobs;
	/* It can begin before its cgroup does, with the processes that cron has started for it. */
	bool may_lack_cgroup;
	/* Its manager sets them too, so without CONTROL_FREQUENCY its CPUs are left alone. */
	bool sets_frequency;
	/*
	 * Another program makes its cgroup, and writes the same files there. It is scheduled as a
	 * whole, by a step 0 that stands for it, and is never swapped out.
	 */
	bool is_external;

	/* Whose tasks stay the job's when they leave its cgroup: enum group_flag. */
	unsigned follows;

	/* Each job's private data: its size, first value, and what of it is stored and shown. */
	size_t data_size;
	const void *defaults;
	const struct field *fields;

	/* NULL if the agent may do that to the job now, or else why not, to follow its label. */
	const char *(*objection)(struct agent *agent, const struct job *job, enum control control);

	/* Each of the rest may be NULL. First, what its manager calls it, in place of its id. */
	struct label (*reference)(const struct group *group);
	/* With that, the name that its user gave it there, or NULL. */
	const char *(*title)(const struct job *job);
	/* Only where the manager alone knows how a job ended: its state is the node's guess. */
	void (*ended)(struct agent *agent, struct group *group);
	/* Gives `state`, after the jobs were adopted. */
	int (*open)(struct agent *agent, void **ret_state, struct error *error);
	void (*close)(void *state);
	void (*reload)(struct agent *agent, void *state);
	void (*tick)(struct agent *agent, void *state);
	/* Whether it has nothing to do for the job until that changes. NULL: it always has. */
	bool (*may_idle)(const struct job *job);
	/* For a stored job. Returns true if its cgroup must not be counted again. */
	bool (*adopt)(struct agent *agent, struct job *job);
	/* In place of the reconciler. */
	void (*write_limits)(struct agent *agent, struct job *job);
	/* A cgroup is there, maybe not for the first time. Returns 1 to hear of those inside it. */
	int (*cgroup_found)(struct agent *agent, void *state, const char *cgroup,
			    struct error *error);
	/* With a NULL cgroup, any may have gone unseen. */
	void (*cgroup_gone)(struct agent *agent, void *state, const char *cgroup);
	void (*process_loose)(struct agent *agent, void *state);
};

/* Call it whenever something has changed that the source's objection() looks at. */
static inline void job_update_permissions(struct agent *agent, struct job *job)
{
	job->permitted = 0;
	for (enum control control = 1; control <= CONTROL_END; control <<= 1)
		job->permitted |= job->source->objection(agent, job, control) ? 0 : control;
}

static inline bool job_permits(const struct job *job, enum control control)
{
	return job->permitted & control;
}

static inline bool step_stands_for_job(const struct step *step)
{
	return step->group.step == 0 && step->group.job->source->is_external;
}

/* Whether the reconciler and the freezer look after it, if only to read what its manager sets. */
static inline bool job_has_limits(const struct job *job)
{
	return job->source->is_launched || job->source->manager;
}
