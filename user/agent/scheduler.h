/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* Runs the rounds that decide who starts, who waits and who makes room. See docs/preemption.md. */

#include "agent/server.h"

/* After the store has read the jobs. */
void scheduler_open(struct agent *agent);
void scheduler_close(struct scheduler *scheduler);

/* Something has changed that may let a job start: a round follows when the loop next turns. */
void scheduler_wake(struct agent *agent);

/* After each sample. */
void scheduler_tick(struct agent *agent);

/* A round, now. A step that still waits afterwards has its reason set. */
void scheduler_run(struct agent *agent);

/* Whether a job or step may have this request instead of its own, or if it is new, at all. */
int scheduler_check_request(struct group *group, const struct request *request,
			    struct error *error);
