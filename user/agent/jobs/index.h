/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* All the jobs that the agent has, and how to find one. */

#include "agent/jobs/source.h"

TAILQ_HEAD(job_list, job);

/* Over the idle jobs, of what each has in its struct idle_share. */
struct idle_sums {
	int64_t jobs, external, scheduled, overcommitted;
	int64_t anon_bytes, resident_mib;
	struct amount holds;
};

struct job_index {
	struct job_list live; /* waiting, running and suspended, by id */
	struct job_list busy, idle; /* the same ones: by id, and longest idle first */
	struct idle_sums idle_sums;
	uint64_t tick_ns; /* the last at which the idle ones were known not to have changed */
	struct job_list finished; /* the latest few, oldest first */
	size_t finished_count;
	TAILQ_HEAD(submission_list, submission) submissions; /* the live ones, by id */
	uint64_t last_id; /* that has been given out */
	uint64_t highest_id; /* that a job has had */
	void *by_id;
};

/* The live ones of an agent or a snapshot. None leaves the list except when its timer fires. */
#define for_each_job(each, holder)                                        \
	for (struct job *each = TAILQ_FIRST(&(holder)->jobs->live); each; \
	     each = TAILQ_NEXT(each, link))

struct job_index *job_index_new(void);
void job_index_free(struct job_index *index);

/* To the live or the finished ones, by its state. */
void job_index_add(struct job_index *index, struct job *job);
void job_index_finish(struct job_index *index, struct job *job);
void job_index_forget(struct job_index *index, struct job *job); /* and frees it */

/* The live jobs, and then the finished. */
#define for_each_known_job(job, index)                                                             \
	for (struct job *job = TAILQ_FIRST(&(index)->live) ?: TAILQ_FIRST(&(index)->finished);     \
	     job;                                                                                  \
	     job = job == TAILQ_LAST(&(index)->live, job_list) ? TAILQ_FIRST(&(index)->finished) : \
								 TAILQ_NEXT(job, link))

struct job *job_find_id(const struct job_index *index, uint64_t id);

/* These look among the live ones. */
struct job *job_with_cgroup(const struct job_index *index, const char *cgroup);
struct step *launched_step_holding(const struct job_index *index, const char *cgroup);

/* What a job uses apart from the jobs inside it, so that a sum counts nothing twice. */
uint64_t job_own_bytes(const struct job_index *index, const struct job *job,
		       uint64_t (*part)(const struct usage *usage));
uint64_t job_own_anon_bytes(const struct job_index *index, const struct job *job);
bool job_is_inside(const struct job *inner, const struct job *outer);

/* The nearest job whose figures include this one's, as the maps last had it; or NULL. */
static inline struct job *job_around(const struct job_index *index, const struct job *job)
{
	uint64_t id = job->group.usage.outer_job;
	struct job *outer = id ? job_find_id(index, id) : NULL;

	return outer && group_is_active(&outer->group) ? outer : NULL;
}
