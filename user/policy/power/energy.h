/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* Whose the measured watts are. See docs/reference/power.md. */

#include "policy/power/estimator.h"

/* With the jobs', these add up to the reading. */
struct power_split {
	double idle_watts; /* the node at rest, and the clocks of idle CPUs */
	double system_watts; /* busy time outside any job */
	double rest_watts; /* the part of idle_watts that no lower frequency would save */
	double gpu_watts; /* the GPUs' part of idle_watts, until it is charged to their jobs */
};

/* What one busy CPU is charged. */
double power_cpu_watts(const struct power_estimator *estimator, uint64_t khz);

/* The snapshot has a reading, which the estimator has observed. ret_job_watts matches its jobs. */
struct power_split power_split(const struct power_estimator *estimator,
			       const struct power_snapshot *snapshot, double *ret_job_watts);

/* Since the agent started. The three parts add up to the total. */
struct energy_totals {
	double joules, idle_joules, system_joules, jobs_joules;
	double settled_joules; /* charged to jobs that ended since the last reading */
	double joules_per_cpu_second; /* the node's mean, for a job that has no rate of its own */
	double unmetered_seconds;
};

/* Adds an interval that has a reading, and takes from the split what ended jobs have paid for. */
void energy_add_interval(struct energy_totals *totals, const struct power_estimator *estimator,
			 const struct power_snapshot *snapshot, struct power_split *split,
			 const double *job_watts, double seconds);
