/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* Notices what others write to a group's limits: a manager's values stand, and the rest are undone.
 */

#include "agent/agent.h"

void repair_open(struct agent *agent);
void repair_close(struct repair *repair);

/* When the group ends. cgroupfs does not drop the watch on a directory that it removes. */
void repair_forget(struct group *group);

/*
 * Reads the ceilings of a group that has a manager. What the manager has written is taken as a new
 * allocation, and stands in place of the rule's value. Returns whether anything has changed.
 */
bool limits_follow_manager(struct group *group);
