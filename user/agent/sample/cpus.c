// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The CPUs that are online, and their cpufreq policies. */

#include "agent/sample/sample.h"
#include "apply/cpufreq_write.h"
#include "base/file.h"
#include "base/kernel_release.h"

static struct cpu_policy *find_or_add(struct node_snapshot *node, unsigned number)
{
	for (size_t i = 0; i < node->policy_count; i++)
		if (node->policies[i].number == number)
			return &node->policies[i];
	ARRAY_APPEND(node->policies, node->policy_count, (struct cpu_policy){ .number = number });
	return &node->policies[node->policy_count - 1];
}

static void watch_if_not_ours(const struct agent *agent, struct cpufreq_policy *kernel)
{
	if (kernel->count > 0 && agent->journal && !cpufreq_is_changed(kernel, agent->journal))
		cpufreq_watch(CPU_SYSFS_ROOT, kernel);
}

static void scan(struct agent *agent)
{
	struct cpumask numbers;
	bool all_read = true;

	domains_free(&agent->node->frequency_domains);
	cpufreq_list(CPU_SYSFS_ROOT, &numbers);
	for_each_cpu(number, &numbers) {
		struct cpu_policy *policy = find_or_add(agent->node, number);
		struct error error;

		if (cpufreq_read(CPU_SYSFS_ROOT, number, &policy->kernel, &error) < 0) {
			agent_warn(agent, "cpufreq", "%s; that policy is left alone", error.text);
			all_read = false;
		}
		watch_if_not_ours(agent, &policy->kernel);
	}
	if (all_read)
		agent_clear_warning(agent, "cpufreq");
}

static bool some_cpu_lacks_policy(const struct node_snapshot *node)
{
	struct cpumask lacking = node->online;

	for (size_t i = 0; i < node->policy_count; i++)
		if (policy_is_online(&node->policies[i]))
			cpumask_remove(&lacking, &node->policies[i].kernel.cpus);
	return cpumask_count(&lacking) > 0;
}

static void read_cpu_roles(struct node_snapshot *node)
{
	attribute_read_cpus(CPU_SYSFS_ROOT, "possible", &node->possible);
	attribute_read_cpus(CPU_SYSFS_ROOT, "nohz_full", &node->tickless);
	/* Those kernels send an interrupt for each read, except to a tickless CPU. */
	if (kernel_is_before("5.19"))
		attribute_read_cpus(CPU_SYSFS_ROOT, "isolated", &node->undisturbed);
	cpumask_remove(&node->undisturbed, &node->tickless);
}

/* Turbo is mostly switched for the whole node, so one policy each time is enough to notice it. */
static void watch_next_policy(struct agent *agent)
{
	struct node_snapshot *node = agent->node;

	for (size_t seen = 0; seen < node->policy_count; seen++) {
		struct cpufreq_policy *kernel =
			&node->policies[node->next_policy_to_watch++ % node->policy_count].kernel;

		if (kernel->count == 0)
			continue;
		node->rescan_due |= cpufreq_top_has_moved(CPU_SYSFS_ROOT, kernel);
		watch_if_not_ours(agent, kernel);
		return;
	}
}

void sample_policies(struct agent *agent, bool afresh)
{
	struct node_snapshot *node = agent->node;
	struct cpumask before = node->online;
	bool had_none = node->policy_count == 0, plugged;

	if (afresh)
		read_cpu_roles(node);
	watch_next_policy(agent);
	attribute_read_cpus(CPU_SYSFS_ROOT, "online", &node->online);
	plugged = !cpumask_equal(&before, &node->online);
	/* At boot, the driver's module can be loaded after the agent has started. */
	if (afresh || plugged || had_none || node->rescan_due)
		scan(agent);
	if (plugged || had_none)
		node->ticks_lacking_policy = 0;
	node->ticks_lacking_policy =
		some_cpu_lacks_policy(node) ? node->ticks_lacking_policy + 1 : 0;
	/* A policy follows its CPU after any delay, or never, so look again at doubling gaps. */
	node->rescan_due = plugged || __builtin_popcountll(node->ticks_lacking_policy) == 1;
}

void sample_frequency_domains(struct agent *agent)
{
	struct node_snapshot *node = agent->node;

	if (node->frequency_domains.count == 0)
		for (size_t i = 0; i < node->policy_count; i++)
			cpufreq_join_domains(&node->policies[i].kernel, &node->frequency_domains);
}
