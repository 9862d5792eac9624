/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/*
 * What the scheduler needs of the power cap. Watts are a resource like any other: a job fits when
 * the watts that it would add are within power_capacity_watts() less every job's power_job_watts().
 */

#include "agent/agent.h"

struct power_fit {
	bool fits;
	uint64_t khz; /* that a --cpu-freq is narrowed to; NO_VALUE: the live cap alone decides */
	double watts; /* that the job would add: at khz, or at its slowest if it does not fit */
	double lacking_watts; /* 0 if it fits */
	struct error reason; /* if it does not: "waits for …" */
};

/* For a job that is waiting or suspended. With no cap, it fits at once and adds 0 W. */
struct power_fit power_check_job(struct job *job);

/* What all jobs together may draw. INFINITY with no cap. */
double power_capacity_watts(struct agent *agent);

/* What stopping the job would free: its draw, or what it was admitted for until that shows. */
double power_job_watts(const struct job *job);

/* Just before a job runs, whether it fits or not: its watts count until the meter shows them. */
struct power_fit power_book_job(struct job *job);

/* When a job starts or resumes, and has its CPUs: books its watts and narrows its frequency. */
void power_admit_job(struct job *job);
