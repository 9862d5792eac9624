/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* The rules of docs/reference/planner.md word for word, quadratic loops and all, to check the
 * planner by. */

#include "policy/preempt/planner.h"

/* Sets `chosen`. Each app's take goes in ret_takes[app id × partition count + partition]. */
void literal_round(struct snapshot *snapshot, struct amount *ret_takes);
