/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* A job that is too big for its ceilings: stalled against the soft one, or killed at the hard one.
 */

#include "agent/agent.h"

/* At each tick. Lifts memory.high when the group has been stalled for StallTimeout. */
void end_long_stall(struct group *group, uint64_t interval_ns, uint64_t now);

bool group_reached_its_ceiling(const struct group *group);

/* Tells the user of a step's first out-of-memory kill, once. */
void report_oom(struct step *step);

/* What was killed, at which limit, and what to ask for next time. The caller frees it. */
char *explain_oom(struct group *group);
