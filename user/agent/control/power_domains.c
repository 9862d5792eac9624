// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* What draws watts on the node, and how each kind is slowed. */

#include "agent/control/power.h"

static size_t count_policies(const struct node_snapshot *node)
{
	return node->policy_count;
}

static const struct cpumask *describe_policy(const struct frequency *frequency,
					     const struct node_snapshot *node, size_t index,
					     struct power_policy *ret)
{
	const struct cpu_policy *policy = &node->policies[index];

	if (!policy_is_online(policy))
		return NULL;
	ret->table_khz = policy->kernel.table_khz;
	ret->step_count = policy->kernel.count;
	ret->top_khz = frequency_wanted_khz(frequency, node, index);
	/* A reading from before the last write says nothing of now. */
	if (policy->speed_ns >= policy->applied_ns)
		ret->khz = policy->speed.busy_khz;
	return &policy->kernel.cpus;
}

static void limit_policy(struct frequency *frequency, size_t index, uint64_t khz)
{
	frequency->policies[index].ceiling_khz = khz;
}

static const char *name_policy(const struct node_snapshot *node, size_t index)
{
	return node->policies[index].kernel.dir;
}

static size_t count_one(const struct node_snapshot *node)
{
	return 1;
}

static const struct cpumask *describe_nothing(const struct frequency *frequency,
					      const struct node_snapshot *node, size_t index,
					      struct power_policy *ret)
{
	return NULL;
}

/* The last has the CPUs that no other part has, which count as running at the fastest. */
static const struct power_domain domains[] = {
	{ count_policies, describe_policy, limit_policy, name_policy },
	{ count_one, describe_nothing, NULL, NULL },
};

static struct power_part part_of(const struct power *power, const struct power_domain *domain,
				 size_t index)
{
	for (size_t i = 0; i < power->part_count; i++)
		if (power->parts[i].domain == domain && power->parts[i].index == index)
			return power->parts[i];
	return (struct power_part){ domain, index, .ceiling_khz = NO_VALUE };
}

void power_follow_domains(struct power *power, const struct node_snapshot *node)
{
	struct power_part *parts = NULL;
	size_t count = 0;

	for (size_t i = 0; i < ARRAY_SIZE(domains); i++)
		count += domains[i].count(node);
	if (count == power->part_count)
		return;
	/* The estimator knows nothing of frequencies if it started before there was a driver. */
	if (power->part_count == 1)
		power->estimator = (struct power_estimator){
			.layout = power->estimator.layout,
			.layout_is_meter = power->estimator.layout_is_meter,
			.meter_sees_gpus = power->estimator.meter_sees_gpus,
		};
	count = 0;
	for (size_t i = 0; i < ARRAY_SIZE(domains); i++)
		for (size_t index = 0; index < domains[i].count(node); index++)
			ARRAY_APPEND(parts, count, part_of(power, &domains[i], index));
	REPLACE_PTR(power->parts, parts);
	power->part_count = count;
}

const struct cpumask *power_describe_part(const struct power *power,
					  const struct node_snapshot *node, size_t index,
					  struct power_policy *ret)
{
	const struct power_part *part = &power->parts[index];

	*ret = (struct power_policy){ .pool = index,
				      .busy_cpus = part->busy_cpus,
				      .khz = NO_VALUE,
				      .top_khz = NO_VALUE,
				      .ceiling_khz = part->ceiling_khz };
	return part->domain->describe(power->frequency, node, part->index, ret);
}

void power_pass_ceilings(const struct power *power, const struct node_snapshot *node)
{
	AUTO_FREE const struct job **narrowed = NULL;
	size_t count = 0;

	for_each_busy_job(job, node)
		if (admitted_khz(power, job) != NO_VALUE)
			ARRAY_APPEND(narrowed, count, job);
	for (size_t i = 0; i < power->part_count; i++) {
		const struct power_part *part = &power->parts[i];
		const struct cpumask *cpus =
			power_describe_part(power, node, i, &(struct power_policy){});
		uint64_t khz = part->ceiling_khz;

		for (size_t j = 0; cpus && j < count; j++) {
			struct cpumask own = own_cpus(narrowed[j]);

			if (cpumask_intersects(&own, cpus))
				khz = MIN(khz, admitted_khz(power, narrowed[j]));
		}
		if (part->domain->set_ceiling)
			part->domain->set_ceiling(power->frequency, part->index, khz);
	}
}
