// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "agent/jobs/index.h"

#include <search.h>

#include "agent/jobs/idle.h"
#include "apply/cgroup_tree.h"

/* The tree holds pointers to the jobs' ids. */
static struct job *job_of_id(void *id)
{
	return (struct job *)((char *)id - offsetof(struct job, id));
}

static void free_by_id(void *id)
{
	job_free(job_of_id(id));
}

struct job_index *job_index_new(void)
{
	struct job_index *index = xcalloc(1, sizeof(*index));

	TAILQ_INIT(&index->live);
	TAILQ_INIT(&index->busy);
	TAILQ_INIT(&index->idle);
	TAILQ_INIT(&index->finished);
	TAILQ_INIT(&index->submissions);
	return index;
}

void job_index_free(struct job_index *index)
{
	tdestroy(index->by_id, free_by_id);
	free(index);
}

void job_index_add(struct job_index *index, struct job *job)
{
	struct job *before = TAILQ_LAST(&index->live, job_list);

	if (!tsearch(&job->id, &index->by_id, compare_u64))
		abort();
	index->last_id = MAX(index->last_id, job->id);
	index->highest_id = MAX(index->highest_id, job->id);
	/* A task has had its id since its array came. */
	while (before && before->id > job->id)
		before = TAILQ_PREV(before, job_list, link);
	if (before)
		TAILQ_INSERT_AFTER(&index->live, before, job, link);
	else
		TAILQ_INSERT_HEAD(&index->live, job, link);
	idle_enter(index, job);
	if (group_is_over(&job->group))
		job_index_finish(index, job);
}

void job_index_finish(struct job_index *index, struct job *job)
{
	idle_leave(job);
	TAILQ_REMOVE(&index->live, job, link);
	TAILQ_INSERT_TAIL(&index->finished, job, link);
	index->finished_count++;
}

void job_index_forget(struct job_index *index, struct job *job)
{
	bool finished = group_is_over(&job->group);

	if (!finished)
		idle_leave(job);
	TAILQ_REMOVE(finished ? &index->finished : &index->live, job, link);
	index->finished_count -= finished;
	tdelete(&job->id, &index->by_id, compare_u64);
	job_free(job);
}

struct job *job_find_id(const struct job_index *index, uint64_t id)
{
	void **found = tfind(&id, &index->by_id, compare_u64);

	return found ? job_of_id(*found) : NULL;
}

struct job *job_with_cgroup(const struct job_index *index, const char *cgroup)
{
	struct job *job;

	TAILQ_FOREACH(job, &index->live, link)
		if (job->group.cgroup && streq(job->group.cgroup, cgroup))
			break;
	return job;
}

struct step *launched_step_holding(const struct job_index *index, const char *cgroup)
{
	/* Any other cgroup can only be one that is followed, and so a busy job's. */
	bool may_be_idle = strstr(cgroup, "/" STEP_CGROUP_PREFIX);

	for (struct job *job = NULL; (job = next_job(index, job, may_be_idle));) {
		if (!job->source->is_launched)
			continue;
		for_each_step(step, job)
			if (group_is_active(&step->group) &&
			    cgroup_is_within(cgroup, step->group.cgroup))
				return step;
		for_each_followed(followed, job)
			if (cgroup_is_within(cgroup, followed->cgroup))
				return step_of(followed->host);
	}
	return NULL;
}

bool job_is_inside(const struct job *inner, const struct job *outer)
{
	return inner != outer && inner->group.cgroup && outer->group.cgroup &&
		cgroup_is_within(inner->group.cgroup, outer->group.cgroup);
}

uint64_t job_own_bytes(const struct job_index *index, const struct job *job,
		       uint64_t (*part)(const struct usage *usage))
{
	uint64_t bytes = known_bytes(part(&job->group.usage));
	const struct job *other;

	if (!job->source->holds_jobs || !job->group.cgroup)
		return bytes;
	TAILQ_FOREACH(other, &index->live, link) {
		bool is_inside = job_is_inside(other, job);
		uint64_t theirs = is_inside ? known_bytes(part(&other->group.usage)) : 0;

		/* A job's followed cgroups need not lie where its own does. */
		for_each_followed(followed, other) {
			uint64_t there = known_bytes(part(&followed->usage));

			if (is_inside)
				theirs = subtract_or_zero(theirs, there);
			if (cgroup_is_within(followed->cgroup, job->group.cgroup))
				theirs += there;
		}
		bytes = subtract_or_zero(bytes, theirs);
	}
	return bytes;
}

static uint64_t anon_part(const struct usage *usage)
{
	return usage->anon_bytes;
}

uint64_t job_own_anon_bytes(const struct job_index *index, const struct job *job)
{
	return job_own_bytes(index, job, anon_part);
}
