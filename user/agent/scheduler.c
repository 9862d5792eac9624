// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "agent/scheduler.h"

#include <math.h>

#include "agent/explain.h"
#include "agent/orders.h"
#include "agent/power_admission.h"
#include "agent/sampling.h"
#include "agent/source.h"
#include "agent/swap_push.h"
#include "base/meminfo.h"
#include "base/units.h"

#define ROUND_INTERVAL_NS NS_PER_SEC
#define FRESH_SAMPLE_NS (50 * NS_PER_MS)
#define FRESH_SAMPLE_PER_JOB_NS NS_PER_MS
#define PUSH_POLL_NS (20 * NS_PER_MS)
#define PRESSURE_POLL_NS (100 * NS_PER_MS)

struct scheduler {
	sd_event_source *timer;
	struct memory_outlook outlook;
	uint64_t sampled_ns;
};

/* What there is to decide. With none of it, a round is only this walk of the jobs. */
struct business {
	bool contested; /* somebody waits for room, or has been asked for it */
	bool overcommitted; /* a job of a measured queue runs */
	bool pushing;
	size_t jobs;
};

static bool asks_for_room(const struct step *step)
{
	const struct request *whole = &step->group.job->group.request, *own = &step->group.request;

	if (step->group.step == 0)
		return whole->mem_bytes || whole->cpus > 0 ||
			isfinite(power_capacity_watts(step->group.job->agent));
	return (own->mem_bytes && !whole->mem_bytes) || (own->cpus > 0 && whole->cpus == 0);
}

/* On the way it admits each step that needs no room, and so no round. */
static void survey_job(struct job *job, struct business *business)
{
	struct error unused;

	business->jobs++;
	follow_freezes(job);
	for_each_step(step, job) {
		bool active = group_is_active(&step->group);

		if (step_awaits_admission(step) && !asks_for_room(step) &&
		    step_is_clear_to_start(step, &unused))
			admit_step(step);
		business->contested |= step_awaits_admission(step) || step_is_displaced(step) ||
			(active && step->standing.notes.cause != CAUSE_NONE);
		business->overcommitted |= active && queue_of(job)->rules.basis == BASIS_MEASURED;
		business->pushing |= active && step->standing.pushing;
	}
}

static uint64_t next_round_ns(const struct live_node *node, const struct business *business,
			      const struct live_summary *summary)
{
	uint64_t interval_ns = ROUND_INTERVAL_NS;

	if (business->overcommitted && summary->unused_mib < node->capacity.of[RESOURCE_MEMORY] / 2)
		interval_ns = PRESSURE_POLL_NS;
	for (size_t i = 0; i < node->job_count; i++)
		if (node->jobs[i].order.swap_out_mib > 0)
			interval_ns = PUSH_POLL_NS;
	return MIN(summary->next_ns, node->now_ns + interval_ns);
}

/* A burst of arrivals must not read every job for each, but memory pressure cannot wait. */
static uint64_t freshness_ns(const struct business *business)
{
	if (business->overcommitted || business->pushing)
		return FRESH_SAMPLE_NS;
	return MAX(FRESH_SAMPLE_NS, business->jobs * FRESH_SAMPLE_PER_JOB_NS);
}

void scheduler_run(struct agent *agent)
{
	struct scheduler *scheduler = agent->scheduler;
	AUTO_TENANCY struct tenancy tenancy = { 0 };
	struct business business = { 0 };
	struct live_summary summary;

	timer_set(scheduler->timer, NO_VALUE);
	for_each_job(job, agent)
		if (job_permits(job, CONTROL_SUSPEND))
			survey_job(job, &business);
	if (!business.contested && !business.overcommitted)
		return;
	if (monotonic_ns() > MAX(scheduler->sampled_ns, agent->tick_ns) + freshness_ns(&business)) {
		sample_jobs(agent);
		scheduler->sampled_ns = monotonic_ns();
	}
	/* In the middle of a push, the same pages are counted in swap and in memory. */
	if (!business.pushing)
		outlook_read(agent, &scheduler->outlook);
	tenancy_take(agent, &scheduler->outlook, &tenancy);
	summary = live_round(&tenancy.node, NULL);
	timer_set(scheduler->timer, next_round_ns(&tenancy.node, &business, &summary));
	orders_obey(&tenancy);
}

static int refuse_impossible(struct job *job, const struct request *request, struct error *error)
{
	struct amount capacity = node_capacity(job->agent), asked = request_amount(job, request);
	uint64_t machine_bytes = meminfo_read().total_bytes;

	if (asked.of[RESOURCE_MEMORY] > capacity.of[RESOURCE_MEMORY])
		return error_set(
			error, -ENOSPC,
			"--mem %s can never fit: this node has %s for jobs (RealMemory less "
			"SystemReserve); ask for less",
			format_size(request->mem_bytes).text,
			format_size(job->agent->settings->real_mib * MIB).text);
	if (request->mem_bytes > machine_bytes)
		return error_set(
			error, -ENOSPC, "--mem %s can never fit: this machine has %s; ask for less",
			format_size(request->mem_bytes).text, format_size(machine_bytes).text);
	if (asked.of[RESOURCE_CPU] > capacity.of[RESOURCE_CPU])
		return error_set(error, -ENOSPC,
				 "--cpus %g can never fit: this node has %" PRId64
				 "; ask for fewer",
				 request->cpus, capacity.of[RESOURCE_CPU] / MILLI_CPUS);
	return 0;
}

/* Growing takes only what is free: an update is no way around the line. */
static int refuse_growth(struct group *group, const struct request *request, struct error *error)
{
	struct agent *agent = group->job->agent;
	struct amount old = request_amount(group->job, &group->request), more;
	AUTO_TENANCY struct tenancy tenancy = { 0 };
	struct memory_outlook outlook;
	struct live_summary summary;

	if (!group->request.mem_bytes)
		old.of[RESOURCE_MEMORY] = (int64_t)(known_bytes(group->usage.anon_bytes) / MIB);
	if (group->request.cpus == 0 && group->cpu_load > 0)
		old.of[RESOURCE_CPU] = (int64_t)(group->cpu_load * MILLI_CPUS) + MILLI_CPUS / 10;
	more = amount_positive(amount_subtract(request_amount(group->job, request), old));
	if (amount_is_zero(more))
		return 0;
	outlook_read(agent, &outlook);
	tenancy_take(agent, &outlook, &tenancy);
	summary = live_round(&tenancy.node, NULL);
	if (amount_is_zero(amount_positive(amount_subtract(more, summary.spare))))
		return 0;
	return error_set(error, -EBUSY, "that takes %s more, and other jobs leave only %s",
			 format_amount(more, more).text, format_amount(summary.spare, more).text);
}

int scheduler_check_request(struct group *group, const struct request *request, struct error *error)
{
	const struct request *whole = &group->job->group.request;
	struct request own = *request;
	int r;

	/* What a step's job has asked for covers the step. */
	if (group->step != WHOLE_JOB && whole->mem_bytes)
		own.mem_bytes = 0;
	if (group->step != WHOLE_JOB && whole->cpus > 0)
		own.cpus = 0;
	r = refuse_impossible(group->job, &own, error);
	/* A displaced job asks for its new size when it resumes. */
	if (r < 0 || !group->cgroup || ((group->holds | group->job->group.holds) & HOLD_PREEMPTION))
		return r;
	return refuse_growth(group, &own, error);
}

static int on_round(sd_event_source *timer, uint64_t usec, void *agent)
{
	scheduler_run(agent);
	return 0;
}

void scheduler_wake(struct agent *agent)
{
	if (agent->scheduler)
		timer_set(agent->scheduler->timer, 0);
}

void scheduler_tick(struct agent *agent)
{
	for_each_job(job, agent) {
		smooth_cpu_loads(job);
		if (job->group.limits.extra_swap_bytes)
			recall_swap_loan(job);
	}
	scheduler_run(agent);
}

void scheduler_open(struct agent *agent)
{
	agent->scheduler = xcalloc(1, sizeof(*agent->scheduler));
	agent->scheduler->timer = timer_new(agent, on_round, agent);
	for_each_job(job, agent)
		for_each_step(step, job)
			push_adopt(step);
}

void scheduler_close(struct scheduler *scheduler)
{
	if (scheduler)
		sd_event_source_disable_unref(scheduler->timer);
	free(scheduler);
}
