/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* Jobs that are someone else's cgroup, named by --watch: measured, and never touched. */

#include "agent/agent.h"

int watch_open(struct agent *agent, struct error *error);

/* At each tick: a job whose cgroup has been removed is over. */
void watch_tick(struct agent *agent);
