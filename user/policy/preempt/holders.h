/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* Who holds the most of a resource, after a round. */

#include "policy/preempt/live.h"

#define HOLDERS_NAMED 3

struct holder {
	uint64_t job;
	int64_t amount; /* with its steps; 0: there is no such holder */
};

struct holders {
	/* Largest first. One more than is named, since the waiter's own job may be among them. */
	struct holder largest[HOLDERS_NAMED + 1];
	size_t count; /* of all who hold any */
	int64_t total;
};

struct holders find_holders(const struct live_node *node, int resource);

/* What the job of the node's entry with that index holds, with its steps. */
int64_t held_by_job(const struct live_node *node, size_t index, int resource);
