/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* Keeps each group's memory ceilings and CPU quota at the values that they should have. */

#include "agent/agent.h"

/* The ceilings that a job asking for this much would get. */
struct ceilings limits_for_request(const struct agent *agent, uint64_t mem_bytes);

/* Works out group->limits.ceilings from its request. Nothing is written. */
void limits_compute(struct group *group);

/* The rule's ceilings, with what is lent or lifted for now. */
struct ceilings limits_wanted(const struct group *group);

/* Which numbers decided them, or NULL. The caller frees it. */
char *limits_explain(const struct group *group);

/* For a new cgroup, where a write cannot block: all are in place on return. */
int limits_install(struct group *group, struct error *error);

/* Starts whatever writes are needed. The caller records the event. */
void limits_apply(struct agent *agent, struct group *group);

/* The same, leaving out the steps that share a manager's job's quota. */
void limits_apply_alone(struct agent *agent, struct group *group);

/* limits_apply() for a job and each of its steps, recomputing their ceilings first. */
void limits_refresh(struct job *job);

/* Takes over a group from an earlier agent. */
void limits_adopt(struct group *group);
