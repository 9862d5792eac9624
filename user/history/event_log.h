/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* The latest events: in memory, and in a file for the next agent. */

#include "base/json.h"
#include "base/util.h"

struct kept_event {
	uint64_t job_id, uid; /* NO_VALUE for the node */
	double time;
	char *line;
};

/* With a NULL path, events last only as long as the agent. */
struct event_log *event_log_open(const char *path);
void event_log_close(struct event_log *events);

/* It is kept even if the file cannot be written, which is the error. */
int event_log_add(struct event_log *events, const json_t *event, const struct kept_event **ret);

/* Events are numbered as they come. These are of the oldest that is kept, and of the next. */
uint64_t event_log_start(const struct event_log *events);
uint64_t event_log_end(const struct event_log *events);

/* From the oldest that is kept; NULL after the last. */
const struct kept_event *event_log_at(const struct event_log *events, size_t index);
json_t *event_log_of_job(const struct event_log *events, uint64_t job_id);

/* How many of each type this agent has recorded. */
json_t *event_log_counts(const struct event_log *events);
