/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* A simulated node: hardware that the controller does not know, its jobs, and a poor meter. */

#include "policy/power/control.h"
#include "support/testing.h"

#define SIM_POLICIES_LIMIT 256
#define SIM_STEPS_LIMIT 32
#define SIM_POOLS_LIMIT 4
#define SIM_JOBS_LIMIT 10
#define SIM_FLOOR_CPUS 0.1

struct sim_job {
	size_t pool;
	int64_t priority; /* from 0 */
	double size_cpus;
	double intensity; /* its watts per busy CPU, over the usual */
	double demand_cpus;
};

struct sim_pool {
	size_t policy_count;
	double cpus;
	double system_cpus;
};

struct sim_node {
	struct random random;

	/* The truth. */
	size_t step_count; /* 1: no cpufreq driver */
	uint64_t table_khz[SIM_STEPS_LIMIT];
	double rest_watts;
	double busy_watts[SIM_STEPS_LIMIT]; /* what load adds to a CPU */
	double clock_watts[SIM_STEPS_LIMIT]; /* what speed adds, busy or not */
	unsigned cpus_per_policy;
	struct sim_pool pools[SIM_POOLS_LIMIT]; /* the first is shared */
	size_t pool_count;
	struct sim_job jobs[SIM_JOBS_LIMIT];
	size_t job_count;
	bool packs_load; /* threads keep to their CPUs, instead of spreading over the pool */
	size_t first_seat; /* the policy of each pool that they fill first */
	bool has_governor; /* frequency follows load, as under schedutil */
	double stray_odds; /* that it has just moved a CPU with time to spare when that is read */

	/* What the node is believed to be, and what its meter says. */
	struct power_node layout;
	int64_t layout_step_mw[SIM_STEPS_LIMIT];
	bool has_layout;
	double meter_noise; /* relative: the most that a reading is off */
	bool noise_is_normal; /* so that is its standard deviation instead */
	size_t meter_lag;
	double recent_watts[METER_LAG_LIMIT + 1];
	size_t intervals;

	/* The limits in force, and the last interval under them. */
	uint64_t ceilings_khz[SIM_POLICIES_LIMIT];
	struct power_limit limits[SIM_JOBS_LIMIT];
	struct power_policy seen_policies[SIM_POLICIES_LIMIT];
	struct power_job seen_jobs[SIM_JOBS_LIMIT];
	struct power_snapshot snapshot;
	double watts;
	double job_watts[SIM_JOBS_LIMIT];
	double job_work[SIM_JOBS_LIMIT]; /* in CPUs at the top frequency */
};

/* A server of 2 to 256 CPUs, all drawn from the seed, with its jobs idle. */
void sim_node_draw(struct sim_node *node, uint64_t seed);

/* Call it after setting the truth by hand. The layout is off by up to `model_error`. */
void sim_node_prepare(struct sim_node *node, double model_error);

void sim_node_run_interval(struct sim_node *node);

/* With the present demand: everything shed, and nothing. */
double sim_node_floor_watts(const struct sim_node *node);
double sim_node_free_watts(const struct sim_node *node);

/* Ballast's own estimator and controller, steering a simulated node. */
struct sim_ballast {
	struct power_estimator estimator;
	struct power_controller controller;
	struct power_verdict verdict;
	bool may_freeze;
};

void sim_ballast_steer(struct sim_ballast *ballast, struct sim_node *node, double cap_watts);
