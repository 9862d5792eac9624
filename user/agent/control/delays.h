/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* Adds what has held each job back since the last count to its account.
 * See docs/reference/slow-jobs.md. */

#include "agent/control/power.h"

enum count_occasion {
	COUNT_AT_TICK, /* so the CPUs' loads are of the same interval */
	COUNT_BETWEEN_TICKS,
	COUNT_AFTER_ABSENCE, /* only what the last agent's cap has left in force counts as the cap's
			      */
};

/* Of one job, or with NULL of all. Call it before the cap steers again. */
void delays_count(const struct power *power, const struct node_snapshot *node, struct job *only,
		  enum count_occasion occasion);
