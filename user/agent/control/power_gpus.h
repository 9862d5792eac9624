/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* The GPUs as the power cap knows them. See docs/reference/gpu-power.md. */

#include "agent/enforce/actions.h"
#include "agent/enforce/gpu_limits.h"
#include "agent/sample/snapshot.h"
#include "policy/power/snapshot.h"

struct gpu_part {
	char *uuid; /* NULL for one that is too far gone to have one */
	struct power_gpu state; /* without its job */
	bool knows_limit; /* or else its state has a guess */
	uint64_t limit_changed_ns;
	double planned_watts; /* INFINITY: no limit from the cap; NAN: no plan yet */

	/* The readings since the last interval ended. */
	double seconds, joules, busy_seconds;
	bool has_reading;
	uint64_t read_ns;

	bool announced_limited;
	uint64_t announced_ns;
};

/* Empty without [gpus] Power=yes. */
struct power_gpus {
	struct gpu_part *parts; /* as the snapshot's table, and then the nameless */
	size_t count;
	double watts; /* over the last interval */
	double counted_joules; /* what their counters say over that */
	double charged_joules; /* to jobs since then; the node's total counts them as idle */
	double over_meter_seconds; /* on end, for which they have drawn more than a meter of the
				      node */
	bool blind; /* some of those watts are assumed */
	bool unknown; /* some GPUs are not even that: the watts leave them out */
	bool regained; /* some were assumed until now, and wrongly */
};

/* Whether the cap covers the GPUs, and the node seems to have any. */
static inline bool power_has_gpus(const struct node_snapshot *node)
{
	return node->settings->gpus.power && node->gpus.vendors;
}

static inline bool power_awaits_first_gpus(const struct node_snapshot *node)
{
	return power_has_gpus(node) && node->gpus.reports == 0;
}

void power_gpus_free(struct power_gpus *gpus);

/* Lists the parts that there are now. Call power_gpus_take_limit() for each GPU after it. */
void power_gpus_follow_table(struct power_gpus *gpus, const struct node_snapshot *node);
void power_gpus_take_limit(struct gpu_part *part, const struct gpu *gpu,
			   struct gpu_limit_state limit);

/* After each reading that ends one of the GPUs' own intervals. */
void power_gpus_take_reading(struct power_gpus *gpus, const struct node_snapshot *node);

/* Where no meter sees them, those with no figures must be taken to draw their limits. */
void power_gpus_end_interval(struct power_gpus *gpus, const struct node_snapshot *node,
			     double seconds, bool metered, struct actions *actions);

/* The highest job that holds or uses the part, or NULL. */
struct job *power_gpu_job(const struct node_snapshot *node, size_t index, bool *ret_shared);

/* What a job's GPUs add at their least limits, over idling. */
double power_gpus_least_watts(const struct power_gpus *gpus, const struct node_snapshot *node,
			      const struct job *job);

static inline bool gpu_part_is_limited(const struct gpu_part *part)
{
	return part->planned_watts < INFINITY;
}
