/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* Finds the best plan on the ladder whose foreseen watts lie under the cap. */

#include "policy/power/ladder.h"

#define MARGIN_DEVIATIONS 1.5
#define DEAD_BAND 0.001 /* of the cap: less room than this is not given back */
#define DEPTH_PRECISION 0x1p-12 /* stages */
#define REFILL_LIMIT 3

/* One interval's decision. */
struct search {
	const struct power_estimator *estimator;
	uint64_t *wanted_khz; /* see struct ladder */
	struct ladder ladder;
	struct power_plan trial;
	double cap_watts;
	double gpu_deviation; /* of their watts, from one interval to the next */
	double daring_watts, least_margin_watts; /* the first comes off a margin over the second */
	enum actuator actuators;
};

/* How the watts that a coarse step leaves were last used, so that noise does not change it. */
struct search_rest {
	struct ladder_mark marks[REFILL_LIMIT];
	bool traded;
};

/* Fills in the rest of a search whose first two fields are set. */
void search_start(struct search *search, const struct power_snapshot *snapshot, double cap_watts,
		  double floor_cpus);
void search_free(struct search *search);

/* These move the ladder. */
struct power_terms search_terms(struct search *search, double depth, enum actuator actuators);
struct power_estimate search_estimate(struct search *search, double depth);

/* The least depth in the range that leaves this much room; its end if none does. */
double search_least_depth(struct search *search, double from, double to, double room_watts);

/* Where to go from this depth: the same, unless it passes the cap or leaves room. */
double search_next_depth(struct search *search, double depth);

/*
 * Leaves the ladder at the final plan: the depth, with the watts that it leaves unused given to the
 * levels below it, the highest first.
 */
struct power_estimate search_use_rest(struct search *search, double depth,
				      struct search_rest *rest);
