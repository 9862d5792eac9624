// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "agent/jobs/limits.h"

#include "apply/limit_table.h"

bool step_repeats_ceilings(const struct group *group)
{
	const struct job *job = group->job;

	if (!job || group->step == WHOLE_JOB || !job->source->is_launched)
		return false;
	return group->step == 0 || (!group->request.mem_bytes && job->group.request.mem_bytes);
}

/* A quota on the job would slow its manager, so its steps share it. */
static uint64_t managed_quota(const struct group *group)
{
	double cpus = group->job->group.limits.power_quota_cpus;
	AUTO_FREE double *loads = NULL;
	size_t count = 0;

	if (group->step == WHOLE_JOB || cpus == 0 || !job_permits(group->job, CONTROL_POWER))
		return NO_VALUE;
	for_each_step(step, group->job)
		if (group_is_active(&step->group))
			ARRAY_APPEND(loads, count, step->group.cpu_load);
	return quota_for(quota_share(cpus, loads, count));
}

static uint64_t asked_quota(const struct group *group)
{
	return quota_for(group->limits.has_own_cpus ? 0 : group->request.cpus);
}

struct limit_values group_limits(const struct group *group)
{
	const struct limits *limits = &group->limits, *whole;
	struct limit_values values;

	if (!group->job)
		return limits->given;
	whole = &group->job->group.limits;
	/* More swap for a job is of no use unless each of its steps may have it too. */
	values = effective_ceilings(limits->ceilings, limits->given,
				    limits->high_lifted ||
					    (whole->high_lifted && step_repeats_ceilings(group)),
				    whole->extra_swap_bytes);
	for (enum limit limit = LIMIT_MEMORY; limit <= LIMIT_HIGH; limit++)
		if (values.of[limit] != NO_VALUE)
			values.of[limit] += group->job->gpus.checkpoint.bytes;
	values.of[LIMIT_HUGETLB] = limits->hugetlb_bytes ?: NO_VALUE;
	values.of[LIMIT_TASKS] = group->request.tasks_max ?: NO_VALUE;
	if (group->job->source->holds_manager)
		values.of[LIMIT_QUOTA] = managed_quota(group);
	else
		values.of[LIMIT_QUOTA] = MIN(
			MIN(asked_quota(group), asked_quota(&group->job->group)),
			MIN(quota_for(limits->power_quota_cpus), limits->own_quota_us ?: NO_VALUE));
	return values;
}

/* CPUs of its own are no bound elsewhere, so there they become a quota. */
uint64_t followed_quota(const struct group *group)
{
	const struct job *job = group->job;
	double power_cpus =
		job_permits(job, CONTROL_POWER) ? job->group.limits.power_quota_cpus : 0;

	return MIN(MIN(quota_for(group->request.cpus), quota_for(job->group.request.cpus)),
		   quota_for(power_cpus));
}

/* "Slurm has set memory.max, memory.high", or NULL. */
static char *explain_manager(const struct group *group)
{
	char *text = NULL;

	for (enum limit limit = 0; limit < CEILING_COUNT; limit++) {
		AUTO_FREE char *before = NULL;

		if (group->limits.given.of[limit] == NO_VALUE)
			continue;
		before = text;
		text = before ?
			xasprintf("%s, %s", before, limit_file(limit)) :
			xasprintf("%s has set %s", group->job->source->manager, limit_file(limit));
	}
	return text;
}

char *group_explain_limits(const struct group *group)
{
	const struct limits *limits = &group->limits;
	AUTO_FREE char *pending = NULL, *manager = explain_manager(group);

	if (!limits->basis)
		return TAKE_PTR(manager);
	/* A login's ceilings are those in force, and its basis names the one that is pending. */
	if (limits->pending && !(group->job && group->job->source->holds_jobs))
		pending = xasprintf(
			"using %s, above the new %s limit, which is pending until usage drops; ",
			format_size(group->usage.memory_bytes).text,
			format_size(group_limits(group).of[LIMIT_MEMORY]).text);
	return xasprintf("%s%s%s%s%s%s", manager ?: "", manager ? "; by the rule, " : "",
			 pending ?: "",
			 limits->high_lifted ? "memory.high was lifted after a stall; " : "",
			 group->job && group->job->gpus.checkpoint.bytes ?
				 "raised by its GPU memory, which is in host memory; " :
				 "",
			 limits->basis);
}
