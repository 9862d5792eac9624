// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Which jobs the next ticks can leave out. See jobs/idle.h. */

#include "agent/loop/loop.h"
#include "agent/sample/delays.h"

/* Time for the kernel's lagging statistics to come in, and for our estimate to take them. */
#define IDLE_AFTER_NS (10 * NS_PER_SEC)

/* A controller can be taken away with no sign, so an idle job is still looked at now and then. */
#define REVIEW_AFTER_NS (60 * NS_PER_SEC)
#define REVIEWS_PER_TICK 2

#define NEGLIGIBLE_CPUS 0.01

static bool group_is_at_rest(const struct agent *agent, const struct group *group)
{
	return group->state == STATE_RUNNING && !group_is_ending(group) && !group->holds &&
		!group->freeze_began_ns && group->cpu_load == 0 && !group->stalled_since_ns &&
		!uncounted_throttled_ns(group) && limits_are_at_rest(agent, group);
}

static bool step_is_at_rest(const struct agent *agent, const struct step *step)
{
	const struct schedule *schedule = &step->schedule;

	/* With no task, its command may be somewhere else. */
	return group_is_at_rest(agent, &step->group) &&
		(step->group.usage.tasks || !step->group.job->source->is_launched) &&
		!schedule->preempted && !schedule->freezing &&
		schedule->notes.cause == CAUSE_NONE && schedule->smooth_cpus < NEGLIGIBLE_CPUS;
}

static bool energy_is_charged(const struct agent *agent, const struct job *job)
{
	const struct job_power *account = &job->power;

	return !power_has_meter(&agent->power->meters) ||
		(account->charged_ns && account->charged_cpu_ns >= job->group.usage.cpu_ns &&
		 account->busy_cpus == 0 && account->watts == 0);
}

/* These have work for every tick, and a node has few of them. */
static bool has_special_needs(const struct job *job)
{
	const struct usage *usage = &job->group.usage;

	return wants_own_cpus(job) || job->own_cpus || job->group.request.cpu_freq ||
		job->gpus.allocated || job->gpus.opened || job->gpus.accounted_ns ||
		usage->has_outside || known_bytes(usage->hugetlb_bytes) ||
		known_bytes(job->nesting.inner_cpu_ns);
}

static bool may_idle(const struct agent *agent, const struct job *job)
{
	/* One tick is too few however long it is, since the last sweep must not be the first. */
	uint64_t quiet_ns = MAX(IDLE_AFTER_NS, 2 * agent->settings->sample_interval_ns);

	if (agent->node->tick_ns < job->idle.changed_ns + quiet_ns || !job->source->may_idle ||
	    !job->source->may_idle(job) || has_special_needs(job))
		return false;
	for_each_step(step, job)
		if (!group_is_over(&step->group) && !step_is_at_rest(agent, step))
			return false;
	return group_is_at_rest(agent, &job->group) && energy_is_charged(agent, job) &&
		!job->unsaved && !job->delays.save_due_ns &&
		!(job->delays.clues && job->delays.clues->was_throttled) &&
		!(job->source->follows &&
		  job->group.usage.clients & ~job->following.clients_judged);
}

void idle_jobs_review(struct agent *agent)
{
	for (int i = 0; i < REVIEWS_PER_TICK; i++) {
		struct job *oldest = TAILQ_FIRST(&agent->jobs->idle);

		if (oldest && monotonic_ns() >= oldest->idle.since_ns + REVIEW_AFTER_NS)
			job_mark_busy(oldest);
	}
}

void idle_jobs_find(struct agent *agent)
{
	/* A cpuset that could not be written is tried again at each tick. */
	if (json_object_get(agent->warnings, "cpusets"))
		return;
	for (struct job *job = TAILQ_FIRST(&agent->jobs->busy), *next; job; job = next) {
		next = TAILQ_NEXT(job, idle.link);
		if (may_idle(agent, job))
			job_mark_idle(job, round_idle_share(snapshot(agent), job),
				      job_around(agent->jobs, job));
	}
}
