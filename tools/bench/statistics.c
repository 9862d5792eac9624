// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "statistics.h"

#include <math.h>

#define RISK 0.05

void samples_add(struct samples *samples, double value)
{
	if (samples->count < SAMPLES_LIMIT)
		samples->values[samples->count++] = value;
}

static int compare_values(const void *left, const void *right)
{
	return COMPARE(*(const double *)left, *(const double *)right);
}

static struct samples sorted(const struct samples *samples)
{
	struct samples copy = *samples;

	qsort(copy.values, copy.count, sizeof(copy.values[0]), compare_values);
	return copy;
}

double samples_median(const struct samples *samples)
{
	struct samples order = sorted(samples);

	if (!order.count)
		return NAN;
	return (order.values[(order.count - 1) / 2] + order.values[order.count / 2]) / 2;
}

/*
 * Each sample falls below the true median by the toss of a coin. So the k-th lowest is above it
 * only if fewer than k tosses come up, and the binomial distribution says how likely that is.
 */
struct confidence samples_confidence(const struct samples *samples)
{
	struct samples order = sorted(samples);
	double exactly = ldexp(1, -(int)order.count), at_most = exactly;
	size_t k = 0;

	while (2 * at_most <= RISK) {
		exactly *= (double)(order.count - k) / (double)(k + 1);
		at_most += exactly;
		k++;
	}
	if (k == 0)
		return (struct confidence){ -INFINITY, INFINITY };
	return (struct confidence){ order.values[k - 1], order.values[order.count - k] };
}

enum target_verdict judge_target(struct confidence confidence, double target)
{
	if (confidence.high <= target)
		return TARGET_MET;
	return confidence.low > target ? TARGET_MISSED : TARGET_INCONCLUSIVE;
}
