/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* Jobs that are someone else's cgroup, named by --watch: measured, and never touched. */

#include "agent/agent.h"

struct job *job_with_cgroup(struct agent *agent, const char *cgroup);

/* Makes a running job of a cgroup that exists. */
int watch_cgroup(struct agent *agent, enum job_source source, const char *cgroup, uid_t uid,
		 const char *name, struct job **ret, struct error *error);

int watch_open(struct agent *agent, struct error *error);

/* At each tick: a job whose cgroup has been removed is over. */
void watch_tick(struct agent *agent);
