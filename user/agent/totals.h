/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* Counters since the agent started, for the metrics: by source, by user, and of the agent itself.
 */

#include "agent/server.h"

/* After the jobs are adopted: what they used before is the last agent's count. */
void totals_open(struct agent *agent);
void totals_close(struct totals *totals);

void totals_job_finished(struct job *job);
void totals_tick_done(struct agent *agent, uint64_t began_ns);

int handle_totals(struct call *call);
