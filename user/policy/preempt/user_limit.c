// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* "User limits" of docs/reference/planner.md. */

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

struct amount user_limit_per_weight(const struct calculator *partition,
				    const struct user_limit_rule *rule, const struct amount *used,
				    const float *weights, size_t user_count)
{
	struct amount step = rule->minimum_allocation;
	struct amount base = amount_max(partition, rule->guaranteed, step);
	struct amount consumed, current, share, top;
	double shares = 0, weight = 0;

	if (user_count == 0)
		return NO_AMOUNT;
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
	return round_up(amount_min(partition, share, top), step);
}

static struct amount weighted(struct amount per_weight, float weight, struct amount step)
{
	return round_down(amount_scale(per_weight, weight), step);
}

void user_limits(const struct calculator *partition, const struct user_limit_rule *rule,
		 const struct amount *used, const float *weights, size_t user_count,
		 struct amount *ret_limits)
{
	struct amount each = user_limit_per_weight(partition, rule, used, weights, user_count);

	for (size_t i = 0; i < user_count; i++)
		ret_limits[i] = weighted(each, weights[i], rule->minimum_allocation);
}

static int compare_user(const void *user, const void *exception)
{
	return COMPARE(*(const uint32_t *)user, ((const struct named_limit *)exception)->user);
}

struct amount user_limit_in(const struct planner_settings *settings, const struct app_queue *queue,
			    const struct allotment *allotment, uint32_t user)
{
	const struct named_limit *named = NULL;

	if (!queue->weights)
		return allotment->user_limits[user];
	if (allotment->exceptions)
		named = bsearch(&user, allotment->exceptions, allotment->exception_count,
				sizeof(*named), compare_user);
	return named ? named->limit :
		       weighted(allotment->limit_per_weight, queue->weights[user],
				settings->minimum_allocation);
}
