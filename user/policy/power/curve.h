/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* What CPUs are assumed to draw before any reading, as terms whose weights the estimator learns. */

#include "policy/power/model.h"
#include "policy/power/snapshot.h"

enum power_term {
	TERM_IDLE, /* the node at rest, at its slowest */
	TERM_BUSY, /* busy CPUs, along the assumed curve */
	TERM_BUSY_SLOW, /* bends that curve at its slow end */
	TERM_BUSY_MIDDLE, /* and in its middle */
	TERM_CLOCK, /* what speed costs whether a CPU is busy or not */
	TERM_CLOCK_MIDDLE, /* bends that */
	TERM_TURBO, /* the part of TERM_BUSY that lies above the base frequency */
	TERM_LONE, /* corrects what a thread with a core to itself draws over one that shares it */
	TERM_GPU, /* what the GPUs' own sensors say; the power supply adds to that */
	TERM_COUNT,
};

/* Each in watts, before weighting. */
struct power_terms {
	double of[TERM_COUNT];
};

#define TYPICAL_CLOCK_WEIGHT 0.05

/* With the weights that learning starts from. */
static inline double power_assumed_watts(const struct power_terms *terms)
{
	return terms->of[TERM_IDLE] + terms->of[TERM_BUSY] +
		TYPICAL_CLOCK_WEIGHT * terms->of[TERM_CLOCK];
}

/* CPUs at one frequency. */
struct power_load {
	double cpus, busy_cpus;
	double lone_cpus; /* see power_lone_cpus() */
	uint64_t khz;
};

struct power_curve {
	double idle_watts, cpu_watts; /* at rest, and for a busy CPU at the top entry */
	double cores_per_cpu; /* of the layout */
	uint64_t slowest_khz, fastest_khz; /* of all the tables seen; 0: none */
	uint64_t second_khz; /* the entry below the fastest */
	uint64_t turbo_khz; /* what the fastest really runs at */
};

/* Takes in the snapshot's tables and its turbo. Returns whether they have outgrown the curve. */
bool curve_follow_tables(struct power_curve *curve, const struct power_snapshot *snapshot);

/* Here and below, the layout may be NULL. Without one, the snapshot must have a reading. */
void curve_scale(struct power_curve *curve, const struct power_node *layout,
		 const struct power_snapshot *snapshot);

void curve_add(const struct power_curve *curve, const struct power_node *layout,
	       struct power_terms *terms, struct power_load load);

/* The frequency that an entry of a table stands for; NO_VALUE is the fastest. */
uint64_t curve_real_khz(const struct power_curve *curve, uint64_t khz);

/* The layout's own figure for the snapshot: what stands in for a missing meter. */
double power_modelled_watts(const struct power_node *layout, const struct power_snapshot *snapshot);

/* Rises with a core's load until it has one whole thread, and falls to 0 as the others fill. */
static inline double power_lone_cpus(const struct power_policy *policy, double busy_cpus)
{
	if (!policy->one_core || policy->cpus < 2)
		return 0;
	return MIN(busy_cpus, (policy->cpus - busy_cpus) / (policy->cpus - 1));
}

static inline struct power_load power_load_of(const struct power_policy *policy, uint64_t khz)
{
	return (struct power_load){ policy->cpus, policy->busy_cpus,
				    power_lone_cpus(policy, policy->busy_cpus), khz };
}
