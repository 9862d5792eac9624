/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/*
 * A tick visits only the busy jobs. An idle one runs, has not changed for a while, and needs
 * nothing of the agent; loop/idle.c has the conditions. It counts through the index's sums, and
 * whatever changes it must first mark it busy. See docs/internals/code.md.
 */

#include "agent/jobs/index.h"

/* In the order of their ids. Those that become busy meanwhile may or may not be visited. */
#define for_each_busy_job(each, holder)                                   \
	for (struct job *each = TAILQ_FIRST(&(holder)->jobs->busy); each; \
	     each = TAILQ_NEXT(each, idle.link))

/* The live jobs in turn, or only the busy ones: with a NULL `job`, the first. */
static inline struct job *next_job(const struct job_index *index, const struct job *job,
				   bool with_idle)
{
	if (!job)
		return TAILQ_FIRST(with_idle ? &index->live : &index->busy);
	return with_idle ? TAILQ_NEXT(job, link) : TAILQ_NEXT(job, idle.link);
}

/* For the index: the job has become live, or is so no longer. */
void idle_enter(struct job_index *index, struct job *job);
void idle_leave(struct job *job);

/* It does nothing to a job that is busy, or is not live. */
void job_mark_busy(struct job *job);
void jobs_mark_all_busy(struct job_index *index);

/* `outer` is the job around it, or NULL. */
void job_mark_idle(struct job *job, struct idle_share share, struct job *outer);

/* Has it saved at the next tick, or sooner. */
static inline void job_mark_unsaved(struct job *job)
{
	job->unsaved = true;
	job_mark_busy(job);
}
