/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* A job's account of what has held it back. control/delays.c adds all but suspensions to it. */

#include "agent/jobs/job.h"
#include "base/json.h"

/* Adds the time for which it has been suspended. Call it before a hold or a state changes. */
void job_count_suspension(struct job *job, uint64_t now);

/* Up to now, with NO_VALUE for what is unknown. */
struct delays job_delays(const struct job *job);

/* The mean over the time at a lowered frequency, and what it would have been; or NO_VALUE. */
uint64_t job_capped_khz(const struct job *job);
uint64_t job_uncapped_khz(const struct job *job);

/* A record's `power_capped_seconds` and `held_back`, which are null for a step. */
void group_put_delays(json_t *record, const struct group *group);
