/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* A job's memory and swap ceilings, by Slurm's rule. See docs/reference/memory.md. */

#include "base/util.h"

struct memory_rules {
	bool constrain_ram;
	bool constrain_swap;
	float allowed_ram_percent;
	float allowed_swap_percent;
	float max_ram_percent;
	float max_swap_percent;
	uint64_t min_ram_bytes;
	uint64_t swappiness; /* cgroup v1 only; NO_VALUE leaves it */
};

/* In bytes, before page rounding. NO_VALUE is untouched. */
struct ceilings {
	uint64_t memory_max;
	uint64_t memory_high;
	uint64_t swap_max;
	uint64_t memsw;
};

/* A request of 0 means that none was given. */
struct ceilings ceilings_compute(const struct memory_rules *rules, uint64_t real_mib,
				 uint64_t request_mib);

/* The bound on all jobs together. */
uint64_t ceilings_ram_cap(const struct memory_rules *rules, uint64_t real_mib);

/* Says in a sentence which numbers decided the ceilings. The caller frees it. */
char *ceilings_explain(const struct memory_rules *rules, uint64_t real_mib, uint64_t request_mib);

/* The memory that all jobs may be admitted for. */
uint64_t ceilings_capacity_mib(const struct memory_rules *rules, uint64_t real_mib);

/* What a request takes of that. Unless a cgroup bounds all jobs together, its ceiling counts. */
uint64_t ceilings_admitted_mib(const struct memory_rules *rules, uint64_t real_mib,
			       uint64_t request_mib, bool bounded_together);
