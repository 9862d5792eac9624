/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* How far each task of a submission has come. Neighbours that are alike share one run. */

#include "agent/jobs/job.h"

#define NO_NUMBER (-1)

/* STATE_RUNNING: it may have run, and so must not be started again. */
struct mark {
	uint8_t state; /* enum job_state */
	int16_t number; /* its exit code; until it is over, how often it has been requeued */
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

static inline struct mark mark_of(enum job_state state, uint64_t number)
{
	return (struct mark){ state, (int16_t)(number > UINT8_MAX ? NO_NUMBER : (int)number) };
}

/* For a job that is waiting or running. */
static inline struct mark mark_of_job(enum job_state state, const struct job *job)
{
	return mark_of(state, MIN(job->batch.requeues, UINT8_MAX) ?: NO_VALUE);
}

static inline bool mark_is_final(struct mark mark)
{
	return mark.state >= STATE_COMPLETED;
}

static inline uint64_t mark_exit_code(struct mark mark)
{
	return mark_is_final(mark) && mark.number != NO_NUMBER ? (uint64_t)mark.number : NO_VALUE;
}

static inline uint64_t mark_requeues(struct mark mark)
{
	return mark_is_final(mark) ? 0 : MAX(mark.number, 0);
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
