/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* What a user must not miss. If they have no terminal, it is kept for their next login. */

#include "agent/jobs/job.h"
#include "base/units.h"

/* Only whoever will deliver notices calls these two. Without that, none is kept. */
void notices_open(struct agent *agent);
void notices_close(struct agent *agent);

void user_notify(struct agent *agent, uid_t uid, const char *text);

/* The same for the owner of a job that has no ballast run to tell them. */
void job_tell_absent_owner(struct agent *agent, struct job *job, const char *text);

/* Writes what is kept for the user, if they have a terminal now. */
void notices_deliver(struct agent *agent, uid_t uid);

/* "2030-07-01 14:05 CEST", in the node's time zone. */
struct short_text format_moment(uint64_t real_ns);
