/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* Running steps that depend on one that cannot run. See docs/reference/preemption.md. */

#include "agent/sample/snapshot.h"

enum tie_kind {
	TIE_PIPE, /* they are stages of one pipeline */
	TIE_LOCK, /* the running one is blocked on a file lock that the other holds */
};

struct tie {
	enum tie_kind kind;
	struct sched_id running, stuck;
	bool told;
};

struct ties {
	struct tie *list; /* as the latest search found them */
	size_t count;
	uint64_t searched_ns;
	struct work *search;
	void (*found)(struct agent *agent); /* after a search that found any */
};

/* It has a process, and is frozen or waits to start. */
static inline bool step_is_stuck(const struct step *step)
{
	if (step_awaits_admission(step))
		return step->leader.pid != 0;
	return group_is_live(&step->group) &&
		(step->group.state == STATE_SUSPENDED ||
		 step->group.job->group.state == STATE_SUSPENDED);
}

/* Once a tick. It starts a search, on a worker, if one is due. */
void sample_ties(struct agent *agent, struct ties *ties);
void ties_free(struct ties *ties);
