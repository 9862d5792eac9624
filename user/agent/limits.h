/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* Keeps each group's memory ceilings and CPU quota at the values that they should have. */

#include "agent/agent.h"

/* Finds what the kernel can enforce, warns of what it cannot, and bounds all jobs together. */
int limits_open(struct agent *agent, struct error *error);

/* After the settings have changed. */
void limits_reload(struct agent *agent);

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

/* The same for a job and each of its steps, recomputing their ceilings first. */
void limits_refresh(struct job *job);

/* Takes over a group from an earlier agent. */
void limits_adopt(struct group *group);

/*
 * Reads the ceilings of a group that has a manager. What the manager has written is taken as a new
 * allocation, and stands in place of the rule's value. Returns whether anything has changed.
 */
bool limits_follow_manager(struct group *group);
