/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* Feeds ballast-history with samples and finished jobs, and hands it the clients that ask for them.
 */

#include "agent/server.h"

void history_open(struct agent *agent);
void history_reload(struct agent *agent);
void history_close(struct history *history);

void history_tick(struct agent *agent);
void history_job_finished(struct job *job);
void history_job_forgotten(struct job *job);

/* How many of the latest finished jobs are not known to be in the database. */
size_t history_backlog(const struct history *history);

json_t *history_status(const struct history *history);

int handle_history(struct call *call);
int handle_report(struct call *call);

/* For a job that the agent does not have: r is that refusal, which stands if there is no history.
 */
int history_show(struct call *call, int r);
