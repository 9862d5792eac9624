/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/*
 * Whether what slurmctld says of a job id is about the run that a node saw. A requeued job keeps
 * its id, and the controller keeps nothing of its earlier runs.
 */

#include "base/util.h"

/* NO_VALUE where unknown. */
struct slurm_run {
	uint64_t uid, restart_count;
	uint64_t start_seconds; /* real time */
};

enum slurm_match {
	SLURM_SAME_RUN,
	SLURM_LATER_RUN, /* so the node's was requeued */
	SLURM_OTHER_JOB, /* the id has been given out again */
};

/* `state` is in squeue's words. */
enum slurm_match slurm_run_match(const struct slurm_run *seen, const struct slurm_run *told,
				 const char *state);
