// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "policy/whole_cores.h"

/* What stands for a place on the shared CPUs, of a job that neither asks for any nor uses any. */
#define TOKEN 1

/* Whatever its queue's basis, and whether it runs or is to resume. */
static void hold_exactly(struct sched_job *job, int64_t millicpus)
{
	job->asked.of[RESOURCE_CPU] = job->measured.of[RESOURCE_CPU] = millicpus;
	if (job->phase == PHASE_FREEZING || job->phase == PHASE_FROZEN)
		job->notes.due.of[RESOURCE_CPU] = millicpus;
}

static bool holds_cpu(const struct live_node *node, const struct sched_job *job)
{
	return job->measured.of[RESOURCE_CPU] > 0 ||
		(job->asked.of[RESOURCE_CPU] > 0 &&
		 node->queues[job->queue].basis == BASIS_REQUESTED);
}

/* With no CPU shared, even a job that asks for none has to wait, or to preempt an owner. */
static void ask_for_a_place(struct sched_job *job)
{
	job->asked.of[RESOURCE_CPU] = MAX(job->asked.of[RESOURCE_CPU], TOKEN);
	if (job->phase == PHASE_FROZEN)
		job->notes.due.of[RESOURCE_CPU] = MAX(job->notes.due.of[RESOURCE_CPU], TOKEN);
}

/* The running sharers of the highest priority: of all, and of those that hold some CPU. */
struct top_sharers {
	const struct sched_job *any, *holder;
};

static bool stays_beside(const struct sched_job *sharer, const struct sched_job *waiter)
{
	return sharer && sharer->priority >= waiter->priority;
}

static struct top_sharers find_top_sharers(const struct live_node *node,
					   const struct cpu_part *parts)
{
	struct top_sharers top = {};

	for (size_t i = 0; i < node->job_count; i++) {
		const struct sched_job *job = &node->jobs[i];

		if (parts[i].role != ROLE_SHARER || job->phase != PHASE_RUNNING)
			continue;
		if (!stays_beside(top.any, job))
			top.any = job;
		if (holds_cpu(node, job) && !stays_beside(top.holder, job))
			top.holder = job;
	}
	return top;
}

/*
 * Idle sharers hold nothing, so the count alone would give the waiter their last CPU. If one is to
 * stay, the waiter asks for its place too. Returns whether all of them can be victims instead.
 */
static bool reach_for_the_last_core(const struct live_node *node, struct sched_job *waiter,
				    struct top_sharers top)
{
	int64_t more = waiter->asked.of[RESOURCE_CPU] + TOKEN;

	if (!stays_beside(top.any, waiter))
		return true;
	if (stays_beside(top.holder, waiter))
		return false;
	if (more > node->capacity.of[RESOURCE_CPU])
		waiter->gated = true;
	else
		hold_exactly(waiter, more);
	return false;
}

void count_whole_cores(struct live_node *node, const struct cpu_part *parts, unsigned unowned)
{
	struct top_sharers top = find_top_sharers(node, parts);
	bool idle_are_victims = false;

	for (size_t i = 0; i < node->job_count; i++) {
		struct sched_job *job = &node->jobs[i];

		if (parts[i].role == ROLE_OWNER || parts[i].role == ROLE_OWNERS_STEP)
			hold_exactly(job, (int64_t)parts[i].cpus * MILLI_CPUS);
		if (!is_waiter(job))
			continue;
		job->gated |= parts[i].prospect == PROSPECT_NONE;
		if (parts[i].role == ROLE_SHARER && unowned == 0)
			ask_for_a_place(job);
		if (parts[i].prospect == PROSPECT_AFTER_VICTIMS && !job->gated)
			idle_are_victims |= reach_for_the_last_core(node, job, top);
	}
	for (size_t i = 0; idle_are_victims && i < node->job_count; i++) {
		struct sched_job *job = &node->jobs[i];

		if (parts[i].role == ROLE_SHARER && !is_waiter(job) && !holds_cpu(node, job))
			job->measured.of[RESOURCE_CPU] = TOKEN;
	}
}
