// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* "User limits" of docs/planner.md. */

#include <math.h>

#include "policy/preempt/planner.h"

/* Shares that add up to one can come out a hair above it, which must not round up a whole unit. */
#define ROUNDING_SLACK 1e-12

static struct amount round_down(struct amount a, struct amount step)
{
	for (int i = 0; i < RESOURCES_LIMIT; i++)
		if (step.of[i] > 0)
			a.of[i] -= a.of[i] % step.of[i];
	return a;
}

static struct amount round_up(struct amount a, struct amount step)
{
	struct amount almost_step = NO_AMOUNT;

	for (int i = 0; i < RESOURCES_LIMIT; i++)
		almost_step.of[i] = MAX(step.of[i] - 1, 0);
	return round_down(amount_add(a, almost_step), step);
}

static struct amount scale_up(struct amount a, double multiplier, double divisor)
{
	for (int i = 0; i < RESOURCES_LIMIT; i++)
		a.of[i] = whole_part(
			ceil((double)a.of[i] * multiplier / divisor * (1 - ROUNDING_SLACK)));
	return a;
}

void user_limits(const struct calculator *partition, const struct user_limit_rule *rule,
		 const struct amount *used, const float *weights, size_t user_count,
		 struct amount *ret_limits)
{
	struct amount step = rule->minimum_allocation;
	struct amount base = amount_max(partition, rule->guaranteed, step);
	struct amount consumed, current, share, top;
	double shares = 0, weight = 0;

	if (user_count == 0)
		return;
	for (size_t i = 0; i < user_count; i++) {
		shares += amount_share(partition, used[i]);
		weight += weights[i];
	}
	consumed = round_up(scale_up(partition->total, shares, 1), step);
	current = amount_above(partition, base, consumed) ? base : amount_add(consumed, step);
	share = amount_max(partition, scale_up(current, 1, weight),
			   scale_up(current, rule->percent, 100));
	if (rule->factor == -1 || amount_is_zero(rule->guaranteed))
		top = round_down(rule->maximum, step);
	else
		top = amount_scale(base, rule->factor);
	share = round_up(amount_min(partition, share, top), step);
	for (size_t i = 0; i < user_count; i++)
		ret_limits[i] = round_down(amount_scale(share, weights[i]), step);
}
