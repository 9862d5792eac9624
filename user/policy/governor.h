/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* The load governor: one step for one set of CPUs, each interval. See docs/reference/frequency.md.
 */

#include "base/util.h"

#define DEFAULT_PERFORMANCE 50

/* Loads, in whole percents. */
struct governor_thresholds {
	int up;
	int jump; /* 0: never */
};

struct governor_state {
	size_t index; /* into the ascending table */
	int previous_load;
};

/* Performance is from 1 to 100. An override of NO_VALUE leaves that threshold to it. */
struct governor_thresholds governor_thresholds(uint64_t performance, uint64_t up_override,
					       uint64_t jump_override);

struct governor_state governor_start(size_t count);

/* The load below which it leaves this entry for the next slower. The index is above 0. */
int governor_demotion(struct governor_thresholds thresholds, const uint64_t *table_khz,
		      size_t index);

struct governor_state governor_step(struct governor_state state,
				    struct governor_thresholds thresholds,
				    const uint64_t *table_khz, size_t count, int load);

/* Busy time in an interval as a whole percent, from 0 to 100. */
int governor_load(uint64_t busy_ns, uint64_t interval_ns);

/* Why it took that step. The caller frees it. */
char *governor_explain(struct governor_state before, struct governor_state after,
		       struct governor_thresholds thresholds, const uint64_t *table_khz);
