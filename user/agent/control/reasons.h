/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* Why a job waits, and for whom, in words. See docs/reference/preemption.md. */

#include "agent/control/scheduler.h"
#include "policy/preempt/holders.h"

/* A long queue's reasons differ in little but the place, so the latest parts are used again. */
struct reasons {
	const struct power *power;
	const struct node_snapshot *node;
	const struct round *round;

	struct holders holders[LIVE_RESOURCES];
	size_t latest; /* the index that these two were made for */
	char *cause, *holdings;
	char *text; /* has room for those and the place */
};

void reasons_free(struct reasons *reasons);

/* For the round's job with that index. It is valid until the next call. */
const char *explain_wait(struct reasons *reasons, size_t index);

static inline bool may_see(const struct node_snapshot *node, const struct job *reader,
			   const struct job *other)
{
	return !node->settings->private_data || reader->uid == 0 || reader->uid == other->uid;
}

/* "job 7 (make) of bob". Under PrivateData, a job's number is all that others learn of it. */
char *name_other(const struct node_snapshot *node, const struct job *reader, struct sched_id id);
