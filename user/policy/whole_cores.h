/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/*
 * A live round only counts CPUs. This makes the count true where jobs own whole cores, so that a
 * start which it orders can be placed, and leaves no job without a CPU. See docs/reference/cpus.md.
 */

#include "policy/preempt/live.h"

enum cpu_role {
	ROLE_OUTSIDER, /* its cpuset is not ours */
	ROLE_SHARER, /* it runs on the CPUs that nobody owns */
	ROLE_OWNER, /* the command of a job with CPUs of its own, which holds them for all its steps
		     */
	ROLE_OWNERS_STEP,
};

/* Whether an owner that is not running could be given its cores. */
enum prospect {
	PROSPECT_NOW,
	PROSPECT_AFTER_VICTIMS, /* it needs all that nobody owns, or more */
	PROSPECT_NONE, /* no count of victims would tell */
};

struct cpu_part {
	enum cpu_role role;
	unsigned cpus; /* that an owner has, or would get */
	enum prospect prospect;
};

static inline bool is_waiter(const struct sched_job *job)
{
	return job->phase == PHASE_WAITING || job->phase == PHASE_FROZEN;
}

/* There is one part for each of the node's jobs. `unowned` counts the CPUs of no running owner. */
void count_whole_cores(struct live_node *node, const struct cpu_part *parts, unsigned unowned);
