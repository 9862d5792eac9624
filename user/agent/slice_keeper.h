/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* Keeps a systemd slice's limits at the values wanted, and gives the originals back afterwards. */

#include "agent/agent.h"

enum slice_limit {
	SLICE_MEMORY,
	SLICE_SWAP,
	SLICE_QUOTA,
	SLICE_WEIGHT,
	SLICE_TASKS,
	SLICE_LIMITS
};

/* Bytes, bytes, a quota as in cgroup_quota_for(), a weight and a count. NO_VALUE: not ours. */
struct slice_limits {
	uint64_t of[SLICE_LIMITS];
};

#define NO_SLICE_LIMITS \
	((struct slice_limits){ { NO_VALUE, NO_VALUE, NO_VALUE, NO_VALUE, NO_VALUE } })

struct slice_keeper {
	struct agent *agent;
	char *cgroup;
	uint64_t job; /* whose events these are; 0: the node's */
	struct slice_limits wanted, applied;
	bool memory_pending; /* it uses more than the ceiling wanted */
	struct work *work;
	uint64_t retry_ns;
};

void slice_keeper_init(struct slice_keeper *keeper, struct agent *agent, const char *cgroup);
void slice_keeper_clear(struct slice_keeper *keeper);

/*
 * Starts whatever change is needed, also to repair a limit that was overwritten. The memory ceiling
 * is not lowered below `held_bytes`, which the slice could give up only by a kill.
 */
void slice_keep(struct slice_keeper *keeper, struct slice_limits wanted, uint64_t held_bytes);

/* Whether anything of ours is on the slice, or on its way. */
bool slice_keeper_is_busy(const struct slice_keeper *keeper);
