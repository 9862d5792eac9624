// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Keeps the CPU time of the jobs that lie inside another, so that a sum counts it once. */

#include "agent/sample/sample.h"

void nesting_add_up(struct job_index *index)
{
	struct job *job, *outer;

	TAILQ_FOREACH(job, &index->busy, idle.link)
		if (group_is_active(&job->group) && job->nesting.inner_cpu_ns != NO_VALUE)
			job->nesting.inner_cpu_ns =
				job->nesting.finished_cpu_ns + job->nesting.idle_cpu_ns;
	TAILQ_FOREACH(job, &index->busy, idle.link) {
		outer = job_around(index, job);
		if (outer && !outer->idle.since_ns && outer->nesting.inner_cpu_ns != NO_VALUE)
			outer->nesting.inner_cpu_ns += known_bytes(job->group.usage.cpu_ns);
	}
}

/* The sum is saved with the job that ends, so no crash can count that job twice or not at all. */
static void hand_to(struct job *outer, struct job *job)
{
	outer->nesting.finished_cpu_ns += known_bytes(job->group.usage.cpu_ns);
	job_mark_unsaved(outer);
	job->nesting.outer_job = outer->id;
	job->nesting.outer_finished_cpu_ns = outer->nesting.finished_cpu_ns;
	job->nesting.slice_inode = 0;
}

void nesting_close_job(const struct node_snapshot *node, struct job *job)
{
	struct job *outer = job_around(node->jobs, job);

	if (outer)
		hand_to(outer, job);
	else if (node->under_systemd && job->parent_cgroup && job->group.cgroup)
		job->nesting.slice_inode = cgroup_inode(job->parent_cgroup);
}

void nesting_take_in_finished(struct job_index *index, struct job *login, uint64_t slice_inode)
{
	struct job *job;

	TAILQ_FOREACH(job, &index->finished, link)
		if (slice_inode && job->nesting.slice_inode == slice_inode)
			hand_to(login, job);
}

void nesting_adopt(struct job_index *index)
{
	struct job *job, *outer;

	TAILQ_FOREACH(job, &index->finished, link) {
		outer = job_find_id(index, job->nesting.outer_job);
		if (outer)
			outer->nesting.finished_cpu_ns = MAX(outer->nesting.finished_cpu_ns,
							     job->nesting.outer_finished_cpu_ns);
	}
}
