// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "agent/source.h"

#include <math.h>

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

static const char *user_objection(const struct job *job, enum control control)
{
	return "is a user's sessions, whose limits are set under [users] in ballast.conf";
}

static const struct source sources[] = {
	[SOURCE_RUN] = { .is_launched = true, .objection = never_objects },
	[SOURCE_WATCH] = { .objection = watch_objection },
	[SOURCE_SLURM] = { .manager = "Slurm",
			   .holds_manager = true,
			   .objection = slurm_objection },
	[SOURCE_USER] = { .holds_jobs = true, .objection = user_objection },
};

const char *const job_source_names[] = {
	[SOURCE_RUN] = "run",
	[SOURCE_WATCH] = "watch",
	[SOURCE_SLURM] = "slurm",
	[SOURCE_USER] = "user",
	NULL,
};

const struct source *source_of(const struct job *job)
{
	return &sources[job->source];
}

const char *job_objection(const struct job *job, enum control control)
{
	if (job->agent->options.observe && !source_of(job)->is_launched)
		return "is only observed";
	return source_of(job)->objection(job, control);
}

static bool is_inside(const struct job *inner, const struct job *outer)
{
	return inner != outer && inner->group.cgroup && outer->group.cgroup &&
	       cgroup_is_within(inner->group.cgroup, outer->group.cgroup);
}

static uint64_t anon_bytes_of(const struct job *job)
{
	return job->group.usage.anon_bytes == NO_VALUE ? 0 : job->group.usage.anon_bytes;
}

uint64_t job_own_anon_bytes(const struct job *job)
{
	uint64_t bytes = anon_bytes_of(job);

	if (source_of(job)->holds_jobs)
		for_each_job(other, job->agent)
			if (is_inside(other, job))
				bytes = subtract_or_zero(bytes, anon_bytes_of(other));
	return bytes;
}

double job_own_cpu_load(const struct job *job)
{
	double load = fmax(job->group.cpu_load, 0);

	if (source_of(job)->holds_jobs)
		for_each_job(other, job->agent)
			if (is_inside(other, job))
				load -= fmax(other->group.cpu_load, 0);
	return fmax(load, 0);
}
