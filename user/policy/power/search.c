// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "policy/power/search.h"

#define MARGIN_LIMIT 0.06 /* of the cap */
#define REFILL_LEAST_ROOM 0.01 /* of the cap */
#define TRADE_STRIDE 0.0625 /* of a frequency stage */
#define TRADE_PRECISION 0x1p-9 /* of a quota stage */
#define TRADE_LEAST_GAIN 1.1 /* a quota costs most jobs more than its share of their time */
#define TRADE_DEVIATIONS 2.0

void search_start(struct search *search, const struct power_snapshot *snapshot, double cap_watts,
		  double floor_cpus)
{
	search->ladder = (struct ladder){ .snapshot = snapshot,
					  .wanted_khz = search->wanted_khz,
					  .floor_cpus = floor_cpus,
					  .is_capped = cap_watts > 0 };
	ladder_build(&search->ladder, search->estimator);
	search->trial = power_plan_new(snapshot);
	search->cap_watts = cap_watts;
	/* The GPUs of a job rise and fall together. */
	for (size_t i = 0; i < snapshot->gpu_count; i++)
		search->gpu_deviation +=
			sqrt(snapshot->gpus[i].draw.unrest) * snapshot->gpus[i].draw.settled_watts;
	search->actuators = ALL_ACTUATORS;
}

void search_free(struct search *search)
{
	ladder_free(&search->ladder);
	free(search->wanted_khz);
	power_plan_free(&search->trial);
}

static struct power_terms terms_here(struct search *search, enum actuator actuators)
{
	ladder_plan(&search->ladder, actuators, &search->trial);
	return ladder_foresee(&search->ladder, search->estimator, &search->trial);
}

static struct power_estimate estimate_here(struct search *search)
{
	struct power_terms terms = terms_here(search, search->actuators);
	struct power_estimate estimate = estimator_predict(search->estimator, &terms);

	if (search->gpu_deviation > 0)
		estimate.deviation =
			sqrt(pow(estimate.deviation, 2) + pow(search->gpu_deviation, 2));
	return estimate;
}

struct power_terms search_terms(struct search *search, double depth, enum actuator actuators)
{
	ladder_move(&search->ladder, depth);
	return terms_here(search, actuators);
}

struct power_estimate search_estimate(struct search *search, double depth)
{
	ladder_move(&search->ladder, depth);
	return estimate_here(search);
}

/* The less sure the estimate, the further under the cap it must lie. */
static double excess_at(struct search *search, double depth)
{
	struct power_estimate estimate = search_estimate(search, depth);
	double margin =
		MIN(MARGIN_DEVIATIONS * estimate.deviation, MARGIN_LIMIT * search->cap_watts);

	if (margin > search->least_margin_watts)
		margin = MAX(margin - search->daring_watts, search->least_margin_watts);
	return estimate.watts + margin - search->cap_watts;
}

double search_least_depth(struct search *search, double from, double to, double room_watts)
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

double search_next_depth(struct search *search, double depth)
{
	double band_watts = DEAD_BAND * search->cap_watts, excess = excess_at(search, depth);

	if (excess > 0)
		return search_least_depth(search, depth, ladder_bottom(&search->ladder), 0);
	if (excess_at(search, 0) <= 0)
		return 0;
	return excess > -band_watts ? depth : search_least_depth(search, 0, depth, band_watts);
}

static bool trade_fits(struct search *search, struct ladder_level *level, double quota_progress)
{
	struct power_estimate estimate;

	level->progress[STAGE_QUOTA] = quota_progress;
	estimate = estimate_here(search);
	return estimate.watts + TRADE_DEVIATIONS * estimate.deviation <= search->cap_watts;
}

/* Gives the level the loosest quotas that fit at its frequency. Returns its work; 0 if none do. */
static double fit_quotas(struct search *search, size_t index)
{
	struct ladder_level *level = &search->ladder.levels[index];
	double from = 0, to = 1;

	if (!trade_fits(search, level, to))
		return 0;
	while (to - from > TRADE_PRECISION) {
		double middle = (from + to) / 2;

		if (trade_fits(search, level, middle))
			to = middle;
		else
			from = middle;
	}
	trade_fits(search, level, to);
	return ladder_work(&search->ladder, search->estimator, &search->trial, index);
}

/*
 * Where steps are coarse, or the slowest is wasteful, a level that is slowed anyway gets more done
 * at a higher frequency with a quota; not with GPUs, whose limits are fine and which a quota would
 * starve. Returns whether it was given that.
 */
static bool trade_quota_for_speed(struct search *search, size_t index, double least_gain)
{
	struct ladder_level *level = &search->ladder.levels[index], best = *level;
	double *slowing = &level->progress[STAGE_FREQUENCY], most_work, work, last_work = 0;
	bool traded = false;

	if (search->actuators != ALL_ACTUATORS || *slowing <= SPARE_PART ||
	    level->progress[STAGE_FREEZE] > 0 || ladder_has_gpus(&search->ladder, index))
		return false;
	terms_here(search, ALL_ACTUATORS);
	most_work =
		least_gain * ladder_work(&search->ladder, search->estimator, &search->trial, index);
	while (*slowing > SPARE_PART) {
		*slowing = MAX(*slowing - TRADE_STRIDE, SPARE_PART);
		work = fit_quotas(search, index);
		if (work == 0 || work < last_work)
			break;
		if (work > most_work) {
			most_work = work;
			best = *level;
			traded = true;
		}
		last_work = work;
	}
	*level = best;
	return traded;
}

struct power_estimate search_use_rest(struct search *search, double depth, struct search_rest *rest)
{
	struct ladder *ladder = &search->ladder;
	double least_gain = rest->traded ? sqrt(TRADE_LEAST_GAIN) : TRADE_LEAST_GAIN;
	double least_room_watts = REFILL_LEAST_ROOM * search->cap_watts;

	rest->traded = false;
	for (size_t round = 0;; round++) {
		size_t level = MIN((size_t)(depth / STAGES_PER_LEVEL), ladder->open_levels - 1);
		double bottom = (double)level * STAGES_PER_LEVEL;

		ladder_move(ladder, depth);
		if (level > 0)
			rest->traded |= trade_quota_for_speed(search, level, least_gain);
		ladder->open_levels = level;
		if (level <= 1 || round == REFILL_LIMIT ||
		    excess_at(search, bottom) > -least_room_watts) {
			while (round < REFILL_LIMIT)
				rest->marks[round++] = ladder_mark(ladder, bottom);
			return estimate_here(search);
		}
		depth = search_next_depth(search,
					  MIN(ladder_depth(ladder, rest->marks[round]), bottom));
		/* CPUs that no job uses gain nothing. */
		depth = MAX(depth, STAGES_PER_LEVEL + SPARE_PART);
		rest->marks[round] = ladder_mark(ladder, depth);
	}
}
