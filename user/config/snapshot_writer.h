/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* Writes what the planner is given of a live node in the form that snapshot_file.h reads. */

#include "base/json.h"
#include "policy/preempt/planner.h"

/* What a snapshot of one queue in one partition leaves out. */
struct snapshot_labels {
	const char *queue;
	const char *const *users; /* by number, and all different */
	uint64_t now_ns, wait_ns;
	/* When the container was warned, or NO_VALUE. NULL: none was. */
	uint64_t (*mark_ns)(const struct app *app, const struct container *container,
			    const void *context);
	const void *context;
};

/* Adds the queue to a document that starts as an empty object. Each has a round to itself. */
void snapshot_put_queue(json_t *document, const struct snapshot *snapshot,
			const struct snapshot_labels *labels);
