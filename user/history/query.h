/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* Answers a client's `history`, `show` or `report`. See docs/protocol.md. */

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
};

/* Returns what it refused with, if anything: -EBADMSG means that the database is damaged. */
int query_answer(const struct query *query);

void query_refuse(int fd, int r, const char *text);
