/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* How far each task of a submission has come. Neighbours that are alike share one run. */

#include "agent/jobs/job.h"

#define NO_EXIT_CODE (-1)

/* STATE_RUNNING: it may have run, and so must not be started again. */
struct mark {
	uint8_t state; /* enum job_state */
	int16_t exit_code;
};

struct mark_run {
	uint32_t first, count; /* positions */
	struct mark mark;
};

struct marks {
	struct mark_run *runs; /* in order, and with no gaps */
	size_t run_count;
	uint64_t waiting, running, completed, failed;
};

#define for_each_run(each, marks)                         \
	for (const struct mark_run *each = (marks)->runs; \
	     each < (marks)->runs + (marks)->run_count; each++)

static inline struct mark mark_of(enum job_state state, uint64_t exit_code)
{
	return (struct mark){ state,
			      (int16_t)(exit_code > UINT8_MAX ? NO_EXIT_CODE : (int)exit_code) };
}

static inline bool mark_is_final(struct mark mark)
{
	return mark.state >= STATE_COMPLETED;
}

/* For that many more tasks, after those that it has. */
void marks_append(struct marks *marks, uint32_t count, struct mark mark);
void marks_clear(struct marks *marks);

struct mark marks_get(const struct marks *marks, uint64_t position);
void marks_set(struct marks *marks, uint64_t position, struct mark mark);
void marks_end_waiting(struct marks *marks, enum job_state state);

/* The first task from that position on that waits, or NO_VALUE. */
uint64_t marks_next_waiting(const struct marks *marks, uint64_t position);

/* "12*completed=0 1*failed=3 80*waiting". The caller frees it. */
char *marks_format(const struct marks *marks);

/* -EBADMSG unless it is of just that many tasks. Clear *ret in any case. */
int marks_parse(const char *text, uint64_t tasks, struct marks *ret);
