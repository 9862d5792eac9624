/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* Which policies a job moves among. See docs/reference/power.md. */

#include "base/cpumask.h"
#include "policy/power/snapshot.h"

/* Joins policies into pools, each named by one of its members. */
struct pooling {
	struct power_policy *policies;
	size_t *policy_of;
	unsigned cpu_count;
	struct cpumask shared; /* online, and no job's own */
	bool shared_joined;
};

/*
 * The threads of a core run at the highest frequency of their policies, so these count as one. The
 * leader takes the sibling's CPUs and load, and the sibling is to follow its ceiling.
 */
void pooling_merge_siblings(struct power_policy *policies, size_t leader, size_t sibling);

size_t pool_of(struct power_policy *policies, size_t index);

/* The pool of the first of these CPUs, which with `join` becomes that of them all. */
size_t pooling_place(struct pooling *pooling, const struct cpumask *cpus, bool join);
