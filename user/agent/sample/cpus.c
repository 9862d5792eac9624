// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The CPUs that are online, their cores and NUMA nodes, and their cpufreq policies. */

#include "agent/jobs/queues.h"
#include "agent/sample/sample.h"
#include "apply/cgroup_cpu.h"
#include "apply/cpufreq_write.h"
#include "base/file.h"
#include "base/kernel_release.h"

#define NUMA_SYSFS_ROOT "/sys/devices/system/node"

/* Further back in a long queue, what was read at a job's arrival will do. */
#define PLACES_READ_AFRESH 16

/* Most virtual machines never get a cpufreq driver. */
#define TICKS_PER_DRIVER_SEARCH 8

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

static void read_topology(struct node_snapshot *node)
{
	struct cpumask numbers = {}, known = {};

	domains_free(&node->cores);
	domains_free(&node->numa_nodes);
	for_each_cpu(cpu, &node->online) {
		AUTO_FREE char *name = xasprintf("cpu%u/topology/thread_siblings_list", cpu);
		struct cpumask core = {};

		if (cpumask_has(&known, cpu))
			continue;
		attribute_read_cpus(CPU_SYSFS_ROOT, name, &core);
		cpumask_set(&core, cpu);
		cpumask_keep(&core, &node->online);
		cpumask_add(&known, &core);
		domains_join(&node->cores, &core);
	}
	attribute_read_cpus(NUMA_SYSFS_ROOT, "online", &numbers);
	for_each_cpu(number, &numbers) {
		AUTO_FREE char *name = xasprintf("node%u/cpulist", number);
		struct cpumask cpus;

		if (attribute_read_cpus(NUMA_SYSFS_ROOT, name, &cpus) == 0)
			domains_join(&node->numa_nodes, &cpus);
	}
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
	if (afresh || plugged)
		read_topology(node);
	/* At boot, the driver's module can be loaded after the agent has started. */
	if (afresh || plugged || node->rescan_due ||
	    (had_none && node->ticks_lacking_policy % TICKS_PER_DRIVER_SEARCH == 0))
		scan(agent);
	if (plugged || (had_none && node->policy_count))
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

void sample_allowed_cpus(struct agent *agent, struct job *job)
{
	const struct request *request = &job->group.request;
	const struct step *command = job_main_step(job);
	bool may_be_pinned =
		job->id == 0 && request->cpus > 0 && queue_of(agent->settings, job)->pin;

	if (!request_owns_cpus(request) && !may_be_pinned)
		return;
	if (request->cpu_freq)
		sample_frequency_domains(agent);
	if (job->allowed_cpus && command && command->schedule.place > PLACES_READ_AFRESH)
		return;
	job->allowed_cpus = job->allowed_cpus ?: xcalloc(1, sizeof(*job->allowed_cpus));
	*job->allowed_cpus = agent->node->possible;
	cgroup_read_allowed_cpus(job->parent_cgroup, job->allowed_cpus);
}
