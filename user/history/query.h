/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* Answers a client's `history`, `usage`, `show` or `report`. See docs/reference/protocol.md. */

#include <math.h>

#include "base/json.h"

struct query {
	const char *path; /* of the database */
	const json_t *request;
	uint64_t only_uid; /* whose jobs the client may see; NO_VALUE: everyone's */
	uint64_t commands_uid; /* whose commands alone it may see; 0: everyone's */
	json_t *known; /* for a report: the job as the agent has it, or NULL */
	json_t *outline; /* the little that the agent knows of a job, if history lacks it; or NULL
			  */
	const char *warning; /* why the answer may lack the latest jobs, or NULL */
	int fd;
	const json_t *running; /* for usage: an entry for each job that is not over */
	const char *const *copies; /* the files that a client has named; `path` is the first */
	size_t copy_count;
};

/* The request's `since` or `until`. */
static inline int64_t query_bound_ms(const json_t *request, const char *key, double fallback)
{
	double seconds = json_get_real(request, key);

	return llround(CLAMP(isnan(seconds) ? fallback : seconds, 0, 1e12) * 1000);
}

/* Returns what it refused with, if anything: -EBADMSG means that the database is damaged. */
int query_answer(const struct query *query);

void query_refuse(int fd, int r, const char *text);
