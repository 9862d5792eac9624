/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* Whose the measured watts are. See docs/power.md. */

#include "policy/power/estimator.h"

/* With the jobs', these add up to the reading. */
struct power_split {
	double idle_watts; /* the node at rest, and the clocks of idle CPUs */
	double system_watts; /* busy time outside any job */
	double rest_watts; /* the part of idle_watts that no lower frequency would save */
};

/* What one busy CPU is charged. */
double power_cpu_watts(const struct power_estimator *estimator, uint64_t khz);

/* The snapshot has a reading, which the estimator has observed. ret_job_watts matches its jobs. */
struct power_split power_split(const struct power_estimator *estimator,
			       const struct power_snapshot *snapshot, double *ret_job_watts);
