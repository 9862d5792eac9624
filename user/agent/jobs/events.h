/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* What the agent did and why: logged, kept, and sent to whoever follows. */

#include "agent/jobs/job.h"

struct event {
	const char *type;
	struct group *group; /* NULL: the node */
	bool tell; /* also on the job's terminal */
	const char *what; /* if a value changed, with these two, which the call takes over */
	json_t *from, *to;
};

void event_record(struct agent *agent, struct event event, const char *format, ...) PRINTF_LIKE(3);

/* One that is a user's own, whether or not they have a job. It takes over the text. */
void event_record_for(struct agent *agent, uint64_t uid, struct event event, char *text);

/* For `from` and `to`. NO_VALUE is null. */
static inline json_t *event_value(uint64_t value)
{
	return value > INT64_MAX ? json_null() : json_integer((json_int_t)value);
}

/* A line on the terminal of a step, or of a job's command, with no event. */
void group_tell(struct agent *agent, struct group *group, const char *format, ...) PRINTF_LIKE(3);

/* A line on each of the user's terminals. Returns on how many it could be written. */
unsigned user_tell(uid_t uid, const char *text);
