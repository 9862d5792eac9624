/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* Under FollowProcesses=yes, does to what a job has outside its cgroup what is done to the job. */

#include "agent/enforce/enforce.h"

static inline bool following_is_enforced(const struct agent *agent)
{
	return agent->settings->follow_processes && !agent->options.observe;
}

/* followed_limits.c. Before the job's own limits are written, since it shares out the quota. */
void followed_apply_limits(struct agent *agent, struct job *job);

/* followed.c freezes those whose step or job is held, and thaws the others that it has frozen. */
void followed_apply_holds(struct agent *agent, struct job *job);
bool followed_are_frozen(const struct agent *agent, const struct group *group);

/* Returns how many processes that reached. A runtime's own helpers are left out. */
unsigned followed_signal(struct agent *agent, const struct group *group, int number);

/* Moves the job's loose processes back, each into its step. */
void followed_bring_back(struct agent *agent, struct job *job);
