/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* When to count what has held the jobs back. Each follows a reading of their usage. */

#include "agent/core/state.h"

void delays_tick(struct agent *agent);

/* For the time in which no agent ran. */
void delays_adopt(struct agent *agent);

/* At its end, or when its figures are wanted between ticks. */
void delays_catch_up(struct agent *agent, struct job *job);
