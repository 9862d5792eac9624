// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "agent/sample/snapshot.h"

#include "agent/jobs/limits.h"

const struct cpufreq_policy *fastest_policy(const struct node_snapshot *node)
{
	const struct cpufreq_policy *fastest = NULL;

	for (size_t i = 0; i < node->policy_count; i++) {
		const struct cpufreq_policy *policy = &node->policies[i].kernel;

		if (policy->count > 0 &&
		    (!fastest ||
		     policy->table_khz[policy->count - 1] > fastest->table_khz[fastest->count - 1]))
			fastest = policy;
	}
	return fastest;
}

struct ceilings ceilings_for_request(const struct node_snapshot *node, uint64_t mem_bytes)
{
	const struct settings *settings = node->settings;
	struct ceilings ceilings = NO_CEILINGS;

	if (node->has_memory_controller)
		ceilings = ceilings_compute(&settings->memory, settings->real_mib, mem_bytes / MIB);
	if (!node->has_swap_accounting)
		ceilings.swap_max = NO_VALUE;
	return ceilings;
}

/* A manager's processes are in no v1 hierarchy that has the controller. */
static bool limits_huge_pages(const struct node_snapshot *node, const struct group *group)
{
	return node->settings->constrain_huge_pages &&
		cgroup_has_controller(CGROUP_ROOT, "hugetlb") && group->step == WHOLE_JOB &&
		job_permits(group->job, CONTROL_MEMORY) &&
		(node->cgroup_mode == CGROUP_V2 || group->job->source->is_launched);
}

static void compute_ceilings(const struct node_snapshot *node, struct group *group)
{
	struct limits *limits = &group->limits;
	bool own_request = group->step != WHOLE_JOB && !step_repeats_ceilings(group);
	uint64_t mem_bytes = (own_request ? group : &group->job->group)->request.mem_bytes;

	free(TAKE_PTR(limits->basis));
	limits->hugetlb_bytes = limits_huge_pages(node, group) ? mem_bytes : 0;
	/* A manager's job with no request is one whose allocation is not known. */
	if (!job_permits(group->job, CONTROL_MEMORY) ||
	    (!mem_bytes && (own_request || group->job->source->manager))) {
		limits->ceilings = NO_CEILINGS;
		return;
	}
	limits->ceilings = ceilings_for_request(node, mem_bytes);
	limits->basis = node->has_memory_controller ?
		ceilings_explain(&node->settings->memory, node->settings->real_mib,
				 mem_bytes / MIB) :
		xstrdup("none, because the memory controller is not available");
}

void job_compute_ceilings(const struct node_snapshot *node, struct job *job)
{
	for_each_group(group, job)
		if (!group_is_over(group))
			compute_ceilings(node, group);
	job_mark_unsaved(job);
}
