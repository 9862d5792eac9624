// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "policy/power/pooling.h"

void pooling_merge_siblings(struct power_policy *policies, size_t leader, size_t sibling)
{
	struct power_policy *core = &policies[leader], *thread = &policies[sibling];

	/* An idle thread reads as its stored request, which is not what the core ran at. */
	if (thread->busy_cpus > core->busy_cpus) {
		core->khz = thread->khz;
		core->last_khz = thread->last_khz;
	}
	core->cpus += thread->cpus;
	core->busy_cpus += thread->busy_cpus;
	core->top_khz = MAX(core->top_khz, thread->top_khz);
	core->one_core = true;
	*thread = (struct power_policy){ .pool = leader,
					 .leader = core,
					 .khz = NO_VALUE,
					 .top_khz = NO_VALUE,
					 .ceiling_khz = thread->ceiling_khz };
}

size_t pool_of(struct power_policy *policies, size_t index)
{
	while (policies[index].pool != index)
		index = policies[index].pool = policies[policies[index].pool].pool;
	return index;
}

size_t pooling_place(struct pooling *pooling, const struct cpumask *cpus, bool join)
{
	unsigned first = MIN(cpumask_next(cpus, 0), pooling->cpu_count - 1);
	size_t pool = pool_of(pooling->policies, pooling->policy_of[first]);

	if (!join || (cpus == &pooling->shared && pooling->shared_joined))
		return pool;
	pooling->shared_joined |= cpus == &pooling->shared;
	for_each_cpu(cpu, cpus)
		if (cpu < pooling->cpu_count)
			pooling->policies[pool_of(pooling->policies, pooling->policy_of[cpu])]
				.pool = pool;
	return pool;
}
