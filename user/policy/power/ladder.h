/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/*
 * The order in which power is shed. Each priority, lowest first, has three stages: the frequency of
 * the CPUs where it is the highest, with the power limits of its GPUs; its jobs' quotas; and
 * freezing them. CPUs and GPUs with no active job come before all. A depth, counted in stages, so
 * stands for one whole plan, and going back up gives back in the reverse order.
 */

#include "policy/power/estimator.h"

enum stage {
	STAGE_FREQUENCY,
	STAGE_QUOTA,
	STAGE_FREEZE,
	STAGES_PER_LEVEL,
};

/* The first part of a frequency stage slows only the CPUs that the level's jobs leave unused. */
#define SPARE_PART 0.25

/* The caller provides the arrays, which match the snapshot's. */
struct power_plan {
	uint64_t *ceilings_khz; /* NO_VALUE: none */
	struct power_limit *limits;
	double *gpu_limits_watts;
};

struct power_plan power_plan_new(const struct power_snapshot *snapshot);
void power_plan_free(struct power_plan *plan);

/* No ceiling, quota or GPU's limit is left above the one in force, and nothing is thawed. */
void power_plan_loosen_nothing(const struct power_snapshot *snapshot, struct power_plan *plan);

enum actuator {
	ACTUATOR_FREQUENCY = 1,
	ACTUATOR_QUOTA = 2, /* and freezing */
	ALL_ACTUATORS = ACTUATOR_FREQUENCY | ACTUATOR_QUOTA,
};

#define ACTUATOR_COUNT 2

/* A depth that keeps its meaning while priorities come and go. */
struct ladder_mark {
	bool reaches_jobs;
	int64_t priority;
	double stages; /* into that priority's level */
};

/* How much of each of its stages a level has been through, from 0 to 1. */
struct ladder_level {
	double progress[STAGES_PER_LEVEL];
};

struct ladder {
	const struct power_snapshot *snapshot;
	const uint64_t *wanted_khz; /* by policy: what it would run at with no ceiling */
	double floor_cpus; /* the least quota */
	bool is_capped;

	int64_t *priorities; /* ascending, of level 1 and up */
	size_t level_count;
	struct ladder_level *levels; /* where each stands: see ladder_move() */
	size_t open_levels; /* the lowest, which a move concerns; the others stay */
	double *contention_cpus; /* by job: see contention.h; NULL: nobody gives way */
	struct ladder_pool *pools;
	struct ladder_seat *policy_seats, *job_seats;
};

/* Fills in the rest of a ladder whose first four fields are set. */
void ladder_build(struct ladder *ladder, const struct power_estimator *estimator);
void ladder_free(struct ladder *ladder);

static inline double ladder_bottom(const struct ladder *ladder)
{
	return (double)ladder->open_levels * STAGES_PER_LEVEL;
}

struct ladder_mark ladder_mark(const struct ladder *ladder, double depth);
double ladder_depth(const struct ladder *ladder, struct ladder_mark mark);

bool ladder_has_gpus(const struct ladder *ladder, size_t level);

void ladder_move(struct ladder *ladder, double depth);
void ladder_plan(const struct ladder *ladder, enum actuator actuators, struct power_plan *ret);

/* What a level's jobs would get done under the plan last foreseen, in CPUs times kHz. */
double ladder_work(const struct ladder *ladder, const struct power_estimator *estimator,
		   const struct power_plan *plan, size_t level);

/* The load and frequencies to expect under a plan. */
struct power_terms ladder_foresee(const struct ladder *ladder,
				  const struct power_estimator *estimator,
				  const struct power_plan *plan);

/* "priority 5 jobs are slowed, …", or NULL. The caller frees it. */
char *power_describe_mark(struct ladder_mark mark, enum actuator useless, bool has_ceilings);
