/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* What a cgroup's path means to Slurm, in each of its layouts. No I/O. See docs/reference/slurm.md.
 */

#include "base/job_name.h"

enum slurm_place {
	SLURM_ELSEWHERE,
	SLURM_ABOVE, /* jobs or steps may appear under it */
	SLURM_JOB,
	SLURM_STEP, /* the cgroup of a step's tasks */
};

struct slurm_path {
	enum slurm_place place;
	bool is_v1;
	uint64_t job_id, uid; /* NO_VALUE if the path does not say */
	size_t job_length; /* of the part of the path that names the job; 0 above a job */
	char step[SLURM_STEP_SIZE]; /* as Slurm calls it; empty above a step */
};

/* The path is from the cgroup mount point: "" or "/system.slice/slurmstepd.scope/job_7". */
struct slurm_path slurm_path_parse(const char *path);

/*
 * Whether it is anywhere in what Slurm owns, such as a task's cgroup or one in a layout that we do
 * not know. On v1, give the path in the freezer hierarchy.
 */
bool slurm_path_is_inside(const char *path);

/* The job id in a title such as "slurmstepd: [7.batch]", or NO_VALUE. */
uint64_t slurm_title_job_id(const char *title);
