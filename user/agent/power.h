/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* The node's meter, the live cap and each job's energy. See docs/power.md. */

#include "agent/server.h"

/* The limits of an earlier agent stay in force. The first reload opens the meter. */
void power_open(struct agent *agent);
void power_close(struct agent *agent);
void power_reload(struct agent *agent);

/* After the tick's sample. */
void power_tick(struct agent *agent, uint64_t now);

/* Once a job's final CPU time is known: charges it for the time since the last reading. */
void power_settle_job(struct job *job);

/* What the energy of a live job would be if it were settled now; NAN with no meter. */
double power_job_joules(const struct job *job);

/* The part of the `power` reply that is cheap enough for every status. */
json_t *power_summary(struct agent *agent);

int handle_power(struct call *call);
int handle_power_cap(struct call *call);
int handle_power_calibrate(struct call *call);
