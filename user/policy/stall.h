/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* When a job is stalled against its soft memory limit. See docs/reference/memory.md. */

#include "policy/limits.h"

/* Within a tenth of it. */
bool is_near_ceiling(uint64_t bytes, uint64_t ceiling);

/* Whether the time that the job waits for memory is worth reading. */
bool may_be_stalled(uint64_t used_bytes, struct limit_values limits);

struct stall_sample {
	uint64_t now_ns, interval_ns;
	uint64_t used_bytes;
	uint64_t waited_ns; /* for memory, in the interval */
	struct limit_values limits;
};

/* Returns for how long it has been stalled, or 0. *since_ns starts as 0, and the caller keeps it.
 */
uint64_t stall_duration_ns(const struct stall_sample *sample, uint64_t *since_ns);
