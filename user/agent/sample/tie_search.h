/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/*
 * A worker's search for ties. It reads only /proc and cgroups, and never looks at a file behind a
 * user's descriptor, whose server may not answer.
 */

#include "agent/sample/ties.h"

struct searched_step {
	struct sched_id id;
	bool stuck; /* it waits or is frozen */
	char *cgroup; /* NULL while it waits */
	pid_t leader, client; /* 0: none */
};

struct tie_search {
	struct searched_step *steps;
	size_t step_count;
	struct tie *ties;
	size_t tie_count;
};

#define TIES_LIMIT 1024

static inline void add_tie(struct tie_search *search, enum tie_kind kind,
			   const struct searched_step *running, const struct searched_step *stuck)
{
	if (search->tie_count < TIES_LIMIT)
		ARRAY_APPEND(search->ties, search->tie_count,
			     (struct tie){ kind, running->id, stuck->id, false });
}

void search_pipes(struct tie_search *search);
void search_locks(struct tie_search *search);
