/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* Puts a live node to the admission rule that `plan power` uses. See docs/reference/power.md. */

#include "policy/power/admission.h"
#include "policy/power/estimator.h"

struct live_power {
	const struct power_estimator *estimator;
	const uint64_t *table_khz; /* of the fastest CPUs */
	size_t step_count;
	unsigned cpus;
	double cap_watts, reserved_watts;
	double other_watts; /* that the meter does not see */
	double idle_gpu_watts; /* of the GPUs that no job pays for; part of rest_watts */
	double job_gpu_watts; /* that the job's own would add, at their least limits */
	bool has_gpus; /* inside the cap, so jobs_watts may be more than any CPUs draw */
	double rest_watts, system_watts; /* as measured: at rest, and for work outside jobs */
	double jobs_watts; /* of the other jobs that run */
	bool has_jobs;
	bool reachable; /* the cap */
	enum power_strategy strategy;
};

struct power_fit {
	bool fits;
	uint64_t khz; /* that a --cpu-freq is narrowed to; NO_VALUE: the live cap alone decides */
	double watts; /* that the job would add: at khz, or at its slowest if it does not fit */
	double lacking_watts; /* 0 if it fits */
	const char *reason; /* if it does not */
};

/* What all jobs together may draw, leaving out idle CPUs' clocks: the cap sheds those first. */
double live_capacity_watts(const struct live_power *node);

/* For a job with that --cpus, or 0, and that --cpu-freq, or NULL. */
struct power_fit live_power_fit(const struct live_power *live, double cpus, const char *cpu_freq);

/* What the job asks the live round for, so that the round agrees with the rule. */
int64_t power_fit_milliwatts(const struct power_fit *fit, int64_t free_mw);
