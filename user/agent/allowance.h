/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* What a caller asks for, and whether they may. Shared by `run` and `update`. */

#include "agent/server.h"

struct wishes {
	struct request request; /* its cpu_freq is not owned */
	const char *name;
	int64_t priority;
};

/* Whether the caller is among the queue's Users. */
int check_queue_member(struct call *call, const struct queue_settings *queue);

/*
 * Overwrites the parts that the call gives, fills in a job's defaults, and checks the result
 * against the queue and against what this node can enforce. Root is held only to the latter.
 */
int wishes_take(struct call *call, const struct queue_settings *queue, bool is_job,
		struct wishes *wishes);
