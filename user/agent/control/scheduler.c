// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "agent/control/scheduler.h"

#include "agent/control/arrays.h"

#define ROUND_INTERVAL_NS NS_PER_SEC
#define STEADY_ROUND_INTERVAL_NS (10 * NS_PER_SEC)
#define SWAP_OUT_POLL_NS (20 * NS_PER_MS)
#define PRESSURE_POLL_NS (100 * NS_PER_MS)
#define UNFREEZABLE_NS (60 * NS_PER_SEC)
#define LOAD_HALF_LIFE_NS NS_PER_SEC

static struct action preempt(struct group *group)
{
	return (struct action){ DO_HOLD, { group }, .holds = HOLD_PREEMPTION };
}

/* A job none of whose steps runs is suspended as a whole, which also stops its clock. */
static void hold_idle_job(struct job *job, struct actions *actions)
{
	const char *reason = NULL;
	bool any = false;

	for_each_step(step, job) {
		if (step_is_preempted(step))
			reason = reason ?: step->group.reason;
		else if (group_is_active(&step->group) || group_is_launching(&step->group))
			return;
		any |= step_is_preempted(step);
	}
	if (any && !(job->group.holds & HOLD_PREEMPTION))
		act_with_text(actions, preempt(&job->group), "%s",
			      reason ?: "all its steps are preempted");
}

/* Returns whether its freeze is under way. */
static bool follow_freeze(const struct node_snapshot *node, struct step *step,
			  struct actions *actions)
{
	struct schedule *schedule = &step->schedule;
	bool held = step_is_preempted(step);

	if (schedule->freezing && !held) {
		schedule->unfreezable_until_ns = node->now_ns + UNFREEZABLE_NS;
		schedule->preempted = false;
	}
	schedule->freezing = held && step->group.state != STATE_SUSPENDED;
	/* A stop of the agent, or a person, has thawed it, and its capacity is another's. */
	if (schedule->preempted && !held && group_is_live(&step->group)) {
		schedule->freezing = true;
		act_with_text(actions,
			      preempt(step->group.job->next_step == 1 ||
						      job_is_preempted_whole(step->group.job) ?
					      step_or_job(step) :
					      &step->group),
			      "preempted again: it was thawed before its turn");
	}
	return schedule->freezing;
}

static bool needs_capacity(const struct scheduler *scheduler, const struct step *step)
{
	struct amount whole = request_amount(&step->group.job->group.request);
	struct amount own = request_amount(&step->group.request);

	if (step->group.step == 0)
		return !amount_is_zero(whole) || scheduler->power->own_cap_watts > 0;
	for (int i = 0; i < LIVE_RESOURCES; i++)
		if (own.of[i] > 0 && whole.of[i] == 0)
			return true;
	return false;
}

struct pending_work scheduler_survey(struct scheduler *scheduler, const struct node_snapshot *node,
				     struct actions *actions)
{
	const struct idle_sums *idle = &node->jobs->idle_sums;
	struct pending_work pending = { .overcommitted = idle->overcommitted > 0,
					.jobs = idle->scheduled };
	struct error unused;

	for_each_busy_job(job, node) {
		bool freezing = false;

		if (!job_permits(job, CONTROL_SUSPEND) || job->batch.deferred)
			continue;
		pending.jobs++;
		pending.contested |= job->gpus.checkpoint.state == CHECKPOINT_SAVED;
		for_each_step(step, job)
			freezing |= follow_freeze(node, step, actions);
		if (!freezing)
			hold_idle_job(job, actions);
		for_each_step(step, job) {
			bool active = group_is_active(&step->group);

			if (step_awaits_admission(step) && !needs_capacity(scheduler, step) &&
			    !step_is_gated(node, step, &unused))
				admit_step(scheduler, node, step, actions);
			pending.contested |= step_awaits_admission(step) ||
				step_is_preempted(step) || step->schedule.freezing ||
				(active && step->schedule.notes.cause != CAUSE_NONE);
			pending.overcommitted |= active &&
				queue_of(node->settings, job)->rules.basis == BASIS_MEASURED;
			pending.has_queue |= step->schedule.place && !group_is_over(&step->group);
			pending.swapping_out |= step->group.limits.swapping_out;
		}
	}
	return pending;
}

/* A waiter with a process may be stopped or continued unseen, and the planner has clocks of its
 * own. */
static bool is_steady(const struct round *round, size_t index)
{
	const struct sched_job *job = &round->node.jobs[index];
	const struct order *order = &job->order;

	if (job->foreign)
		return job->measured.of[RESOURCE_CPU] == 0;
	if (job->notes.cause != CAUSE_NONE ||
	    round->node.queues[job->queue].victims == VICTIMS_PLANNER)
		return false;
	if (job->phase != PHASE_WAITING)
		return job->phase == PHASE_RUNNING && job->asked.of[RESOURCE_CPU] > 0;
	return step_is_detached(round->steps[index]) &&
		(order->wait == WAIT_CAPACITY || order->wait == WAIT_BEHIND) &&
		order->need.of[RESOURCE_CPU] > order->free.of[RESOURCE_CPU];
}

/* A night's queue: each waiter lacks CPUs that others have asked for, so no reading can start it.
 */
static bool round_is_steady(const struct scheduler *scheduler, const struct round *round,
			    const struct pending_work *pending)
{
	bool steady = !pending->overcommitted && !(scheduler->power->own_cap_watts > 0);

	for (size_t i = 0; steady && i < round->node.job_count; i++)
		steady = is_steady(round, i);
	return steady;
}

/* Returns when the next round is due. */
static uint64_t follow_round(struct scheduler *scheduler, const struct node_snapshot *node,
			     const struct pending_work *pending, const struct round *round,
			     struct actions *actions)
{
	uint64_t interval_ns =
		scheduler->steady_cpus ? STEADY_ROUND_INTERVAL_NS : ROUND_INTERVAL_NS;

	orders_follow(scheduler, node, round, actions);
	if (pending->overcommitted &&
	    round->summary.unused_mib < round->node.capacity.of[RESOURCE_MEMORY] / 2)
		interval_ns = PRESSURE_POLL_NS;
	for (size_t i = 0; i < round->node.job_count; i++)
		if (round->node.jobs[i].order.swap_out_mib > 0)
			interval_ns = SWAP_OUT_POLL_NS;
	return MIN(round->summary.next_ns, node->now_ns + interval_ns);
}

uint64_t scheduler_decide_for_busy(struct scheduler *scheduler, const struct node_snapshot *node,
				   const struct pending_work *pending, struct actions *actions)
{
	AUTO_ROUND struct round round = {};

	if (!node->jobs->idle_sums.jobs || pending->has_queue || pending->swapping_out ||
	    scheduler->power->own_cap_watts > 0)
		return NO_VALUE;
	scheduler->outlook = memory_outlook(node);
	if (!round_run_for_busy(scheduler, node, pending->overcommitted, &round))
		return NO_VALUE;
	return arrays_want_offers(&round) ? 0 :
					    follow_round(scheduler, node, pending, &round, actions);
}

uint64_t scheduler_decide(struct scheduler *scheduler, const struct node_snapshot *node,
			  const struct pending_work *pending, struct actions *actions)
{
	AUTO_ROUND struct round round = {};

	/* On their way out, the same pages are counted in swap and in memory. */
	if (!pending->swapping_out)
		scheduler->outlook = memory_outlook(node);
	round_run(scheduler, node, scheduler->outlook, NULL, &round);
	if (arrays_want_offers(&round))
		return 0;
	if (round_is_steady(scheduler, &round, pending))
		scheduler->steady_cpus = cpumask_count(&node->online);
	return follow_round(scheduler, node, pending, &round, actions);
}

void scheduler_follow_job(struct job *job, struct actions *actions)
{
	for_each_step(step, job) {
		struct schedule *schedule = &step->schedule;
		uint64_t tick_ns = step->group.rates.tick_ns;
		double load = step->group.cpu_load, kept;

		if (step_is_preempted(step) || isnan(load) || tick_ns <= schedule->smoothed_ns)
			continue;
		kept = exp2(-(double)(tick_ns - schedule->smoothed_ns) / LOAD_HALF_LIFE_NS);
		schedule->smooth_cpus = kept * schedule->smooth_cpus + (1 - kept) * load;
		schedule->smoothed_ns = tick_ns;
	}
	if (job->group.limits.extra_swap_bytes)
		shrink_extra_swap(job, actions);
}

static struct request beyond_its_job(const struct group *group, struct request request)
{
	return group->step == WHOLE_JOB ? request :
					  request_beyond(request, &group->job->group.request);
}

int scheduler_check_request(const struct node_snapshot *node, const struct group *group,
			    const struct request *request, struct error *error)
{
	struct request own = beyond_its_job(group, *request);

	/* Whether the node has them is asked only of a new job: at boot it may not know yet. */
	own.gpus = 0;
	if (!group->cgroup && gpus_check_user_limit(node, group->job, request->gpus, error) < 0)
		return -EPERM;
	return request_check_size(&own, admitted_amount(node, &own),
				  &(struct node_size){ node_capacity(node),
						       node->settings->real_mib * MIB,
						       node->memory.total_bytes },
				  error);
}

/* Of what a job does not ask for as a whole, its steps hold their own requests. */
static struct amount with_its_steps(const struct group *group, struct amount amount)
{
	struct amount steps = NO_AMOUNT;

	for_each_step(step, group->job)
		if (group->step == WHOLE_JOB && group_is_active(&step->group))
			steps = amount_add(steps, request_amount(&step->group.request));
	for (int i = 0; i < LIVE_RESOURCES; i++)
		amount.of[i] = amount.of[i] ?: steps.of[i];
	return amount;
}

int scheduler_check_growth(struct scheduler *scheduler, const struct node_snapshot *node,
			   const struct group *group, const struct request *request, bool imposed,
			   struct error *error)
{
	struct request own = beyond_its_job(group, *request);
	struct amount granted = with_its_steps(group, admitted_amount(node, &group->request));
	struct amount asked = with_its_steps(group, admitted_amount(node, &own)), used = NO_AMOUNT,
		      more;
	AUTO_ROUND struct round round = {};

	/* A preempted job asks for its new size when it resumes. */
	if (!group->cgroup || ((group->holds | group->job->group.holds) & HOLD_PREEMPTION))
		return 0;
	if (!group->request.mem_bytes)
		used.of[RESOURCE_MEMORY] = (int64_t)(known_bytes(group->usage.anon_bytes) / MIB);
	if (group->request.cpus == 0 && group->cpu_load > 0)
		used.of[RESOURCE_CPU] = (int64_t)(group->cpu_load * MILLI_CPUS) + MILLI_CPUS / 10;
	round_run(scheduler, node, memory_outlook(node), NULL, &round);
	more = live_growth(&round.summary, asked, granted, used, imposed);
	if (amount_is_zero(amount_positive(amount_subtract(more, round.summary.spare))))
		return 0;
	return error_set(error, -EBUSY, "that takes %s more, and other jobs leave only %s",
			 format_amount(more, more).text,
			 format_amount(round.summary.spare, more).text);
}

void scheduler_drop_impossible(const struct node_snapshot *node, struct actions *actions)
{
	for_each_job(job, node) {
		for_each_step(step, job) {
			struct group *group = step_or_job(step);
			struct error why;

			if (step_awaits_admission(step) &&
			    scheduler_check_request(node, group, &group->request, &why) < 0)
				act_with_text(actions,
					      (struct action){ DO_TERMINATE,
							       { group },
							       .verdict = STATE_FAILED },
					      "cannot start under the new settings: %s", why.text);
		}
	}
}
