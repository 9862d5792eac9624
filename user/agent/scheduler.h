/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* Decides when a waiting job starts. */

#include "agent/agent.h"

void scheduler_open(struct agent *agent);
void scheduler_close(struct scheduler *scheduler);

/* Something has changed that may let a job start: a round follows when the loop next turns. */
void scheduler_wake(struct agent *agent);

/* A round, now. A step that still waits afterwards has its reason set. */
void scheduler_run(struct agent *agent);

/* Whether a job may have this request instead of its own, or if it is new, at all. */
int scheduler_check_request(struct job *job, const struct request *request, struct error *error);
