/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* The two things that calibration and doctor --probe vary: the CPUs' frequency, and their load. */

#include "base/client.h"
#include "base/cpumask.h"

enum metering {
	AGENTS_METER, /* so the agent refuses if it has none that works */
	OWN_METERS,
};

/*
 * Has the agent hold the CPUs at that frequency for a few seconds more; NO_VALUE lets go. -EBUSY
 * if it has a job or a cap. *ret is the result of the power_calibrate request.
 */
int hold_frequency(struct client *client, uint64_t khz, enum metering metering, json_t **ret,
		   struct error *error);

/* A busy thread on each CPU. It starts zeroed. */
struct load {
	struct burner **burners;
	size_t count;
};

struct load_progress {
	double rounds; /* of a fixed piece of arithmetic */
	double cpu_seconds;
};

/* Stop it even if this fails. */
int load_start(struct load *load, const struct cpumask *cpus, struct error *error);
void load_stop(struct load *load);

/* Of all the threads, since they started. */
struct load_progress load_progress(const struct load *load);
