/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* The time for which a job was held back, by cause. See docs/reference/slow-jobs.md. */

#include "base/util.h"

enum delay {
	DELAY_CPU_QUOTA, /* its own, or the CPUs that are its own */
	DELAY_SHARED_QUOTA, /* of a cgroup around it */
	DELAY_POWER_FREQUENCY, /* from here to the freeze, the power cap's */
	DELAY_POWER_QUOTA,
	DELAY_POWER_GPU,
	DELAY_POWER_FREEZE,
	DELAY_OWNER, /* from here to the guard, who suspended it */
	DELAY_ADMINISTRATOR,
	DELAY_PREEMPTION,
	DELAY_GUARD,
	DELAY_MEMORY, /* these three need the kernel's pressure figures */
	DELAY_IO,
	DELAY_CROWDING,
	DELAY_FULL_NODE, /* without those: it ran while others filled the CPUs, and may have waited
			  */
	DELAY_KINDS,
};

/* Each is NO_VALUE if it is unknown. */
struct delays {
	uint64_t ns[DELAY_KINDS];
};

/* In a record's `held_back`. */
extern const char *const delay_keys[DELAY_KINDS];

static inline uint64_t delays_sum_ns(const struct delays *delays, enum delay first, enum delay last)
{
	uint64_t sum_ns = 0;

	for (enum delay delay = first; delay <= last; delay++)
		sum_ns += delays->ns[delay] == NO_VALUE ? 0 : delays->ns[delay];
	return sum_ns;
}

static inline uint64_t power_capped_ns(const struct delays *delays)
{
	return delays_sum_ns(delays, DELAY_POWER_FREQUENCY, DELAY_POWER_FREEZE);
}
