/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* A simulated node: hardware that the controller does not know, its jobs, and a poor meter. */

#include "policy/power/control.h"
#include "sim/power_gpus.h"

#define SIM_POLICIES_LIMIT 256
#define SIM_STEPS_LIMIT 33
#define SIM_POOLS_LIMIT 4
#define SIM_JOBS_LIMIT 10
#define SIM_HISTORY 8 /* intervals: the most that a meter's lag and window add up to */
#define SIM_FLOOR_CPUS 0.1

/* What makes a node harder to steer. */
enum sim_hardship {
	SIM_INTEL_TURBO = 1, /* one more entry, 1 MHz above base, that runs much faster */
	SIM_AMD_BOOST = 2, /* the top entry runs much faster than it says */
	SIM_SHARED_CORES = 4,
	SIM_WRONG_MODEL = 8, /* each part of the layout is off by the whole 30% */
	SIM_SLOW_METER = 16, /* it averages over several readings, and does not say so */
	SIM_4_GPUS = 32,
	SIM_8_GPUS = 64,
	SIM_CPU_METER = 128, /* it does not see them */
};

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
	uint64_t turbo_khz; /* what the top entry really runs at; 0: what it says */
	bool hides_turbo; /* and yet the entry is what is read */
	double sibling_share; /* what a core's second thread adds, in work and watts; 0: no SMT */
	double rest_watts;
	double busy_watts[SIM_STEPS_LIMIT]; /* what load adds to a CPU */
	double clock_watts[SIM_STEPS_LIMIT]; /* what speed adds, busy or not */
	unsigned cpus_per_policy;
	struct sim_pool pools[SIM_POOLS_LIMIT]; /* the first is shared */
	size_t pool_count;
	struct sim_job jobs[SIM_JOBS_LIMIT];
	size_t job_count;
	struct sim_gpu gpus[SIM_GPUS_LIMIT];
	size_t gpu_count;
	double gpu_gain; /* watts of the node for each of a GPU's: the power supply's loss */
	bool packs_load; /* threads keep to their CPUs, instead of spreading over the pool */
	size_t first_seat; /* the policy of each pool that they fill first */
	bool has_governor; /* frequency follows load, as under schedutil */
	double load_noise; /* in CPUs: the most that a load which is read is off */
	double stray_odds; /* that it has just moved a CPU with time to spare when that is read */
	double spurt_odds; /* that such a CPU runs a step faster than is read */

	/* What the node is believed to be, and what its meter says. */
	struct power_node layout;
	int64_t layout_step_mw[SIM_STEPS_LIMIT];
	bool has_layout;
	bool meter_misses_gpus;
	double meter_skew; /* with GPUs: the part of an interval by which it is later still */
	double meter_noise; /* relative: the most that a reading is off */
	bool noise_is_normal; /* so that is its standard deviation instead */
	size_t meter_lag;
	size_t meter_window; /* the intervals that a reading averages; 0 means 1 */
	double recent_watts[SIM_HISTORY], last_watts;
	size_t intervals;

	/* The limits in force, and the last interval under them. */
	uint64_t ceilings_khz[SIM_POLICIES_LIMIT];
	struct power_limit limits[SIM_JOBS_LIMIT];
	double gpu_limits_watts[SIM_GPUS_LIMIT];
	struct power_gpu seen_gpus[SIM_GPUS_LIMIT];
	struct power_policy seen_policies[SIM_POLICIES_LIMIT];
	struct power_job seen_jobs[SIM_JOBS_LIMIT];
	struct power_snapshot snapshot;
	double watts;
	double job_watts[SIM_JOBS_LIMIT];
	double job_work[SIM_JOBS_LIMIT]; /* in CPUs at the top frequency */
};

/* A server of 2 to 256 CPUs, all drawn from the seed, with its jobs idle. */
void sim_node_draw(struct sim_node *node, uint64_t seed, enum sim_hardship hardships);

/* Call it after setting the truth by hand. The layout is off by up to `model_error`. */
void sim_node_prepare(struct sim_node *node, double model_error);

void sim_node_run_interval(struct sim_node *node);

/* The slowest step that is at least that fast, or else the fastest; and its share of top speed. */
size_t sim_step(const struct sim_node *node, uint64_t khz);
double sim_speed(const struct sim_node *node, size_t step);

/* What each busy CPU of a pool does and draws, over one that has a core to itself. */
double sim_thread_share(const struct sim_node *node, const struct sim_pool *pool, double busy_cpus);

/* What a GPU's job wants of it just now. */
double sim_gpu_demand(const struct sim_node *node, const struct sim_gpu *gpu);

/* With the present demand: everything shed, and nothing. */
double sim_node_floor_watts(const struct sim_node *node);
double sim_node_free_watts(const struct sim_node *node);

/* Ballast's own estimator and controller, steering a simulated node. */
struct sim_ballast {
	struct power_estimator estimator;
	struct power_controller controller;
	struct power_verdict verdict;
	bool may_freeze, may_probe;
};

void sim_ballast_steer(struct sim_ballast *ballast, struct sim_node *node, double cap_watts);
