// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "policy/limits.h"

#include <math.h>

#include "base/units.h"

#define SMALLEST_QUOTA_US 1000 /* the kernel's */

struct limit_values effective_ceilings(struct ceilings rule, struct limit_values managers,
				       bool high_lifted, uint64_t extra_swap_bytes)
{
	struct limit_values values = NO_LIMITS;

	values.of[LIMIT_SWAP] = rule.swap_max;
	values.of[LIMIT_MEMORY] = rule.memory_max;
	values.of[LIMIT_HIGH] = rule.memory_high;
	for (enum limit limit = 0; limit < CEILING_COUNT; limit++)
		if (managers.of[limit] != NO_VALUE)
			values.of[limit] = managers.of[limit];
	if (high_lifted)
		values.of[LIMIT_HIGH] = values.of[LIMIT_MEMORY];
	if (values.of[LIMIT_SWAP] != NO_VALUE)
		values.of[LIMIT_SWAP] += extra_swap_bytes;
	return values;
}

uint64_t quota_for(double cpus)
{
	return cpus > 0 ? (uint64_t)MAX(llround(cpus * QUOTA_PERIOD_US), SMALLEST_QUOTA_US) :
			  NO_VALUE;
}

double quota_share(double cpus, const double *step_loads, size_t count)
{
	unsigned busy = 0;

	for (size_t i = 0; i < count; i++)
		busy += step_loads[i] > cpus / (double)count / 4;
	return cpus / MAX(busy, 1);
}

uint64_t extra_swap_to_grant(uint64_t memory_bytes, uint64_t swap_bytes)
{
	return round_up_to_mib(memory_bytes + swap_bytes) * MIB;
}

uint64_t extra_swap_in_use(uint64_t swap_bytes, uint64_t swap_ceiling, uint64_t missing_bytes)
{
	return MIN(subtract_or_zero(swap_bytes, swap_ceiling), missing_bytes) / MIB * MIB;
}

bool reclaim_could_fit(struct limit_values wanted, uint64_t anon_bytes, uint64_t swap_bytes,
		       uint64_t swap_free_bytes)
{
	uint64_t to_swap =
		MIN(subtract_or_zero(wanted.of[LIMIT_SWAP], swap_bytes), swap_free_bytes);

	return subtract_or_zero(anon_bytes, to_swap) <= wanted.of[LIMIT_MEMORY];
}
