// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "policy/stall.h"

bool is_near_ceiling(uint64_t bytes, uint64_t ceiling)
{
	return bytes != NO_VALUE && ceiling != NO_VALUE && bytes >= ceiling - ceiling / 10;
}

bool may_be_stalled(uint64_t used_bytes, struct limit_values limits)
{
	return limits.of[LIMIT_HIGH] < limits.of[LIMIT_MEMORY] &&
		is_near_ceiling(used_bytes, limits.of[LIMIT_HIGH]);
}

uint64_t stall_duration_ns(const struct stall_sample *sample, uint64_t *since_ns)
{
	/* Above the limit, reclaim has failed. At it, a stalled job mostly waits for reclaim. */
	if (!may_be_stalled(sample->used_bytes, sample->limits) ||
	    (sample->used_bytes <= sample->limits.of[LIMIT_HIGH] &&
	     sample->waited_ns <= sample->interval_ns / 2)) {
		*since_ns = 0;
		return 0;
	}
	/* It began somewhere in the last interval; the deadline counts from the earliest. */
	*since_ns = *since_ns ?: sample->now_ns - sample->interval_ns;
	return sample->now_ns - *since_ns;
}
