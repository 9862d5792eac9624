// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "policy/power/control.h"

#include "policy/power/contention.h"

#define CALM_SHARE 0.02 /* of the cap: what load, cap or estimate may move in an interval */
#define CALM_INTERVALS 5
#define DARING 0.005 /* of the cap: what each calm interval takes off an untried step's margin */
#define TRIAL_CALM_INTERVALS 10
#define TRIAL_LEAST_ROOM 0.03 /* of the cap */
#define TRIAL_EXCESS_LIMIT 0.10 /* of the cap */
#define RETRIAL_RISE 0.03
#define USELESS_SHARE 0.35 /* of the saving that was assumed */
#define VISIBLE_SHARE 0.02 /* of the reading: a meter shows no less */
#define BACKSTOP_RATIO 1.02
#define BACKSTOP_LEAST_SHARE 0.5 /* of what the package draws */
#define EAGER_INTERVALS 4
#define CLIMB_READINGS 4 /* that a new model takes to raise a ceiling through a whole table */
#define LEASH_STEPS 4
#define VERDICT_INTERVALS (METER_LAG_LIMIT + 2)

/* A policy that stays well under its ceiling is held there by its governor or its hardware. */
static uint64_t wanted_khz(const struct power_policy *policy, bool eager)
{
	bool at_ceiling = policy->ceiling_khz != NO_VALUE && power_policy_is_flat_out(policy);

	if (at_ceiling || (eager && !power_policy_is_flat_out(policy)))
		return policy->top_khz;
	/* A reading can catch a dip. */
	return MAX(policy->khz, MIN(policy->last_khz, policy->top_khz));
}

static void start_search(struct search *search, const struct power_controller *controller,
			 const struct power_rules *rules, const struct power_snapshot *snapshot)
{
	search->wanted_khz = xcalloc(snapshot->policy_count, sizeof(uint64_t));
	for (size_t i = 0; i < snapshot->policy_count; i++)
		search->wanted_khz[i] =
			wanted_khz(&snapshot->policies[i],
				   i < controller->policy_count && controller->eager[i] > 0);
	search_start(search, snapshot, rules->cap_watts, rules->floor_cpus);
}

/*
 * Where steps are coarse, the margin for an untried one could keep a node a step too slow for ever.
 * So while a node stays calm, that margin shrinks to the one of the point where it stands.
 */
static void dare_when_calm(struct search *search, struct power_controller *controller, double depth)
{
	const struct power_estimator *estimator = search->estimator;
	struct power_terms terms =
		search_terms(search, depth, ALL_ACTUATORS & ~controller->useless);
	double room_watts = search->cap_watts - estimator_predict(estimator, &terms).watts;
	bool calm = room_watts >= 0 &&
		fabs(room_watts - controller->room_watts) < CALM_SHARE * search->cap_watts;

	controller->calm_intervals = calm ? controller->calm_intervals + 1 : 0;
	if (controller->calm_intervals < CALM_INTERVALS)
		return;
	search->least_margin_watts = MARGIN_DEVIATIONS *
		(estimator_metered(estimator).deviation + search->gpu_deviation);
	search->daring_watts = DARING * controller->calm_intervals * search->cap_watts;
}

struct saving {
	double assumed_watts;
	bool certain; /* the readings show that there is one, by every filter that they allow */
	bool refuted; /* they show much less than was assumed, and perhaps none */
};

static struct saving saving_of(struct search *search, double depth, enum actuator actuator)
{
	struct power_terms with = search_terms(search, depth, search->actuators);
	struct power_terms saved = search_terms(search, depth, search->actuators & ~actuator);
	struct power_estimate estimate, lowest;
	double assumed_watts, likely_watts;
	bool certain;

	for (size_t i = 0; i < TERM_COUNT; i++)
		saved.of[i] -= with.of[i];
	/* A lower frequency hardly ever saves nothing, so that must be sure, whatever the lag. */
	if (actuator == ACTUATOR_FREQUENCY) {
		estimate = estimator_weigh_highest(search->estimator, &saved);
		likely_watts = MAX(estimate.watts, 0) + estimate.deviation;
	} else {
		estimate = estimator_weigh(search->estimator, &saved);
		likely_watts = estimate.watts;
	}
	assumed_watts = power_assumed_watts(&saved);
	lowest = estimator_weigh_lowest(search->estimator, &saved);
	certain = estimate.watts > 2 * estimate.deviation;
	return (struct saving){
		.assumed_watts = assumed_watts,
		.certain = certain && lowest.watts > lowest.deviation,
		.refuted = !certain && assumed_watts > 0 &&
			likely_watts < USELESS_SHARE * assumed_watts,
	};
}

/* An actuator is given up only after it has been held long enough for the meter to speak for it. */
static double choose_depth(struct search *search, struct power_controller *controller)
{
	static const enum actuator actuators[ACTUATOR_COUNT] = { ACTUATOR_QUOTA,
								 ACTUATOR_FREQUENCY };
	double from = ladder_depth(&search->ladder, controller->mark), to;

	dare_when_calm(search, controller, from);
	to = search_next_depth(search, from);
	for (size_t i = 0; i < ACTUATOR_COUNT; i++) {
		unsigned *doubts = &controller->doubts[i];

		/* A verdict that leaves the node over its cap is tried again as soon as the watts
		 * move. */
		if (*doubts > VERDICT_INTERVALS &&
		    search->ladder.snapshot->watts >
			    (1 + RETRIAL_RISE) * MAX(controller->verdict_watts, search->cap_watts))
			*doubts = 0;
		if (*doubts == VERDICT_INTERVALS)
			controller->verdict_watts = search->ladder.snapshot->watts;
		*doubts = to > 0 && saving_of(search, to, actuators[i]).refuted ? *doubts + 1 : 0;
		if (*doubts > VERDICT_INTERVALS) {
			search->actuators &= ~actuators[i];
			to = search_next_depth(search, from);
		}
	}
	return to;
}

/* The depth of the next step up, which is not foreseen to fit. */
static double step_up(struct search *search, double depth)
{
	double least = search_least_depth(search, 0, depth, DEAD_BAND * search->cap_watts);

	return MAX(least - DEPTH_PRECISION, 0);
}

/* Each trial from the same place waits four times as long, and a trusted model skips the first. */
static bool is_trial_due(const struct search *search, struct power_controller *controller,
			 double room_watts)
{
	const struct power_estimator *estimator = search->estimator;
	double near_watts = CALM_SHARE * search->cap_watts;
	bool trusted = estimator->foretold_a_step || !estimator->may_be_misled;

	if (fabs(room_watts - controller->trial_room_watts) > near_watts ||
	    fabs(search->cap_watts - controller->trial_cap_watts) > near_watts)
		controller->trials = 0;
	controller->trial_room_watts = room_watts;
	controller->trial_cap_watts = search->cap_watts;
	controller->trials = MAX(controller->trials, trusted);
	return room_watts >= TRIAL_LEAST_ROOM * search->cap_watts &&
		controller->calm_intervals >=
		ldexp(TRIAL_CALM_INTERVALS, 2 * (int)controller->trials);
}

/*
 * A model that overrates the next step never takes it, and so never learns better. So after a calm
 * with much room, a model that may have been misled starts afresh, and the level that is being shed
 * goes a step down for an interval, to show the slope. With may_probe, later trials go the step up,
 * if the room more than makes up for what it may pass the cap by.
 */
static bool try_a_step(struct search *search, struct power_controller *controller, bool may_probe,
		       double *depth)
{
	double cap_watts = search->cap_watts, room_watts, excess_limit_watts, up;
	double level_end = ceil(*depth / STAGES_PER_LEVEL) * STAGES_PER_LEVEL - DEPTH_PRECISION;
	struct power_estimate above;

	if (*depth == 0 || controller->calm_intervals < TRIAL_CALM_INTERVALS ||
	    isnan(search->ladder.snapshot->watts))
		return false;
	room_watts = cap_watts - search_estimate(search, *depth).watts;
	if (!is_trial_due(search, controller, room_watts))
		return false;
	up = step_up(search, *depth);
	above = search_estimate(search, up);
	excess_limit_watts = MIN(room_watts, TRIAL_EXCESS_LIMIT * cap_watts);
	if (may_probe && controller->trials > 0 && above.watts - cap_watts <= excess_limit_watts)
		*depth = up;
	else if (search->estimator->may_be_misled &&
		 above.watts - 2 * above.deviation - cap_watts <= room_watts)
		*depth = search_least_depth(search, *depth, MAX(level_end, *depth),
					    room_watts + TRIAL_LEAST_ROOM * cap_watts);
	else
		return false;
	controller->trials++;
	controller->calm_intervals = 0;
	return true;
}

/* Whatever is shed, the CPU time that is left goes to the highest priorities. */
static void settle_contention(struct search *search)
{
	struct ladder *ladder = &search->ladder;
	const struct power_snapshot *snapshot = ladder->snapshot;

	if (search_estimate(search, 0).watts <= search->cap_watts)
		return;
	ladder->contention_cpus = xcalloc(snapshot->job_count, sizeof(double));
	contention_quotas(snapshot, ladder->floor_cpus, ladder->contention_cpus);
	/* To free a CPU or two, that would idle GPUs for which there are watts. */
	for (size_t i = 0; i < snapshot->gpu_count; i++)
		if (snapshot->gpus[i].job)
			ladder->contention_cpus[snapshot->gpus[i].job - snapshot->jobs] = NO_QUOTA;
}

static bool has_quotas(const struct power_snapshot *snapshot)
{
	for (size_t i = 0; i < snapshot->job_count; i++)
		if (snapshot->jobs[i].limit.quota_cpus != NO_QUOTA ||
		    snapshot->jobs[i].limit.frozen)
			return true;
	return false;
}

/*
 * Until quotas are known to save anything, new ceilings get a reading to themselves, so that the
 * meter can tell the two apart. One that a command set in the middle of an interval needs the next.
 */
static bool quotas_should_wait(const struct power_controller *controller,
			       const struct power_snapshot *snapshot, struct saving saving,
			       const struct power_plan *plan)
{
	bool falls = false, unsteered = false;

	if (saving.certain || !(saving.assumed_watts > VISIBLE_SHARE * snapshot->watts) ||
	    has_quotas(snapshot))
		return false;
	for (size_t i = 0; i < snapshot->policy_count; i++) {
		const struct power_policy *policy = &snapshot->policies[i];

		if (plan->ceilings_khz[i] > MAX(policy->ceiling_khz, policy->khz) &&
		    policy->ceiling_khz != NO_VALUE)
			return false;
		falls |= plan->ceilings_khz[i] < MIN(policy->ceiling_khz, policy->khz);
		unsteered |= policy->ceiling_khz < policy->last_khz && !policy->steered;
	}
	return controller->quota_waits == 0 ? falls : controller->quota_waits == 1 && unsteered;
}

/*
 * A few readings fit many a wrong model, such as one in which speed is free. So at first no ceiling
 * rises, and then each by a part of its table. Returns the watts that the plan loses.
 */
static double climb_warily(const struct search *search, struct power_plan *plan)
{
	const struct power_estimator *estimator = search->estimator;
	const struct power_snapshot *snapshot = search->ladder.snapshot;
	struct power_terms bold = ladder_foresee(&search->ladder, estimator, plan), wary;

	for (size_t i = 0; i < snapshot->policy_count; i++) {
		const struct power_policy *policy = &snapshot->policies[i];
		size_t step = 0;

		while (step < policy->step_count && policy->table_khz[step] < policy->ceiling_khz)
			step++;
		if (estimator->readings >= NEW_MODEL_READINGS / 2)
			step += (policy->step_count + CLIMB_READINGS - 1) / CLIMB_READINGS;
		if (step + 1 < policy->step_count)
			plan->ceilings_khz[i] = MIN(plan->ceilings_khz[i], policy->table_khz[step]);
	}
	wary = ladder_foresee(&search->ladder, estimator, plan);
	return estimator_predict(estimator, &bold).watts -
		estimator_predict(estimator, &wary).watts;
}

/*
 * An idle GPU can go to its top in a moment, which is far more than a CPU's burst. So the idle ones
 * share what room there is. They move by large steps, so that noise does not move them.
 */
static void leash_idle_gpus(const struct power_snapshot *snapshot, double room_watts,
			    struct power_plan *plan)
{
	double count = 0;

	for (size_t i = 0; i < snapshot->gpu_count; i++)
		count += power_gpu_is_idle(&snapshot->gpus[i]);
	for (size_t i = 0; i < snapshot->gpu_count; i++) {
		const struct power_gpu *gpu = &snapshot->gpus[i];
		double step_watts = (gpu->top_watts - gpu->least_watts) / LEASH_STEPS, watts;

		if (!power_gpu_is_idle(gpu) || !(step_watts > 0))
			continue;
		watts = gpu->draw.watts + room_watts / count;
		if (watts > gpu->limit_watts)
			watts = MAX(watts - step_watts / 4, gpu->limit_watts);
		/* A limit is set in whole watts. */
		watts = gpu->least_watts +
			step_watts * floor(MAX(watts + 1 - gpu->least_watts, 0) / step_watts);
		plan->gpu_limits_watts[i] = MIN(plan->gpu_limits_watts[i], watts);
	}
}

/* One that was lately flat out may be so again at any moment. */
static void note_eager_policies(struct power_controller *controller,
				const struct power_snapshot *snapshot)
{
	if (controller->policy_count != snapshot->policy_count) {
		free(controller->eager);
		controller->eager = xcalloc(snapshot->policy_count, sizeof(uint8_t));
		controller->policy_count = snapshot->policy_count;
	}
	for (size_t i = 0; i < snapshot->policy_count; i++) {
		if (power_policy_is_flat_out(&snapshot->policies[i]))
			controller->eager[i] = EAGER_INTERVALS;
		else if (controller->eager[i] > 0)
			controller->eager[i]--;
	}
}

struct power_verdict power_control(struct power_controller *controller,
				   const struct power_estimator *estimator,
				   const struct power_rules *rules,
				   const struct power_snapshot *snapshot, struct power_plan *ret)
{
	CLEANUP(search_free) struct search search = { .estimator = estimator };
	struct power_verdict verdict = { .planned_watts = NAN };
	struct power_estimate lowest = { NAN, NAN };
	struct saving by_quota = { 0 };
	double depth = 0;

	start_search(&search, controller, rules, snapshot);
	if (rules->cap_watts > 0 && estimator->started) {
		settle_contention(&search);
		depth = choose_depth(&search, controller);
		verdict.probing = try_a_step(&search, controller, rules->may_probe, &depth);
		controller->room_watts = rules->cap_watts - search_estimate(&search, depth).watts;
		if (depth > 0)
			by_quota = saving_of(&search, depth, ACTUATOR_QUOTA);
		lowest = search_estimate(&search, ladder_bottom(&search.ladder));
		verdict.planned_watts = verdict.probing ?
			search_estimate(&search, depth).watts :
			search_use_rest(&search, depth, &controller->rest).watts;
		verdict.useless = controller->useless = ALL_ACTUATORS & ~search.actuators;
	}
	verdict.floor_watts = lowest.watts;
	/* It takes certainty to call a cap unreachable, but not to go on doing so. */
	controller->out_of_reach =
		lowest.watts - (controller->out_of_reach ? 0 : 2 * lowest.deviation) >
		rules->cap_watts;
	verdict.reachable =
		rules->cap_watts == 0 || (estimator->started && !controller->out_of_reach);
	ladder_plan(&search.ladder, search.actuators, ret);
	if (quotas_should_wait(controller, snapshot, by_quota, ret)) {
		ladder_plan(&search.ladder, ACTUATOR_FREQUENCY, ret);
		controller->quota_waits++;
	} else {
		controller->quota_waits = 0;
	}
	if (rules->cap_watts > 0 && estimator->started && estimator->readings < NEW_MODEL_READINGS)
		verdict.planned_watts -= climb_warily(&search, ret);
	if (rules->cap_watts > 0 && estimator->started)
		leash_idle_gpus(snapshot, rules->cap_watts - verdict.planned_watts, ret);
	if (rules->cap_watts > 0 && isnan(snapshot->watts))
		power_plan_loosen_nothing(snapshot, ret);
	if (snapshot->gpu_count > 0 && estimator->started)
		verdict.gpu_watts = ladder_foresee(&search.ladder, estimator, ret).of[TERM_GPU];
	controller->mark = ladder_mark(&search.ladder, depth);
	note_eager_policies(controller, snapshot);
	return verdict;
}

void power_controller_free(struct power_controller *controller)
{
	free(controller->eager);
	*controller = (struct power_controller){ 0 };
}

void power_backstop_limits(const struct power_verdict *verdict, double cap_watts, double node_watts,
			   double *package_watts, size_t count)
{
	double room_watts = BACKSTOP_RATIO * MAX(cap_watts, verdict->floor_watts) - node_watts;

	for (size_t i = 0; i < count; i++)
		package_watts[i] = MAX(package_watts[i] + room_watts / (double)count,
				       BACKSTOP_LEAST_SHARE * package_watts[i]);
}

static double full_load_watts(const struct power_estimator *estimator,
			      const struct power_snapshot *snapshot)
{
	struct power_terms terms = estimator_rest(estimator);

	for (size_t i = 0; i < snapshot->policy_count; i++) {
		const struct power_policy *policy = &snapshot->policies[i];

		estimator_add(estimator, &terms, policy->cpus, policy->cpus,
			      policy->step_count ? policy->table_khz[policy->step_count - 1] :
						   NO_VALUE);
	}
	for (size_t i = 0; i < snapshot->gpu_count; i++)
		terms.of[TERM_GPU] +=
			power_gpu_most_watts(&snapshot->gpus[i], snapshot->gpus[i].top_watts);
	return estimator_predict(estimator, &terms).watts;
}

struct power_demand power_demand(const struct power_controller *controller,
				 const struct power_estimator *estimator,
				 const struct power_rules *rules,
				 const struct power_snapshot *snapshot)
{
	CLEANUP(search_free) struct search search = { .estimator = estimator };
	struct power_demand demand = { .max_watts = full_load_watts(estimator, snapshot) };
	double watts;

	start_search(&search, controller, rules, snapshot);
	watts = demand.floor_watts = search_estimate(&search, ladder_bottom(&search.ladder)).watts;
	for (size_t level = search.ladder.level_count - 1; level > 0; level--) {
		struct power_demand_level entry = {
			.priority = search.ladder.priorities[level - 1],
			.watts = search_estimate(&search, (double)level * STAGES_PER_LEVEL).watts -
				watts,
		};

		entry.watts = MAX(entry.watts, 0);
		watts += entry.watts;
		ARRAY_APPEND(demand.levels, demand.level_count, entry);
	}
	return demand;
}
