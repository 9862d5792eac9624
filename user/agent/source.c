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
	const struct slurm_facts *slurm = &job->slurm;

	if (control == CONTROL_REQUEST || control == CONTROL_END)
		return "is Slurm's; use scontrol or scancel";
	if (!(job->agent->settings->slurm.enforce & control))
		return "is Slurm's, and Enforce= under [slurm] does not allow that";
	if (control == CONTROL_FREQUENCY)
		return slurm->sets_frequency ? "has its frequency set by slurmstepd" : NULL;
	if (control == CONTROL_MEMORY)
		return cgroup_is_within(job->group.cgroup ?: "", cgroup_top()) ?
			NULL :
			"has no memory cgroup";
	if (slurm->is_v1)
		return "is Slurm's on cgroup v1, where slurmstepd shares its cgroups";
	if (slurm->spared_until_ns && monotonic_ns() < slurm->spared_until_ns)
		return "has been told to end, and is left to do so";
	if (control == CONTROL_SUSPEND && slurm->nodes > 1)
		return "spans several nodes, and one part cannot stop alone; use scontrol suspend";
	if (control == CONTROL_SUSPEND && slurm->nodes == 0)
		return "may span several nodes; spank_ballast.so tells, for the jobs that start "
		       "with it";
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
			   .sets_frequency = true,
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
	/* An observer works out frequencies, but would show ceilings and holds that are not there.
	 */
	if (job->agent->options.observe && source_of(job)->manager && control != CONTROL_FREQUENCY)
		return "is only observed";
	return source_of(job)->objection(job, control);
}

static bool is_inside(const struct job *inner, const struct job *outer)
{
	return inner != outer && inner->group.cgroup && outer->group.cgroup &&
		cgroup_is_within(inner->group.cgroup, outer->group.cgroup);
}

uint64_t job_own_anon_bytes(const struct job *job)
{
	uint64_t bytes = known_bytes(job->group.usage.anon_bytes);

	if (source_of(job)->holds_jobs)
		for_each_job(other, job->agent)
			if (is_inside(other, job))
				bytes = subtract_or_zero(
					bytes, known_bytes(other->group.usage.anon_bytes));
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
