/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* A median, how sure it is, and what that says of a target. */

#include "base/util.h"

#define SAMPLES_LIMIT 256

/* With fewer, even the lowest and the highest are not a 95% interval. */
#define FEWEST_SAMPLES 6

struct samples {
	double values[SAMPLES_LIMIT];
	size_t count;
};

struct confidence {
	double low, high;
};

enum target_verdict {
	TARGET_MET,
	TARGET_MISSED,
	TARGET_INCONCLUSIVE,
};

void samples_add(struct samples *samples, double value);
double samples_median(const struct samples *samples);

/* Holds the true median at least 95 times in 100, whatever the distribution. Too few samples give
 * an interval without bounds. */
struct confidence samples_confidence(const struct samples *samples);

/* The target is the most that is allowed. */
enum target_verdict judge_target(struct confidence confidence, double target);
