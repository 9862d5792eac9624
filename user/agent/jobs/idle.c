// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "agent/jobs/idle.h"

static void insert_busy(struct job *job)
{
	struct job_list *busy = &job->idle.index->busy;
	struct job *before = TAILQ_LAST(busy, job_list);

	while (before && before->id > job->id)
		before = TAILQ_PREV(before, job_list, idle.link);
	if (before)
		TAILQ_INSERT_AFTER(busy, before, job, idle.link);
	else
		TAILQ_INSERT_HEAD(busy, job, idle.link);
}

/* With a `sign` of 1 as it becomes idle, and of -1 as it ceases to be. */
static void count(const struct job *job, int64_t sign)
{
	struct idle_sums *sums = &job->idle.index->idle_sums;
	const struct idle_share *share = &job->idle.share;

	sums->jobs += sign;
	sums->external += sign * job->source->is_external;
	sums->scheduled += sign * share->is_scheduled;
	sums->overcommitted += sign * share->is_overcommitted;
	sums->anon_bytes += sign * share->anon_bytes;
	sums->resident_mib += sign * share->resident_mib;
	sums->holds.of[RESOURCE_MEMORY] += sign * share->held_mib;
	sums->holds.of[RESOURCE_CPU] += sign * share->held_milli_cpus;
	if (job->idle.outer)
		job->idle.outer->nesting.idle_cpu_ns += sign * share->cpu_ns;
}

/* The ticks that it missed would have moved these clocks on, and changed nothing else. */
static void catch_up(struct job *job, uint64_t tick_ns)
{
	struct job_delays *delays = &job->delays;

	if (tick_ns <= job->idle.since_ns)
		return;
	job->idle.missed_until_ns = tick_ns;
	for_each_group(group, job)
		group->rates.tick_ns = tick_ns;
	for_each_step(step, job)
		step->schedule.smoothed_ns = tick_ns;
	delays->counted[COUNTED_RAN_NS] =
		MAX(delays->counted[COUNTED_RAN_NS], group_elapsed_ns(&job->group, tick_ns));
}

void job_mark_busy(struct job *job)
{
	if (!job->idle.since_ns)
		return;
	TAILQ_REMOVE(&job->idle.index->idle, job, idle.link);
	insert_busy(job);
	count(job, -1);
	catch_up(job, job->idle.index->tick_ns);
	job->idle.since_ns = 0;
	job->idle.outer = NULL;
}

void jobs_mark_all_busy(struct job_index *index)
{
	struct job *job;

	TAILQ_FOREACH(job, &index->live, link)
		job_mark_busy(job);
}

void job_mark_idle(struct job *job, struct idle_share share, struct job *outer)
{
	struct job_index *index = job->idle.index;

	TAILQ_REMOVE(&index->busy, job, idle.link);
	TAILQ_INSERT_TAIL(&index->idle, job, idle.link);
	job->idle.since_ns = index->tick_ns;
	job->idle.share = share;
	job->idle.outer = share.cpu_ns ? outer : NULL;
	count(job, 1);
}

void idle_enter(struct job_index *index, struct job *job)
{
	job->idle.index = index;
	insert_busy(job);
}

void idle_leave(struct job *job)
{
	/* Those inside it point to it. */
	if (job->nesting.idle_cpu_ns)
		jobs_mark_all_busy(job->idle.index);
	job_mark_busy(job);
	TAILQ_REMOVE(&job->idle.index->busy, job, idle.link);
}
