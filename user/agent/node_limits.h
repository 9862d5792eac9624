/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* What the node can enforce, and the ceiling on all jobs together. */

#include "agent/agent.h"

/* Finds what the kernel can enforce, warns of what it cannot, and bounds all jobs together. */
int node_limits_open(struct agent *agent, struct error *error);

/* After the settings have changed. */
void node_limits_reload(struct agent *agent);

/* Before a job starts: an empty cgroup is easily tidied away, and the jobs' common parent is one.
 */
int node_limits_prepare(struct agent *agent, struct error *error);
