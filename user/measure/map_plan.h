/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* How large the maps are on this node, and whether their entries are allocated at the start. */

#include "base/util.h"

struct map_node {
	uint64_t memory_bytes;
	uint64_t task_limit; /* the kernel's: the lesser of threads-max and pid_max */
	bool can_allocate; /* an entry, from inside a hook */
};

struct map_plan {
	uint32_t tasks, groups;
	bool on_demand; /* an entry takes memory only while it is in use */
};

struct map_node map_node_read(void);

/* With a `max_tasks` of 0 the node decides. `max_groups` has room for several steps in each job. */
struct map_plan map_plan_for(struct map_node node, uint32_t max_tasks, uint32_t max_groups);
