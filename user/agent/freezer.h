/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* Suspension. A group is frozen while anything holds it, and shown so once the kernel confirms it.
 */

#include "agent/agent.h"

/* The reason is what the user reads. A freeze that does not complete in time drops every hold. */
void group_hold(struct group *group, enum hold hold, const char *format, ...) PRINTF_LIKE(3);

/* Takes a set of holds. `why` goes into the event, if this thaws the group. */
void group_release(struct group *group, uint64_t holds, const char *why);

/* Follows a freeze that is under way. Returns when to call again, or NO_VALUE. */
uint64_t freezer_attend(struct group *group, uint64_t now);

/* Takes over a group from an earlier agent. */
void freezer_adopt(struct group *group);

/* For a held group: notes that someone else has thawed it, or freezes the tasks that are new. */
void freezer_reconcile(struct group *group);
