/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* How the made-up node's meters can lie. A boot makes them honest. */

#include "base/util.h"

/* Of the ACPI meter, but where it says otherwise. All zeros is an honest one. */
struct sim_meter_quirks {
	bool dead; /* it repeats its last value */
	bool refuses; /* a read fails */
	double says_watts; /* whatever the truth */
	double gain, rapl_gain; /* 0: 1 */
	double step_watts; /* its resolution */
	double noise; /* at most that share of the reading */
	double hold_seconds; /* it takes one reading in that time */
	double mean_seconds; /* each is the mean over that time, up to 600 s */
	double claimed_seconds;
	bool ignores_load; /* as the guest's does: each CPU counts as busy */
	double gpu_watts; /* truly drawn, and unseen by RAPL */
};

extern struct sim_meter_quirks meter_quirks;

/* What the node draws just now. */
double true_watts(void);
