// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "agent/source.h"

#include "agent/agent.h"

static const char *never_objects(const struct job *job, enum control control)
{
	return NULL;
}

static const char *watch_objection(const struct job *job, enum control control)
{
	return "was not started by ballast run, so it cannot be changed here";
}

static const char *slurm_objection(const struct job *job, enum control control)
{
	if (control == CONTROL_REQUEST || control == CONTROL_END)
		return "is Slurm's; use scontrol or scancel";
	if (!(job->agent->settings->slurm.enforce & control))
		return "is Slurm's, and Enforce= under [slurm] does not allow that";
	return NULL;
}

static const struct source sources[] = {
	[SOURCE_RUN] = { .is_launched = true, .objection = never_objects },
	[SOURCE_WATCH] = { .objection = watch_objection },
	[SOURCE_SLURM] = { .manager = "Slurm",
			   .holds_manager = true,
			   .objection = slurm_objection },
};

const char *const job_source_names[] = {
	[SOURCE_RUN] = "run",
	[SOURCE_WATCH] = "watch",
	[SOURCE_SLURM] = "slurm",
	NULL,
};

const struct source *source_of(const struct job *job)
{
	return &sources[job->source];
}

const char *job_objection(const struct job *job, enum control control)
{
	return source_of(job)->objection(job, control);
}
