// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Which CPUs each job may run on. */

#include "agent/control/own_cpus.h"

struct cpumask cpusets_shared(const struct node_snapshot *node)
{
	struct cpumask shared = node->possible, last_resort = {};
	int64_t lowest_priority = INT64_MAX;

	for_each_busy_job(job, node) {
		struct cpumask own;

		if (!job->own_cpus || !is_on_its_cpus(job))
			continue;
		own = own_cpus(job);
		cpumask_remove(&shared, &own);
		if (job->priority <= lowest_priority && cpumask_intersects(&own, &node->online)) {
			lowest_priority = job->priority;
			last_resort = own;
		}
	}
	/* For frozen jobs, and for those whose last CPU has gone offline. */
	if (!cpumask_intersects(&shared, &node->online))
		cpumask_add(&shared, &last_resort);
	return shared;
}

void cpusets_decide(const struct node_snapshot *node, struct job *only, struct actions *actions)
{
	struct cpumask shared = cpusets_shared(node);
	bool all_shared = cpumask_equal(&shared, &node->possible);
	AUTO_FREE char *shared_list = NULL;

	for_each_busy_job(job, node) {
		const char *wanted;

		if ((only && job != only) || !job->source->is_launched || !job->group.cgroup)
			continue;
		/* A job's cpuset is left alone until some job has CPUs of its own. */
		if (!job->written_cpuset && all_shared && !job->own_cpus)
			continue;
		shared_list = shared_list ?: cpumask_format(&shared);
		wanted = job->own_cpus && own_cpus_online(node, job) > 0 ? job->own_cpus :
									   shared_list;
		if (!job->written_cpuset || !streq(job->written_cpuset, wanted))
			act_with_text(actions, (struct action){ DO_CPUSET, .group = &job->group },
				      "%s", wanted);
	}
}
