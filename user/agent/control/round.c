// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Describes the snapshot's jobs to the live round. */

#include "agent/control/scheduler.h"
#include "base/units.h"

#define KNOWN_FITS 16

/* After a stop of the agent a victim runs for a moment, until it is frozen again. */
static bool is_preempted(const struct job *job)
{
	for_each_step(step, job)
		if (group_is_active(&step->group) && !step->schedule.preempted)
			return job->group.holds & HOLD_PREEMPTION;
	return true;
}

/* For a reason that no victim would remove. */
static bool is_held_back(const struct step *step, struct error *ret_reason)
{
	struct job *job = step->group.job;

	if (step->seen.stopped) {
		error_format(ret_reason, "is stopped, and waits to be continued, as by fg or bg");
		return true;
	}
	if (step->group.step == 0)
		return false;
	error_format(ret_reason, "waits for its job to run");
	return job->group.state != STATE_RUNNING || is_preempted(job);
}

bool step_is_gated(const struct node_snapshot *node, struct step *step, struct error *ret_reason)
{
	return is_held_back(step, ret_reason) ||
		!own_cpus_are_free(node, step->group.job, ret_reason) ||
		(step->group.step == 0 && !gpus_are_free(node, step->group.job, ret_reason));
}

bool step_has_watts(const struct power *power, const struct node_snapshot *node, struct step *step,
		    struct error *ret_reason)
{
	struct power_fit fit;

	/* A new step draws on what its job was admitted for. */
	if (step->group.step != 0 && !step->group.cgroup)
		return true;
	if (power->own_cap_watts > 0 && power->first_reading_due) {
		error_format(ret_reason, "waits for a reading of the power meter");
		return false;
	}
	fit = power_check_job(power, node, step->group.job);
	if (!fit.fits)
		power_explain_wait(power, node, &fit, ret_reason);
	return fit.fits;
}

bool steps_ask_alike(const struct step *a, const struct step *b)
{
	return step_is_plain_waiter(a) && step_is_plain_waiter(b) &&
		a->group.job->group.request.gpus == b->group.job->group.request.gpus &&
		jobs_want_same_cpus(a->group.job, b->group.job);
}

static enum phase phase_of(const struct node_snapshot *node, const struct step *step)
{
	const struct group *group = &step->group;

	if (group_is_ending(group))
		return PHASE_DYING;
	if (!group->cgroup)
		return PHASE_WAITING;
	/* Without its GPU memory it waits, even if it could not be frozen. */
	if (group->step == 0 && group->job->gpus.checkpoint.state == CHECKPOINT_SAVED)
		return job_holds_gpus(node, group->job) ? PHASE_FREEZING : PHASE_FROZEN;
	if (!step_is_preempted(step))
		return PHASE_RUNNING;
	if (checkpoint_is_under_way(group->job))
		return PHASE_FREEZING;
	return group->state == STATE_SUSPENDED ? PHASE_FROZEN : PHASE_FREEZING;
}

/* Killing a job's command ends its other steps, so their protection covers it. */
static bool is_protected(const struct node_snapshot *node, struct step *step)
{
	if (step->group.step == 0 &&
	    queue_of(node->settings, step->group.job)->rules.action != ACTION_SUSPEND)
		for_each_step(other, step->group.job)
			if (other->protect && group_is_active(&other->group))
				return true;
	return step->protect;
}

static struct sched_job describe_step(const struct node_snapshot *node, struct step *step)
{
	struct schedule *schedule = &step->schedule;
	struct job *job = step->group.job;
	struct error unused;
	struct sched_job entry = {
		.id = { job->id, step->group.step },
		.queue = queue_of(node->settings, job) - node->settings->queues,
		.uid = job->uid,
		.priority = job->priority,
		.protected = is_protected(node, step),
		.impatient = step->no_wait && !step->group.cgroup,
		.unfreezable = node->now_ns < schedule->unfreezable_until_ns,
		.unkillable = !job_permits(job, CONTROL_END),
		.phase = phase_of(node, step),
		.measured =
			measured_amount(reachable_bytes(node, &step->group), schedule->smooth_cpus),
		.notes = schedule->notes,
	};

	/* A job that another program admitted holds only what is measured. */
	if (job->source->is_launched)
		entry.asked = request_amount(&step->group.request);
	/* A page stops counting as the job's before its write ends and it is really free. */
	if (step->group.limits.swapping_out)
		entry.measured.of[RESOURCE_MEMORY] = schedule->resident_mib;
	schedule->resident_mib = entry.measured.of[RESOURCE_MEMORY];
	entry.since_ns = schedule->since_ns = schedule->since_ns ?: node->now_ns;
	entry.pinned_mib =
		node->now_ns < schedule->unswappable_until_ns || job->source->is_external ?
		schedule->resident_mib :
		(int64_t)round_up_to_mib(step->seen.locked_bytes);
	entry.gated = entry.phase == PHASE_WAITING && is_held_back(step, &unused);
	return entry;
}

static void add_entry(struct round *round, struct step *step, struct sched_job entry)
{
	round->steps[round->node.job_count] = step;
	round->node.jobs[round->node.job_count++] = entry;
}

/* An entry is large, so a long queue's are not to be moved as they grow in number. */
static size_t count_entries(const struct node_snapshot *node, bool with_idle)
{
	size_t count = 0;

	for (struct job *job = NULL; (job = next_job(node->jobs, job, with_idle));)
		for_each_group(group, job)
			count += !job->batch.deferred &&
				(group->step != WHOLE_JOB || !job_permits(job, CONTROL_SUSPEND));
	return count;
}

static void make_room(struct round *round, size_t count)
{
	round->steps = xreallocarray(NULL, count, sizeof(struct step *));
	round->node.jobs = xreallocarray(NULL, count, sizeof(struct sched_job));
}

static void add_job(struct round *round, const struct node_snapshot *node, struct job *job)
{
	struct amount whole = admitted_amount(node, &job->group.request);
	struct live_node *live = &round->node;
	size_t first = live->job_count;

	for_each_step(step, job)
		if (!group_is_over(&step->group) &&
		    (!job->source->is_external || step_stands_for_job(step)) &&
		    (step->group.cgroup || !group_is_ending(&step->group)))
			add_entry(round, step, describe_step(node, step));
	for (int i = 0; i < LIVE_RESOURCES && live->job_count > first; i++)
		if (whole.of[i] > 0 && job->source->is_launched)
			divide_request(live->jobs + first, live->job_count - first, i, whole.of[i]);
	for (size_t i = first + 1; i < live->job_count && job_is_checkpointed(job); i++)
		step_follow_command(&live->jobs[i], round->steps[i], &live->jobs[first]);
}

/*
 * A job that its manager has admitted is due its CPUs. Anything else, such as a login session,
 * shares them like any load outside jobs, and takes none away.
 */
static void add_foreign_job(struct round *round, const struct node_snapshot *node, struct job *job)
{
	struct sched_job entry = { .id = { job->id, 0 }, .foreign = true, .phase = PHASE_RUNNING };

	entry.measured = measured_amount(reachable_own_bytes(node, job),
					 job->source->manager ? fmax(job->group.cpu_load, 0) : 0);
	add_entry(round, NULL, entry);
}

/* A job's draw is divided among its steps as its CPU load is. */
static int64_t milliwatts_of(const struct power *power, const struct job *job,
			     const struct step *step)
{
	double part = !step || step->group.step == 0;

	if (step && job->next_step > 1 && job->group.cpu_load > 0)
		part = step->group.cpu_load > 0 ?
			fmin(step->group.cpu_load / job->group.cpu_load, 1) :
			0;
	return llround(part * power_job_watts(power, job) * MILLI_WATTS);
}

/* Until the next reading, a job that runs again counts with what it drew before its freeze. */
static int64_t milliwatts_on_resume(const struct job *job)
{
	return llround(fmax(job->power.watts - fmax(job->gpus.watts, 0), 0) * MILLI_WATTS);
}

/* Working out a fit walks every job, and a long queue has few kinds of request. */
struct known_fits {
	const struct step *steps[KNOWN_FITS];
	struct power_fit fits[KNOWN_FITS];
	size_t count;
};

static struct power_fit fit_of(struct known_fits *known, const struct power *power,
			       const struct node_snapshot *node, const struct step *step)
{
	size_t slot = known->count % KNOWN_FITS;

	for (size_t i = 0; i < MIN(known->count, KNOWN_FITS); i++)
		if (steps_ask_alike(known->steps[i], step))
			return known->fits[i];
	known->count++;
	known->steps[slot] = step;
	return known->fits[slot] = power_check_job(power, node, step->group.job);
}

static void add_watts(struct round *round, const struct power *power,
		      const struct node_snapshot *node)
{
	struct live_node *live = &round->node;
	double capacity = power_capacity_watts(power, node);
	struct known_fits known = {};
	int64_t free_mw;

	if (isinf(capacity))
		return;
	free_mw = live->capacity.of[RESOURCE_WATTS] = llround(capacity * MILLI_WATTS);
	for (size_t i = 0; i < live->job_count; i++) {
		struct sched_job *entry = &live->jobs[i];

		if (entry->phase != PHASE_RUNNING && entry->phase != PHASE_DYING)
			continue;
		entry->measured.of[RESOURCE_WATTS] = milliwatts_of(
			power, job_find_id(node->jobs, entry->id.job), round->steps[i]);
		free_mw -= entry->measured.of[RESOURCE_WATTS];
	}
	for (size_t i = 0; i < live->job_count; i++) {
		struct sched_job *entry = &live->jobs[i];
		struct power_fit fit;

		if (entry->phase != PHASE_FROZEN &&
		    (entry->phase != PHASE_WAITING || entry->id.step != 0))
			continue;
		fit = fit_of(&known, power, node, round->steps[i]);
		entry->asked.of[RESOURCE_WATTS] = power_fit_milliwatts(&fit, free_mw);
		if (entry->phase == PHASE_FROZEN && entry->id.step == 0)
			entry->asked.of[RESOURCE_WATTS] =
				MAX(entry->asked.of[RESOURCE_WATTS],
				    milliwatts_on_resume(round->steps[i]->group.job));
	}
}

static void add_any_job(struct round *round, const struct node_snapshot *node, struct job *job)
{
	if (!job->batch.deferred)
		(job_permits(job, CONTROL_SUSPEND) ? add_job : add_foreign_job)(round, node, job);
}

/* With no jobs yet. */
static void open_round(const struct node_snapshot *node, struct round *ret)
{
	const struct settings *settings = node->settings;
	struct queue_rules *queues = xcalloc(settings->queue_count, sizeof(*queues));

	for (size_t i = 0; i < settings->queue_count; i++)
		queues[i] = settings->queues[i].rules;
	*ret = (struct round){};
	ret->node = (struct live_node){
		.now_ns = node->now_ns,
		.capacity = node_capacity(node),
		.memory_margin = settings->memory_margin_percent / 100,
		.queues = queues,
		.queue_count = settings->queue_count,
	};
}

struct idle_share round_idle_share(const struct node_snapshot *node, struct job *job)
{
	struct idle_share share = {
		.cpu_ns = (int64_t)known_bytes(job->group.usage.cpu_ns),
		.anon_bytes = (int64_t)reachable_own_bytes(node, job),
		.is_scheduled = job_permits(job, CONTROL_SUSPEND),
	};
	AUTO_ROUND struct round round = {};
	size_t count = 0;

	open_round(node, &round);
	for_each_group(group, job)
		count++;
	make_room(&round, count);
	add_any_job(&round, node, job);
	for (size_t i = 0; i < round.node.job_count; i++) {
		const struct sched_job *entry = &round.node.jobs[i];
		struct amount holds =
			entry->foreign ? entry->measured : live_running_size(&round.node, entry);

		share.held_mib += (int32_t)holds.of[RESOURCE_MEMORY];
		share.held_milli_cpus += (int32_t)holds.of[RESOURCE_CPU];
		share.resident_mib += (int32_t)entry->measured.of[RESOURCE_MEMORY];
		share.is_overcommitted |=
			!entry->foreign && round.node.queues[entry->queue].basis == BASIS_MEASURED;
	}
	return share;
}

static void describe_round(const struct scheduler *scheduler, const struct node_snapshot *node,
			   struct memory_outlook outlook, bool with_idle, struct round *ret)
{
	open_round(node, ret);
	ret->node.machine_mib = outlook.machine_mib;
	ret->node.outside_mib = outlook.outside_mib;
	ret->node.swap_free_mib = outlook.swap_free_mib;
	if (!with_idle) {
		ret->node.unlisted_holds = node->jobs->idle_sums.holds;
		ret->node.unlisted_resident_mib = node->jobs->idle_sums.resident_mib;
	}
	make_room(ret, count_entries(node, with_idle));
	for (struct job *job = NULL; (job = next_job(node->jobs, job, with_idle));)
		add_any_job(ret, node, job);
	gpus_enter_round(node, &ret->node, ret->steps);
	ret->has_own_cpus = own_cpus_enter_round(node, &ret->node, ret->steps);
	add_watts(ret, scheduler->power, node);
}

void round_run(const struct scheduler *scheduler, const struct node_snapshot *node,
	       struct memory_outlook outlook, struct amount *ret_queue_use, struct round *ret)
{
	describe_round(scheduler, node, outlook, true, ret);
	ret->summary = live_round(&ret->node, ret_queue_use);
}

bool round_run_for_busy(const struct scheduler *scheduler, const struct node_snapshot *node,
			bool overcommitted, struct round *ret)
{
	describe_round(scheduler, node, scheduler->outlook, false, ret);
	if (ret->has_own_cpus)
		return false;
	ret->summary = live_round(&ret->node, NULL);
	return live_round_is_uncontested(&ret->node, &ret->summary, overcommitted);
}

void round_planner_input(const struct scheduler *scheduler, const struct node_snapshot *node,
			 size_t queue, struct snapshot *ret)
{
	AUTO_ROUND struct round round = {};

	describe_round(scheduler, node, memory_outlook(node), true, &round);
	((struct queue_rules *)round.node.queues)[queue].victims = VICTIMS_PLANNER;
	live_planner_input(&round.node, queue, ret);
}

void round_free(struct round *round)
{
	free((void *)round->node.queues);
	free(round->node.jobs);
	free(round->steps);
}
