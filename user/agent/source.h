/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* What the agent may do to a job, by where the job comes from. Ask here, not which source it is. */

#include "agent/job.h"
#include "config/settings.h"

struct source {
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

	/* Its manager sets frequencies too, so its CPUs are left alone without CONTROL_FREQUENCY.
	 */
	bool sets_frequency;

	/* NULL if the agent may do that to the job just now, or else why not. */
	const char *(*objection)(const struct job *job, enum control control);
};

const struct source *source_of(const struct job *job);

/* As above, for one control. The text follows a job's label: "job 7 (make) is only watched". */
const char *job_objection(const struct job *job, enum control control);

/* It can change with the settings and during the job's life, so ask each time. */
static inline bool job_permits(const struct job *job, enum control control)
{
	return !job_objection(job, control);
}

/* Whether limits.c and freezer.c look after it, if only to read what its manager has set. */
static inline bool job_has_limits(const struct job *job)
{
	return source_of(job)->is_launched || source_of(job)->manager;
}

/* What a job uses apart from the jobs inside it, so that a sum over all jobs counts nothing twice.
 */
uint64_t job_own_anon_bytes(const struct job *job);
double job_own_cpu_load(const struct job *job);
