/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* What `top` knows: main.c asks the agent and reads the keys, and draw.c draws. */

#include "base/client.h"
#include "cli/top/replay.h"

struct top_order {
	const char *name;
	const char *job_key, *task_key; /* largest first; NULL: by id and pid */
	bool needs_gpus;
};

struct top {
	struct client client;
	struct replay *replay; /* NULL while it is live */
	json_t *status, *jobs, *tasks; /* the last answers, sorted */
	struct error trouble; /* why they are out of date; empty if they are not */

	const struct top_order *order;
	bool finished_too;
	bool node_tasks; /* rather than the selected job's */
	bool cpus_only, events_only;

	size_t selected; /* in jobs */
	size_t first_job, first_cpu_line,
		first_event; /* scrolling, which drawing keeps within bounds */
};

/* The job whose tasks are shown, or NULL for the whole node's. */
static inline const json_t *top_focus(const struct top *top)
{
	return top->node_tasks ? NULL : json_array_get(top->jobs, top->selected);
}

void top_start_colours(void);
void top_draw(struct top *top);

/* Reads a line of up to that size at the foot of the screen. */
void top_prompt(const char *question, char *ret, size_t size);
