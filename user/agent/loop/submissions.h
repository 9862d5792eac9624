/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* Takes submitted jobs to the scheduler when nothing else holds them, and follows them to their
 * end. */

#include "agent/jobs/spool.h"
#include "agent/loop/loop.h"

/* offers.c. Lets the rounds see those of its waiting tasks that may start, and defers the rest. */
void submission_refresh(struct agent *agent, struct submission *submission);

/* The same for every array, after each round. Returns whether an array had asked for the round to
 * be run again. */
bool submissions_offer(struct agent *agent);

/* Makes the job of a task that has none, and defers it until the next submissions_offer(). */
struct job *submission_add_job(struct agent *agent, struct submission *submission,
			       uint64_t position);

/* submissions.c. Accepts a new one that has reached the disk, and starts tasks that waited for
 * that. */
void submission_saved(struct agent *agent, struct submission *submission,
		      const struct error *failure);

void submissions_tick(struct agent *agent);

/* Also at the start: ends what can no longer fit, and looks at every dependency. */
void submissions_reload(struct agent *agent);

/* Any job has started or finished. */
void submissions_follow_job(struct agent *agent, struct job *job);

/* After a change to its model or its marks. */
void submission_changed(struct agent *agent, struct submission *submission);

/* Ends all its jobs, or with `only_waiting` those that have not been admitted. */
void submission_end(struct agent *agent, struct submission *submission, enum job_state verdict,
		    bool only_waiting, const char *reason);

/* The newest live job or array that is older than it, with its name and user; 0: there is none. */
uint64_t submission_namesake(const struct agent *agent, const struct submission *submission);

/* submission_adoption.c, before jobs_adopt(): squares the jobs' files with the submissions'. */
void submissions_adopt(struct agent *agent);
