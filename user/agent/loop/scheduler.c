// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "agent/loop/gpus.h"
#include "agent/loop/submissions.h"

#define FRESH_SAMPLE_NS (50 * NS_PER_MS)
#define FRESH_SAMPLE_PER_JOB_NS NS_PER_MS

/* A burst of arrivals must not read every job for each, but memory pressure cannot wait. */
static uint64_t freshness_ns(const struct pending_work *pending)
{
	if (pending->overcommitted || pending->swapping_out)
		return FRESH_SAMPLE_NS;
	return MAX(FRESH_SAMPLE_NS, pending->jobs * FRESH_SAMPLE_PER_JOB_NS);
}

/* What matters only if somebody is to be preempted. */
static void sample_victims(struct agent *agent)
{
	sample_locked_memory(agent);
	for_each_busy_job(job, agent)
		if (job->gpus.allocated && job_may_checkpoint(snapshot(agent), job))
			sample_checkpoint_room(job);
}

static void run_round(struct agent *agent)
{
	struct actions actions = {};
	struct pending_work pending;
	uint64_t next_ns;

	timer_set(agent->round_timer, NO_VALUE);
	agent->scheduler->steady_cpus = 0;
	sample_waiters(agent);
	pending = scheduler_survey(agent->scheduler, snapshot(agent), &actions);
	actions_apply(agent, &actions, NULL);
	if (!pending.contested && !pending.overcommitted)
		return;
	if (monotonic_ns() > agent->node->jobs_sampled_ns + freshness_ns(&pending)) {
		sample_jobs(agent);
		agent->node->jobs_sampled_ns = monotonic_ns();
	}
	sample_memory(agent);
	next_ns = scheduler_decide_for_busy(agent->scheduler, snapshot(agent), &pending, &actions);
	if (next_ns == NO_VALUE) {
		sample_victims(agent);
		next_ns = scheduler_decide(agent->scheduler, snapshot(agent), &pending, &actions);
	}
	timer_set(agent->round_timer, next_ns);
	actions_apply(agent, &actions, NULL);
	checkpoints_continue(agent);
}

void scheduler_run(struct agent *agent)
{
	do
		run_round(agent);
	while (submissions_offer(agent));
}

static void on_round(struct agent *agent, void *unused)
{
	scheduler_run(agent);
}

void scheduler_wake(struct agent *agent)
{
	timer_set(agent->round_timer, 0);
}

void scheduler_tick(struct agent *agent)
{
	submissions_tick(agent);
	for_each_busy_job(job, agent)
		decide_and_apply(agent, scheduler_follow_job, job);
	if (agent->scheduler->steady_cpus != cpumask_count(&agent->node->online))
		scheduler_run(agent);
	if (!agent->options.observe)
		sample_ties(agent, &agent->scheduler->ties);
}

void scheduler_reload(struct agent *agent)
{
	submissions_reload(agent);
	decide_and_apply(agent, scheduler_drop_impossible, snapshot(agent));
	scheduler_wake(agent);
}

static void on_ties(struct agent *agent)
{
	decide_and_apply(agent, scheduler_tell_ties, agent->scheduler, snapshot(agent));
}

void scheduler_open(struct agent *agent)
{
	agent->scheduler = xcalloc(1, sizeof(*agent->scheduler));
	agent->scheduler->power = agent->power;
	agent->scheduler->ties.found = on_ties;
	agent->round_timer = timer_new(agent, on_round, NULL);
}

void scheduler_close(struct agent *agent)
{
	timer_free(agent->round_timer);
	if (agent->scheduler)
		ties_free(&agent->scheduler->ties);
	free(agent->scheduler);
}
