/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* What a cgroup's limits should be, from all that has a say. See docs/reference/memory.md and
 * power.md. */

#include "policy/ceilings.h"

/* The memory ceilings come first, in the order of writing: reclaim needs the new swap limit. */
enum limit {
	LIMIT_SWAP,
	LIMIT_MEMORY,
	LIMIT_HIGH,
	LIMIT_QUOTA, /* as quota_for() gives it */
	LIMIT_WEIGHT,
	LIMIT_TASKS,
	LIMIT_HUGETLB, /* bytes, for each size of huge page */
	LIMIT_COUNT,
};

#define CEILING_COUNT (LIMIT_HIGH + 1)
#define QUOTA_PERIOD_US 100000

/* NO_VALUE: none. */
struct limit_values {
	uint64_t of[LIMIT_COUNT];
};

#define NO_LIMITS ((struct limit_values){ { [0 ... LIMIT_COUNT - 1] = NO_VALUE } })
#define NO_CEILINGS ((struct ceilings){ NO_VALUE, NO_VALUE, NO_VALUE, NO_VALUE })

static inline bool same_ceilings(struct limit_values a, struct limit_values b)
{
	return memcmp(a.of, b.of, CEILING_COUNT * sizeof(a.of[0])) == 0;
}

/*
 * What a manager such as Slurm has written stands in place of the rule's. A lifted soft limit is
 * the hard one, and a temporary swap limit comes on top of the swap ceiling.
 */
struct limit_values effective_ceilings(struct ceilings rule, struct limit_values managers,
				       bool high_lifted, uint64_t extra_swap_bytes);

/* CPU time in each period, or for no CPUs, NO_VALUE. */
uint64_t quota_for(double cpus);

/*
 * A step's part of a quota that cannot go on its job. The busy steps have equal parts. An idle one,
 * like a script that waits for the others, has such a part too, for when it wakes.
 */
double quota_share(double cpus, const double *step_loads, size_t count);

/* The temporary swap limit that lets all of a frozen job's memory go to swap. */
uint64_t extra_swap_to_grant(uint64_t memory_bytes, uint64_t swap_bytes);

/*
 * How much of it a job that runs again still needs. A page that is read back keeps its place in
 * swap, so that also goes by how much less it has in memory than before.
 */
uint64_t extra_swap_in_use(uint64_t swap_bytes, uint64_t swap_ceiling, uint64_t missing_bytes);

/* Reclaim that cannot succeed would only strip the job of its cache, again and again. */
bool reclaim_could_fit(struct limit_values wanted, uint64_t anon_bytes, uint64_t swap_bytes,
		       uint64_t swap_free_bytes);
