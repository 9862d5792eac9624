// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "policy/power/control.h"

#define MARGIN_DEVIATIONS 1.5
#define MARGIN_LIMIT 0.06 /* of the cap */
#define DEAD_BAND 0.002 /* of the cap: less room than this is not given back */
#define CALM_SHARE 0.02 /* of the cap: what load, cap or estimate may move in an interval */
#define CALM_INTERVALS 5
#define PROBE_INTERVALS 30
#define PROBE_LEAST_ROOM 0.03 /* of the cap */
#define PROBE_EXCESS_LIMIT 0.10 /* of the cap */
#define RETRIAL_RISE 0.03
#define USELESS_SHARE 0.35 /* of the saving that was assumed */
#define VISIBLE_SHARE 0.02 /* of the reading: a meter shows no less */
#define DEPTH_PRECISION 0x1p-12 /* stages */
#define BACKSTOP_RATIO 1.02
#define BACKSTOP_LEAST_SHARE 0.5 /* of what the package draws */
#define EAGER_INTERVALS 4
#define TRIAL_INTERVALS (METER_LAG_LIMIT + 2)

/* One interval's decision. */
struct search {
	const struct power_estimator *estimator;
	struct ladder ladder;
	uint64_t *wanted_khz;
	struct power_plan trial;
	double cap_watts, margin_limit_watts;
	enum actuator actuators;
};

/* A policy that stays well under its ceiling is held there by its governor or its hardware. */
static uint64_t wanted_khz(const struct power_policy *policy, bool eager)
{
	bool at_ceiling = policy->ceiling_khz != NO_VALUE && power_policy_is_flat_out(policy);

	if (at_ceiling || (eager && !power_policy_is_flat_out(policy)))
		return policy->top_khz;
	/* A reading can catch a dip. */
	return MAX(policy->khz, MIN(policy->last_khz, policy->top_khz));
}

static void search_start(struct search *search, const struct power_controller *controller,
			 const struct power_rules *rules, const struct power_snapshot *snapshot)
{
	search->wanted_khz = xcalloc(snapshot->policy_count, sizeof(uint64_t));
	for (size_t i = 0; i < snapshot->policy_count; i++)
		search->wanted_khz[i] =
			wanted_khz(&snapshot->policies[i],
				   i < controller->policy_count && controller->eager[i] > 0);
	search->ladder = (struct ladder){ .snapshot = snapshot,
					  .wanted_khz = search->wanted_khz,
					  .floor_cpus = rules->floor_cpus };
	ladder_build(&search->ladder, search->estimator);
	search->trial.ceilings_khz = xcalloc(snapshot->policy_count, sizeof(uint64_t));
	search->trial.limits = xcalloc(snapshot->job_count, sizeof(struct power_limit));
	search->cap_watts = rules->cap_watts;
	search->margin_limit_watts = MARGIN_LIMIT * rules->cap_watts;
	search->actuators = ALL_ACTUATORS;
}

static void search_free(struct search *search)
{
	ladder_free(&search->ladder);
	free(search->wanted_khz);
	free(search->trial.ceilings_khz);
	free(search->trial.limits);
}

static struct power_terms terms_at(struct search *search, double depth, enum actuator actuators)
{
	ladder_plan(&search->ladder, depth, actuators, &search->trial);
	return ladder_foresee(&search->ladder, search->estimator, &search->trial);
}

static struct power_estimate estimate_at(struct search *search, double depth)
{
	struct power_terms terms = terms_at(search, depth, search->actuators);

	return estimator_predict(search->estimator, &terms);
}

/* The less sure the estimate, the further under the cap it must lie. */
static double excess_at(struct search *search, double depth)
{
	struct power_estimate estimate = estimate_at(search, depth);
	double margin = MIN(MARGIN_DEVIATIONS * estimate.deviation, search->margin_limit_watts);

	return estimate.watts + margin - search->cap_watts;
}

/* The least depth in the range that leaves this much room; its end if none does. */
static double least_depth(struct search *search, double from, double to, double room_watts)
{
	if (excess_at(search, from) <= -room_watts)
		return from;
	while (to - from > DEPTH_PRECISION) {
		double middle = (from + to) / 2;

		if (excess_at(search, middle) <= -room_watts)
			to = middle;
		else
			from = middle;
	}
	return to;
}

static double next_depth(struct search *search, double depth)
{
	double band_watts = DEAD_BAND * search->cap_watts, excess = excess_at(search, depth);

	if (excess > 0)
		return least_depth(search, depth, ladder_bottom(&search->ladder), 0);
	if (excess_at(search, 0) <= 0)
		return 0;
	return excess > -band_watts ? depth : least_depth(search, 0, depth, band_watts);
}

/*
 * Where steps are coarse, the margin for an untried one could keep a node a step too slow for ever.
 * So a node that has been calm for a while needs only the margin of the point where it stands.
 */
static void dare_when_calm(struct search *search, struct power_controller *controller, double depth)
{
	const struct power_estimator *estimator = search->estimator;
	struct power_terms terms = terms_at(search, depth, ALL_ACTUATORS & ~controller->useless);
	double room_watts = search->cap_watts - estimator_predict(estimator, &terms).watts;
	bool calm = room_watts >= 0 &&
		fabs(room_watts - controller->room_watts) < CALM_SHARE * search->cap_watts;

	controller->calm_intervals = calm ? controller->calm_intervals + 1 : 0;
	if (controller->calm_intervals >= CALM_INTERVALS)
		search->margin_limit_watts = MARGIN_DEVIATIONS *
			estimator_weigh(estimator, &estimator->recent[estimator->lag]).deviation;
}

struct saving {
	bool certain; /* the readings show that there is one */
	bool refuted; /* they show much less than was assumed, and perhaps none */
};

static struct saving saving_of(struct search *search, double depth, enum actuator actuator)
{
	struct power_terms with = terms_at(search, depth, search->actuators);
	struct power_terms saved = terms_at(search, depth, search->actuators & ~actuator);
	struct power_estimate estimate;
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
	assumed_watts = estimator_assumed_watts(&saved);
	certain = estimate.watts > 2 * estimate.deviation;
	return (struct saving){
		.certain = certain,
		.refuted = !certain && assumed_watts > 0 &&
			likely_watts < USELESS_SHARE * assumed_watts,
	};
}

/*
 * Until quotas are known to save anything, the first one gets an interval to itself, so that the
 * meter can tell its effect from that of the frequencies.
 */
static double try_quota_alone(struct search *search, double from, double to)
{
	double first = ladder_first_quota(&search->ladder);
	double past = MIN(to, first + STAGES_PER_LEVEL - STAGE_QUOTA), before_watts;

	if (!(search->actuators & ACTUATOR_QUOTA) || from > first || to <= first ||
	    saving_of(search, to, ACTUATOR_QUOTA).certain)
		return to;
	before_watts = estimate_at(search, first).watts;
	if (before_watts - estimate_at(search, past).watts < VISIBLE_SHARE * before_watts)
		return to;
	/* A trial may put off a fall in watts, but is not worth a rise. */
	if (before_watts >
	    estimator_predict(search->estimator, &search->estimator->recent[0]).watts *
		    (1 + VISIBLE_SHARE))
		return to;
	return estimate_at(search, from).watts > before_watts ? first : past;
}

/* An actuator is given up only after it has been held long enough for the meter to speak for it. */
static double choose_depth(struct search *search, struct power_controller *controller)
{
	static const enum actuator actuators[ACTUATOR_COUNT] = { ACTUATOR_QUOTA,
								 ACTUATOR_FREQUENCY };
	double from = ladder_depth(&search->ladder, controller->mark), to;

	dare_when_calm(search, controller, from);
	to = next_depth(search, from);
	for (size_t i = 0; i < ACTUATOR_COUNT; i++) {
		unsigned *doubts = &controller->doubts[i];

		/* A verdict that leaves the node over its cap is tried again as soon as the watts
		 * move. */
		if (*doubts > TRIAL_INTERVALS &&
		    search->ladder.snapshot->watts >
			    (1 + RETRIAL_RISE) * MAX(controller->verdict_watts, search->cap_watts))
			*doubts = 0;
		if (*doubts == TRIAL_INTERVALS)
			controller->verdict_watts = search->ladder.snapshot->watts;
		*doubts = to > 0 && saving_of(search, to, actuators[i]).refuted ? *doubts + 1 : 0;
		if (*doubts > TRIAL_INTERVALS) {
			search->actuators &= ~actuators[i];
			to = next_depth(search, from);
		}
	}
	return try_quota_alone(search, from, to);
}

/*
 * A model that overrates the next step never takes it, and so never learns better. After a long
 * calm with much room, the step gets one interval, if the room more than makes up for what it may
 * pass the cap by. Each trial from the same place waits four times as long.
 */
static bool probe(struct search *search, struct power_controller *controller, double *depth)
{
	double cap_watts = search->cap_watts, near_watts = CALM_SHARE * cap_watts;
	double room_watts = cap_watts - estimate_at(search, *depth).watts, step;

	if (*depth == 0 || controller->calm_intervals < PROBE_INTERVALS ||
	    room_watts < PROBE_LEAST_ROOM * cap_watts || !search->estimator->may_be_misled ||
	    isnan(search->ladder.snapshot->watts))
		return false;
	if (fabs(room_watts - controller->probed_room_watts) > near_watts ||
	    fabs(cap_watts - controller->probed_cap_watts) > near_watts)
		controller->probes = 0;
	if (controller->calm_intervals < ldexp(PROBE_INTERVALS, 2 * (int)controller->probes))
		return false;
	step = MAX(least_depth(search, 0, *depth, DEAD_BAND * cap_watts) - DEPTH_PRECISION, 0);
	if (estimate_at(search, step).watts - cap_watts >
	    MIN(room_watts, PROBE_EXCESS_LIMIT * cap_watts))
		return false;
	controller->probes++;
	controller->probed_room_watts = room_watts;
	controller->probed_cap_watts = cap_watts;
	*depth = step;
	return true;
}

static void loosen_nothing(const struct power_snapshot *snapshot, struct power_plan *plan)
{
	for (size_t i = 0; i < snapshot->policy_count; i++)
		plan->ceilings_khz[i] =
			MIN(plan->ceilings_khz[i], snapshot->policies[i].ceiling_khz);
	for (size_t i = 0; i < snapshot->job_count; i++) {
		struct power_limit held = snapshot->jobs[i].limit;

		plan->limits[i].quota_cpus = MIN(plan->limits[i].quota_cpus, held.quota_cpus);
		plan->limits[i].frozen |= held.frozen;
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
	double depth = 0;

	search_start(&search, controller, rules, snapshot);
	if (rules->cap_watts > 0 && estimator->started) {
		depth = choose_depth(&search, controller);
		verdict.probing = probe(&search, controller, &depth);
		verdict.planned_watts = estimate_at(&search, depth).watts;
		controller->room_watts = rules->cap_watts - verdict.planned_watts;
		lowest = estimate_at(&search, ladder_bottom(&search.ladder));
		verdict.useless = controller->useless = ALL_ACTUATORS & ~search.actuators;
	}
	verdict.floor_watts = lowest.watts;
	/* It takes certainty to call a cap unreachable, but not to go on doing so. */
	controller->out_of_reach =
		lowest.watts - (controller->out_of_reach ? 0 : 2 * lowest.deviation) >
		rules->cap_watts;
	verdict.reachable =
		rules->cap_watts == 0 || (estimator->started && !controller->out_of_reach);
	ladder_plan(&search.ladder, depth, search.actuators, ret);
	if (rules->cap_watts > 0 && isnan(snapshot->watts))
		loosen_nothing(snapshot, ret);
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

	search_start(&search, controller, rules, snapshot);
	watts = demand.floor_watts = estimate_at(&search, ladder_bottom(&search.ladder)).watts;
	for (size_t level = search.ladder.level_count - 1; level > 0; level--) {
		struct power_demand_level entry = {
			.priority = search.ladder.priorities[level - 1],
			.watts = estimate_at(&search, (double)level * STAGES_PER_LEVEL).watts -
				watts,
		};

		entry.watts = MAX(entry.watts, 0);
		watts += entry.watts;
		ARRAY_APPEND(demand.levels, demand.level_count, entry);
	}
	return demand;
}
