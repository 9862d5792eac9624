/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* The live cap: sheds as little as keeps the foreseen watts under it. See docs/reference/power.md.
 */

#include "policy/power/search.h"

struct power_rules {
	double cap_watts; /* 0: none */
	double floor_cpus; /* no quota is less */
	bool may_probe; /* pass the cap on purpose, to learn whether a step up fits */
};

/* All zeros is a controller that sheds nothing. */
struct power_controller {
	struct ladder_mark mark;
	struct search_rest rest;
	double room_watts; /* under the cap, as last planned */
	unsigned calm_intervals;
	unsigned quota_waits; /* plans on end whose quotas were put off */
	unsigned trials; /* made from where the node now stands */
	double trial_room_watts, trial_cap_watts; /* that place */
	bool out_of_reach;
	enum actuator useless; /* as last planned */
	double verdict_watts; /* the reading when an actuator was last given up */
	unsigned doubts[ACTUATOR_COUNT]; /* intervals on end in which each seemed to save nothing */
	uint8_t *eager; /* by policy: intervals left in which it is taken to want its top speed */
	size_t policy_count;
};

struct power_verdict {
	double planned_watts; /* foreseen under the plan */
	double floor_watts; /* with everything shed */
	bool reachable; /* false only once the floor is known to be above the cap */
	bool probing; /* the plan is a trial, of a step down or with may_probe up: call
			 estimator_doubt() */
	enum actuator useless; /* tried, and left alone because it saved nothing */
	double gpu_watts; /* foreseen under the plan, by their own sensors */
};

/*
 * Call it once an interval, when the estimator has observed the snapshot. Without a reading, the
 * plan loosens nothing.
 */
struct power_verdict power_control(struct power_controller *controller,
				   const struct power_estimator *estimator,
				   const struct power_rules *rules,
				   const struct power_snapshot *snapshot, struct power_plan *ret);

void power_controller_free(struct power_controller *controller);

/*
 * Turns what each RAPL package draws into its limit. The room up to just over the cap is shared
 * equally, so the limits bite only when the node as a whole passes it, and never below its floor.
 */
void power_backstop_limits(const struct power_verdict *verdict, double cap_watts, double node_watts,
			   double *package_watts, size_t count);

/* What the node would draw if each priority in turn were given all that it wants. */
struct power_demand {
	double floor_watts;
	double max_watts; /* with every CPU busy at its fastest, and every GPU at its top */
	struct power_demand_level {
		int64_t priority;
		double watts; /* over the floor and the levels before it */
	} * levels; /* the highest first; the caller frees them */
	size_t level_count;
};

struct power_demand power_demand(const struct power_controller *controller,
				 const struct power_estimator *estimator,
				 const struct power_rules *rules,
				 const struct power_snapshot *snapshot);
