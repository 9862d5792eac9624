// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause

#include "agent/control/frequency.h"

static struct cpumask owned_cpus(const struct node_snapshot *node, bool with_lent)
{
	struct cpumask owned = {};

	for_each_job(job, node) {
		if (job->own_cpus && (with_lent || is_on_its_cpus(job))) {
			struct cpumask cpus = own_cpus(job);

			cpumask_add(&owned, &cpus);
		}
	}
	return owned;
}

static int choose_cpus(const struct node_snapshot *node, struct job *job, struct cpumask *ret,
		       struct error *error)
{
	struct cpumask taken = owned_cpus(node, true), barred = node->possible;
	const struct frequency_domains *domains = &node->frequency_domains;
	unsigned wanted = (unsigned)ceil(job->group.request.cpus);
	AUTO_FREE char *list = cpumask_format(&taken);
	int r;

	/* The nearest cpuset above the job, such as its user's slice, may keep it from some. */
	cpumask_remove(&barred, job->allowed_cpus ?: &node->possible);
	r = domains_choose(domains, &taken, &barred, wanted, ret);
	if (r == -EAGAIN)
		return error_set(error, r,
				 "waits for a free frequency policy: it needs %u CPU%s of its own, "
				 "other jobs own %s, and one policy stays shared",
				 wanted, wanted == 1 ? "" : "s", list);
	if (r < 0)
		return error_set(
			error, r,
			"cannot have %u CPU%s of its own: whole cores and frequency policies "
			"make %zu set%s of CPUs here, and one stays shared; ask for fewer "
			"--cpus, or leave out --cpu-freq",
			wanted, wanted == 1 ? "" : "s", domains->count,
			domains->count == 1 ? "" : "s");
	return 0;
}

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

static int check_request(const struct node_snapshot *node, struct job *job, struct error *error)
{
	struct frequency_request request;
	struct cpumask cpus;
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
	if (!node->has_cpuset_controller)
		return error_set(error, -EOPNOTSUPP,
				 "with --cpus it needs the cpuset controller, which " CGROUP_ROOT
				 " lacks");
	if (choose_cpus(node, job, &cpus, error) == -ENOSPC)
		return error_set(error, -EINVAL, "the job %s", error->text);
	return 0;
}

int frequency_check_job(const struct node_snapshot *node, struct job *job, struct error *error)
{
	int r = job->group.request.cpu_freq ? check_request(node, job, error) : 0;

	if (r < 0)
		error_prefix(error, "--cpu-freq: ");
	return r;
}

bool own_cpus_are_free(const struct node_snapshot *node, struct job *job, struct error *ret_reason)
{
	struct cpumask cpus;

	return !wants_own_cpus(job) || job->own_cpus ||
		choose_cpus(node, job, &cpus, ret_reason) == 0;
}

void own_cpus_reserve(const struct node_snapshot *node, struct job *job, struct actions *actions)
{
	struct cpumask cpus;
	struct error ignored; /* the launch then fails */

	if (!wants_own_cpus(job) || job->own_cpus || choose_cpus(node, job, &cpus, &ignored) < 0)
		return;
	job->own_cpus = cpumask_format(&cpus);
	job->group.limits.has_own_cpus = true;
	act_event(
		actions,
		(struct event){ "cpus", &job->group, false, "cpuset.cpus", NULL,
				json_text(job->own_cpus) },
		"%s gets CPU%s %s to itself, for --cpus %g with --cpu-freq %s; other jobs leave %s",
		group_label(&job->group).text, cpumask_count(&cpus) > 1 ? "s" : "", job->own_cpus,
		job->group.request.cpus, job->group.request.cpu_freq,
		cpumask_count(&cpus) > 1 ? "them" : "it");
}

void cpusets_decide(const struct node_snapshot *node, struct job *only, struct actions *actions)
{
	/* Offline CPUs are among them, so that a job can use one that comes back. */
	struct cpumask shared = node->possible, owned = owned_cpus(node, false);
	AUTO_FREE char *shared_list = NULL;
	bool all_shared = cpumask_count(&owned) == 0;

	cpumask_remove(&shared, &owned);
	shared_list = cpumask_format(&shared);
	for_each_job(job, node) {
		const char *wanted = job->own_cpus ?: shared_list;

		if ((only && job != only) || !job->source->is_launched || !job->group.cgroup)
			continue;
		/* A job's cpuset is left alone until some job has CPUs of its own. */
		if (job->written_cpuset ? !streq(job->written_cpuset, wanted) :
					  !all_shared || job->own_cpus)
			act_with_text(actions, (struct action){ DO_CPUSET, .group = &job->group },
				      "%s", wanted);
	}
}
