// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "policy/preempt/amount.h"

struct amount amount_deduct(struct amount a, struct amount b)
{
	a = amount_subtract(a, b);
	for (int i = 0; i < RESOURCE_EXTRA; i++)
		a.of[i] = MAX(a.of[i], 0);
	return a;
}

struct amount amount_positive(struct amount a)
{
	for (int i = 0; i < RESOURCES_LIMIT; i++)
		a.of[i] = MAX(a.of[i], 0);
	return a;
}

struct amount amount_clip(struct amount a, struct amount limit)
{
	for (int i = 0; i < RESOURCES_LIMIT; i++)
		a.of[i] = MIN(a.of[i], limit.of[i]);
	return a;
}

int64_t whole_part(double value)
{
	if (value >= 0x1p63)
		return INT64_MAX;
	return value > -0x1p63 ? (int64_t)value : INT64_MIN;
}

struct amount amount_scale(struct amount a, float factor)
{
	for (int i = 0; i < RESOURCES_LIMIT; i++)
		a.of[i] = whole_part((double)a.of[i] * (double)factor);
	return a;
}

/* Fills in the shares, largest first, and returns how many there are. */
static int sorted_shares(const struct calculator *calculator, const struct amount *a,
			 double *shares)
{
	int count = 0;

	for (int i = 0; i < counted_resources(calculator); i++) {
		double share;
		int place;

		if (calculator->total.of[i] == 0)
			continue;
		share = (double)a->of[i] / (double)calculator->total.of[i];
		for (place = count++; place > 0 && shares[place - 1] < share; place--)
			shares[place] = shares[place - 1];
		shares[place] = share;
	}
	return count;
}

static int compare_without_total(const struct amount *a, const struct amount *b)
{
	bool exceeds = false, trails = false;

	for (int i = 0; i < RESOURCES_LIMIT; i++) {
		exceeds |= a->of[i] > b->of[i];
		trails |= a->of[i] < b->of[i];
	}
	return exceeds - trails;
}

int amount_compare(const struct calculator *calculator, struct amount a, struct amount b)
{
	double left[RESOURCES_LIMIT], right[RESOURCES_LIMIT];
	int count;

	if (calculator->kind == CALCULATOR_MEMORY)
		return COMPARE(a.of[RESOURCE_MEMORY], b.of[RESOURCE_MEMORY]);
	sorted_shares(calculator, &a, left);
	count = sorted_shares(calculator, &b, right);
	for (int i = 0; i < count; i++)
		if (left[i] != right[i])
			return COMPARE(left[i], right[i]);
	return count > 0 ? 0 : compare_without_total(&a, &b);
}

struct amount amount_min(const struct calculator *calculator, struct amount a, struct amount b)
{
	return amount_above(calculator, a, b) ? b : a;
}

struct amount amount_max(const struct calculator *calculator, struct amount a, struct amount b)
{
	return amount_above(calculator, b, a) ? b : a;
}

double amount_share(const struct calculator *calculator, struct amount a)
{
	double shares[RESOURCES_LIMIT];

	return sorted_shares(calculator, &a, shares) > 0 ? shares[0] : 0;
}

int amount_count_positive(const struct calculator *calculator, struct amount a)
{
	int count = 0;

	for (int i = 0; i < counted_resources(calculator); i++)
		count += a.of[i] > 0;
	return count;
}
