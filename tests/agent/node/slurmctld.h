/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* slurmctld, as ballast-slurm reports it. */

#include "base/json.h"

extern struct sim_slurmctld {
	bool is_down, hangs;
	bool hides_jobs; /* from all but root, as with PrivateData=jobs */
	size_t questions; /* that have reached it, or tried to */
	size_t most_rows; /* that it has had to pack for one of them */
} slurmctld;

/*
 * Sets fields of a job's row, given as JSON without the braces and with ' for ". A new job is
 * alice's, on one node, RUNNING and has just started.
 */
void tell_slurmctld(unsigned job, const char *format, ...) PRINTF_LIKE(2);
void slurmctld_forgets(unsigned job);

/* For helpers.c. NULL: no answer. */
json_t *sim_slurmctld_answer(const json_t *request, bool as_root);
void sim_slurmctld_clear(void);
