// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Refuses a new job whose --cpu-freq or --pin this node cannot serve. */

#include "agent/control/frequency.h"
#include "agent/jobs/queues.h"

static int check_against_policies(const struct node_snapshot *node,
				  const struct frequency_request *request, struct error *error)
{
	int r = 0;

	if (!fastest_policy(node))
		return error_set(error, -EOPNOTSUPP,
				 "this node has no cpufreq driver, so leave it out");
	for (size_t i = 0; r == 0 && i < node->policy_count; i++)
		if (policy_is_online(&node->policies[i]))
			r = cpufreq_check_request(&node->policies[i].kernel, request, error);
	return r;
}

static int check_cpusets(const struct node_snapshot *node, struct error *error)
{
	if (node->has_cpuset_controller)
		return 0;
	return error_set(error, -EOPNOTSUPP,
			 "with --cpus it needs the cpuset controller, which " CGROUP_ROOT " lacks");
}

static bool could_ever_fit(const struct node_snapshot *node, const struct job *job)
{
	struct cpumask cpus;

	return own_cpus_choose(node, &(struct cpu_owners){}, job, 0, &cpus) == 0;
}

static int check_frequency(const struct node_snapshot *node, const struct job *job,
			   struct error *error)
{
	unsigned wanted = (unsigned)ceil(job->group.request.cpus);
	size_t sets = node->frequency_domains.count;
	struct frequency_request request;
	int r = frequency_request_parse(job->group.request.cpu_freq, &request, error) ?:
		check_against_policies(node, &request, error);

	if (r < 0)
		return r;
	if (!wants_own_cpus(job) && job->uid != 0)
		return error_set(error, -EPERM,
				 "without --cpus it would set the whole node, which needs root; "
				 "add --cpus N");
	if (!wants_own_cpus(job))
		return 0;
	r = check_cpusets(node, error);
	if (r < 0 || could_ever_fit(node, job))
		return r;
	return error_set(
		error, -EINVAL,
		"the job cannot have %u CPU%s of its own: whole cores and frequency "
		"policies make %zu set%s of CPUs here, and one stays shared; ask for fewer "
		"--cpus, or leave out --cpu-freq",
		wanted, wanted == 1 ? "" : "s", sets, sets == 1 ? "" : "s");
}

static int check_pin(const struct node_snapshot *node, const struct job *job, struct error *error)
{
	struct cpumask usable = node->online;
	AUTO_FREE char *list = NULL;
	int r = check_cpusets(node, error);

	if (r < 0 || could_ever_fit(node, job))
		return r;
	cpumask_keep(&usable, job->allowed_cpus ?: &node->online);
	list = cpumask_format(&usable);
	return error_set(
		error, -ENOSPC,
		"--cpus %g can never fit in whole cores: your jobs may use CPUs %.200s; ask "
		"for fewer",
		job->group.request.cpus, list);
}

int frequency_check_job(const struct node_snapshot *node, struct job *job, struct error *error)
{
	struct request *request = &job->group.request;
	const char *option = request->cpu_freq ? "--cpu-freq" :
		request->pin		       ? "--pin" :
						 "the queue has Pin=yes";
	int r = 0;

	request->pin |= queue_of(node->settings, job)->pin && request->cpus > 0;
	if (request->cpu_freq)
		r = check_frequency(node, job, error);
	else if (request->pin)
		r = check_pin(node, job, error);
	if (r < 0)
		error_prefix(error, "%s: ", option);
	return r;
}
