/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* Waits for one job's end, for any length of time and across restarts of the agent. */

#include "cli/jobs/record.h"

struct waiter {
	struct client client;
	json_t *job; /* the latest record, which the waiter owns */
	bool agent_went;
};

void waiter_clear(struct waiter *waiter);
#define AUTO_WAITER CLEANUP(waiter_clear)
#define WAITER_FOR(record)                                               \
	{                                                                \
		.client = CLIENT_UNCONNECTED, .job = json_incref(record) \
	}

/* Returns 1 once the job is over, and otherwise 0 within that time. -1 is no limit. */
int waiter_wait(struct waiter *waiter, int timeout_ms, struct error *error);

/* Brings the record of a submitted job up to date, if the agent is there. */
void waiter_refresh(struct waiter *waiter);

/* `show`, with a few seconds' patience for an agent that is restarting. */
int find_job_patiently(const char *reference, json_t **ret, struct error *error);
