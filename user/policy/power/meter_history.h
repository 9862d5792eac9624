/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* A meter's recent readings, to compare with another that averages over a longer time. */

#include <math.h>

#include "base/util.h"

#define METER_HISTORY_BUCKETS 128

struct meter_span {
	double seconds; /* that the readings cover */
	double mean, least, most;
};

/* All zeros is an empty one. */
struct meter_history {
	struct meter_span buckets[METER_HISTORY_BUCKETS]; /* a ring */
	size_t count; /* ever begun */
};

/* Readings are merged so that at least `keep_seconds` fit. */
void meter_history_add(struct meter_history *history, double watts, double seconds,
		       double keep_seconds);

/* The latest seconds. The oldest reading stands for the time before it. NAN with none. */
struct meter_span meter_history_span(const struct meter_history *history, double seconds);
