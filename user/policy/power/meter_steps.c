// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "policy/power/meter_steps.h"

/* Shares of the reading. */
#define REST 0.05
#define STEP 0.1
#define CLEAR_STEP 0.15
#define LEAP 0.2

#define SUPPLY_LOSS 1.1 /* watts at the wall for each that the CPUs draw */
#define LEAST_DOUBLE 1.75
#define MOST_DOUBLE 2.3
#define MOST_DOUBLE_GAIN 2.7 /* fans and regulators add to a step */
#define LEAST_HONEST_GAIN 0.9
#define MOST_HONEST_GAIN 1.5
#define STEPS_REMEMBERED 8
#define DOUBLINGS 2
#define DOUBLINGS_AMONG_OTHER_LOADS 6
#define FOLLOWED 0.4 /* of a step */
#define LEAST_GAIN 0.01
#define GROWTH 1.15
#define CREEPING_CHANGES 4 /* for each retreat, and one more: noise goes both ways */
#define WINDOW_LIMIT_SECONDS 600

static bool is_double(double ratio)
{
	return ratio >= LEAST_DOUBLE && ratio <= MOST_DOUBLE;
}

static void forget_doublings(struct meter_steps *steps)
{
	steps->doublings = 0;
	steps->honest = (struct meter_point){};
}

/* A job that starts and ends gives the same step twice, so it takes three different levels. */
static void weigh_doubling(struct meter_steps *steps, const struct meter_comparison *now)
{
	double step = now->reference - steps->rest.reference, rise = now->watts - steps->rest.watts;
	double least_step = STEP * now->watts;
	bool stepped = fabs(step) >= least_step;

	if (stepped && rise / step >= LEAST_DOUBLE && rise / step <= MOST_DOUBLE_GAIN &&
	    (!now->reference_is_model || is_double(now->watts / now->reference))) {
		steps->doublings += steps->doublings == 0 ||
			fabs(now->reference - steps->earlier_reference) >= least_step;
	} else if (is_double(now->watts / (steps->rest.watts + SUPPLY_LOSS * step))) {
		steps->doublings = 1;
		steps->honest = steps->rest;
	} else if (stepped || fabs(rise) >= LEAP * now->watts) {
		steps->has_other_loads |= !meter_steps_are_doubled(steps) &&
			fabs(rise - step) > (MOST_HONEST_GAIN - 1) * fabs(step) + REST * now->watts;
		forget_doublings(steps);
	}
	if (stepped || fabs(rise) >= LEAP * now->watts)
		steps->earlier_reference = steps->rest.reference;
}

static void learn_loss(struct meter_steps *steps, const struct meter_comparison *now)
{
	double step = now->reference - steps->rest.reference;
	double gain = (now->watts - steps->rest.watts) / step;

	if (now->reference_is_model || fabs(step) < STEP * now->watts || gain < LEAST_HONEST_GAIN ||
	    gain > MOST_HONEST_GAIN)
		return;
	steps->honest_steps = MIN(steps->honest_steps + 1, STEPS_REMEMBERED);
	steps->loss += (gain - 1 - steps->loss) / steps->honest_steps;
}

/* A rolling mean creeps after a step. Returns whether the meter may still be doing so. */
static bool is_creeping(struct meter_steps *steps, const struct meter_comparison *now)
{
	double step = now->reference - steps->rest.reference;
	double gain = (now->watts - steps->rest.watts) / step;
	double waited = steps->behind_seconds + now->seconds, first_gain = steps->first_gain;

	if (steps->behind_seconds == 0)
		steps->advances = steps->retreats = 0;
	steps->advances += (now->watts - steps->last_watts) * step > 0;
	steps->retreats += (now->watts - steps->last_watts) * step < 0;
	steps->behind_seconds = steps->first_gain = 0;
	if (now->reference_is_model || fabs(step) < CLEAR_STEP * steps->rest.watts || gain < -REST)
		return false;
	if (gain < FOLLOWED && waited < 2 * now->patience_seconds) {
		steps->behind_seconds = waited;
		if (waited >= now->patience_seconds)
			steps->first_gain = first_gain > 0 ? first_gain : fmax(gain, LEAST_GAIN);
		return true;
	}
	if (first_gain == 0) {
		steps->window_seconds = 0;
	} else if (gain >= GROWTH * first_gain && gain < 2 * FOLLOWED &&
		   steps->advances >= CREEPING_CHANGES * (1 + steps->retreats)) {
		steps->window_seconds = fmin(SUPPLY_LOSS * waited / gain, WINDOW_LIMIT_SECONDS);
		steps->rest = (struct meter_point){};
		return true;
	} else {
		steps->has_other_loads = true;
		steps->rest = (struct meter_point){ now->reference, now->watts };
	}
	return false;
}

void meter_steps_observe(struct meter_steps *steps, const struct meter_comparison *now)
{
	bool rests =
		now->reference_rests && fabs(now->watts - steps->last_watts) < REST * now->watts;

	if (steps->rest.watts > 0 && is_creeping(steps, now))
		rests = false;
	steps->last_watts = now->watts;
	if (!rests)
		return;
	if (steps->rest.watts > 0) {
		weigh_doubling(steps, now);
		learn_loss(steps, now);
	}
	steps->rest = (struct meter_point){ now->reference, now->watts };
}

bool meter_steps_are_doubled(const struct meter_steps *steps)
{
	return steps->doublings >=
		(steps->has_other_loads ? DOUBLINGS_AMONG_OTHER_LOADS : DOUBLINGS);
}
