/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* The guard, which keeps the node from thrashing. See docs/reference/guard.md. */

#include "agent/enforce/guard.h"

/* guard.c. After the jobs are adopted: it carries on with what an earlier agent has held. */
void guard_open(struct agent *agent);
void guard_close(struct agent *agent);
void guard_reload(struct agent *agent);
void guard_tick(struct agent *agent);
