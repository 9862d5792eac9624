/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* From admitted to running: cgroups, limits and counting are set up, and then the process moves in.
 */

#include "agent/agent.h"

/* Launches a waiting step, and with the first step its job. A failure ends the step. */
void launch_step(struct step *step);

/* The client's cue to run its command. */
void launch_announce(struct step *step);

/* Removes the cgroups of a group that is over. */
void launch_undo(const struct group *group);
