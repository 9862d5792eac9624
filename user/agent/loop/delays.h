/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* When to count what has held the jobs back. */

#include "agent/core/state.h"

/* These three follow a reading of the usage. */
void delays_tick(struct agent *agent);

/* For the time in which no agent ran. */
void delays_adopt(struct agent *agent);

/* At its end, or when its figures are wanted between ticks. */
void delays_catch_up(struct agent *agent, struct job *job);

/* Ends the interval, so that the new ceilings count only from now on. */
void delays_before_new_cap(struct agent *agent);
