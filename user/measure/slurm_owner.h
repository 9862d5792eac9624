/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* A Slurm job's number and owner, from the processes of a step. Each is NO_VALUE if unknown. */

#include "measure/probes.h"

uint64_t slurm_read_job_id(const char *step_cgroup);

/* `step` is its name. The second is for a step that is over. */
uint64_t slurm_read_live_owner(const char *step_cgroup, const char *step);
uint64_t slurm_read_past_owner(struct probes *probes, struct group_id id, const char *step);
