/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* What the agent did and why: logged, kept, and sent to whoever follows. */

#include "agent/server.h"

struct event {
	const char *type;
	struct group *group; /* NULL: the node */
	bool tell; /* also on the job's terminal */
	const char *what; /* if a value changed, with these two, which the call takes over */
	json_t *from, *to;
};

void event_record(struct agent *agent, struct event event, const char *format, ...) PRINTF_LIKE(3);

/* For `from` and `to`. NO_VALUE is null. */
json_t *event_value(uint64_t value);

/* A line on the terminal of a step, or of a job's command, with no event. */
void group_tell(struct group *group, const char *format, ...) PRINTF_LIKE(2);

/* With a NULL path, events last only as long as the agent. */
struct events *events_open(const char *path);
void events_close(struct events *events);

/* The events that are still kept of one job. */
json_t *events_of_job(const struct events *events, uint64_t job_id);

/* How many of each type this agent has recorded. */
json_t *events_counts(const struct events *events);

int handle_events(struct call *call);
