/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* Jobs with a --cpu-freq: what they may ask for, their own CPUs, and everyone else's cpusets. */

#include "agent/agent.h"

/* Refuses a new job's request if it is malformed, forbidden or could never be met. */
int frequency_check_job(struct job *job, struct error *error);

/* Whether a waiting job could have its CPUs now. If not, it says what the job "waits for …". */
bool frequency_has_room(struct job *job, struct error *ret_reason);

/* Gives a job that is admitted its CPUs. */
void frequency_reserve(struct job *job);

/* For a job whose cgroup is new and empty: its CPUs and its frequency are in place on return. */
int frequency_place_job(struct job *job, struct error *error);

/* After a job with a --cpu-freq has ended, been suspended or resumed. Each tick does it too. */
void frequency_jobs_changed(struct agent *agent);
