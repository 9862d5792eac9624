// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "agent/frequency_jobs.h"

#include <math.h>

#include "agent/events.h"
#include "agent/frequency_state.h"
#include "agent/slurm.h"
#include "agent/source.h"
#include "base/file.h"

static bool wants_own_cpus(const struct job *job)
{
	return job->group.request.cpu_freq && job->group.request.cpus > 0;
}

/* A suspended job keeps its CPUs from other owners, but lends them to the shared jobs. */
static bool is_on_its_cpus(const struct job *job)
{
	return job->group.state == STATE_RUNNING || group_is_launching(&job->group);
}

static struct cpumask own_cpus(const struct job *job)
{
	struct cpumask cpus = {};

	cpumask_parse(job->own_cpus ?: "", &cpus);
	return cpus;
}

static struct cpumask owned_cpus(struct agent *agent, bool with_lent)
{
	struct cpumask owned = {};

	for_each_job(job, agent) {
		if (job->own_cpus && (with_lent || is_on_its_cpus(job))) {
			struct cpumask cpus = own_cpus(job);

			cpumask_add(&owned, &cpus);
		}
	}
	return owned;
}

size_t frequency_jobs_claims(struct agent *agent, struct job_claim **ret)
{
	struct job_claim *claims = NULL;
	size_t count = 0;

	for_each_job(job, agent) {
		struct frequency_claim claim = { .job = job->id, .priority = job->priority };
		const char *text = job->group.request.cpu_freq;
		struct error ignored;

		if (text && is_on_its_cpus(job) && (job->own_cpus || !wants_own_cpus(job)) &&
		    frequency_request_parse(text, &claim.request, &ignored) == 0)
			ARRAY_APPEND(
				claims, count,
				(struct job_claim){ claim, job->own_cpus != NULL, own_cpus(job) });
	}
	*ret = claims;
	return count;
}

struct cpumask frequency_jobs_left_alone(struct agent *agent)
{
	struct cpumask all = {};

	if (slurm_is_setting_frequency(agent))
		return agent->frequency->possible;
	for_each_job(job, agent) {
		struct cpumask cpus = agent->frequency->possible;

		if (!source_of(job)->sets_frequency || job_permits(job, CONTROL_FREQUENCY))
			continue;
		if (job->slurm.cpus)
			cpumask_parse(job->slurm.cpus, &cpus);
		cpumask_add(&all, &cpus);
	}
	return all;
}

static const struct islands *node_islands(struct frequency *frequency)
{
	if (frequency->islands.count > 0)
		return &frequency->islands;
	for (size_t i = 0; i < frequency->count; i++) {
		const struct cpumask *cpus = &frequency->policies[i].kernel.cpus;

		islands_join(&frequency->islands, cpus);
		for_each_cpu(cpu, cpus) {
			AUTO_FREE char *name =
				xasprintf("cpu%u/topology/thread_siblings_list", cpu);
			struct cpumask core;

			if (attribute_read_cpus(CPU_SYSFS_ROOT, name, &core) == 0)
				islands_join(&frequency->islands, &core);
		}
	}
	return &frequency->islands;
}

/* The CPUs that the nearest cpuset above the job, such as its user's slice, keeps it from. */
static struct cpumask barred_cpus(const struct job *job)
{
	struct cpumask barred = job->agent->frequency->possible, allowed = barred;

	cgroup_read_allowed_cpus(job->parent_cgroup, &allowed);
	cpumask_remove(&barred, &allowed);
	return barred;
}

static int choose_cpus(struct job *job, struct cpumask *ret, struct error *error)
{
	struct cpumask taken = owned_cpus(job->agent, true), barred = barred_cpus(job);
	const struct islands *islands = node_islands(job->agent->frequency);
	unsigned wanted = (unsigned)ceil(job->group.request.cpus);
	AUTO_FREE char *list = cpumask_format(&taken);
	int r = islands_choose(islands, &taken, &barred, wanted, ret);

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
			wanted, wanted == 1 ? "" : "s", islands->count,
			islands->count == 1 ? "" : "s");
	return 0;
}

static int check_against_policies(const struct frequency *frequency,
				  const struct frequency_request *request, struct error *error)
{
	int r = error_set(error, -EOPNOTSUPP, "this node has no cpufreq driver, so leave it out");

	for (size_t i = 0; i < frequency->count; i++) {
		const struct cpufreq_policy *policy = &frequency->policies[i].kernel;
		const char *governor = request->governor;
		struct frequency_range range;

		if (policy->count == 0)
			continue;
		/* Any driver can be pinned, which is all that userspace asks for. */
		if (governor && !streq(governor, "userspace") && !cpufreq_offers(policy, governor))
			return error_set(error, -EINVAL, "this node has no governor %s; it has: %s",
					 governor, policy->governors ?: "none");
		r = frequency_request_resolve(request, policy->table_khz, policy->count, &range,
					      error);
		if (r < 0)
			break;
	}
	return r;
}

static int check_request(struct job *job, struct error *error)
{
	struct frequency_request request;
	struct cpumask cpus;
	int r = frequency_request_parse(job->group.request.cpu_freq, &request, error) ?:
		check_against_policies(job->agent->frequency, &request, error);

	if (r < 0)
		return r;
	if (!wants_own_cpus(job) && job->uid != 0)
		return error_set(error, -EPERM,
				 "without --cpus it would set the whole node, which needs root; "
				 "add --cpus N");
	if (!wants_own_cpus(job))
		return 0;
	if (!cgroup_has_controller(CGROUP_ROOT, "cpuset"))
		return error_set(error, -EOPNOTSUPP,
				 "with --cpus it needs the cpuset controller, which " CGROUP_ROOT
				 " lacks");
	if (choose_cpus(job, &cpus, error) == -ENOSPC)
		return error_set(error, -EINVAL, "the job %s", error->text);
	return 0;
}

int frequency_check_job(struct job *job, struct error *error)
{
	int r = job->group.request.cpu_freq ? check_request(job, error) : 0;

	if (r < 0)
		error_prefix(error, "--cpu-freq: ");
	return r;
}

bool frequency_has_room(struct job *job, struct error *ret_reason)
{
	struct cpumask cpus;

	return !wants_own_cpus(job) || job->own_cpus || choose_cpus(job, &cpus, ret_reason) == 0;
}

void frequency_reserve(struct job *job)
{
	struct cpumask cpus;
	struct error ignored; /* frequency_place_job() reports it */

	if (!wants_own_cpus(job) || job->own_cpus || choose_cpus(job, &cpus, &ignored) < 0)
		return;
	job->own_cpus = cpumask_format(&cpus);
	job->group.limits.has_own_cpus = true;
	event_record(
		job->agent,
		(struct event){ "cpus", &job->group, false, "cpuset.cpus", NULL,
				json_text(job->own_cpus) },
		"%s gets CPU%s %s to itself, for --cpus %g with --cpu-freq %s; other jobs leave %s",
		group_label(&job->group).text, cpumask_count(&cpus) > 1 ? "s" : "", job->own_cpus,
		job->group.request.cpus, job->group.request.cpu_freq,
		cpumask_count(&cpus) > 1 ? "them" : "it");
}

/* Offline CPUs are among them, so that a job can use one that comes back. */
struct shared_cpus {
	char *list;
	bool are_all;
};

static struct shared_cpus shared_cpus_find(struct agent *agent)
{
	struct cpumask shared = agent->frequency->possible, owned = owned_cpus(agent, false);

	cpumask_remove(&shared, &owned);
	return (struct shared_cpus){ cpumask_format(&shared), cpumask_count(&owned) == 0 };
}

static void shared_cpus_free(struct shared_cpus *shared)
{
	free(shared->list);
}

/* A job's cpuset is left alone until some job has CPUs of its own. */
static int write_cpuset(struct job *job, const struct shared_cpus *shared, struct error *error)
{
	const char *wanted = job->own_cpus ?: shared->list, *cgroup = job->group.cgroup;
	struct journal *journal = job->agent->journal;
	int r;

	if (job->written_cpuset ?
		    streq(job->written_cpuset, wanted) :
		    shared->are_all && !job->own_cpus && !cgroup_cpus_were_set(journal, cgroup))
		return 0;
	r = cgroup_set_cpus(journal, cgroup, wanted, error);
	if (r < 0)
		return r;
	free(job->written_cpuset);
	job->written_cpuset = xstrdup(wanted);
	return 0;
}

void frequency_jobs_write_cpusets(struct agent *agent)
{
	CLEANUP(shared_cpus_free) struct shared_cpus shared = shared_cpus_find(agent);
	bool failed = false;

	for_each_job(job, agent) {
		struct error error;

		/* One that is starting or ending may have no cgroup just now. */
		if (!source_of(job)->is_launched || !job->group.cgroup ||
		    write_cpuset(job, &shared, &error) == 0 || !group_is_active(&job->group) ||
		    group_is_ending(&job->group) || failed)
			continue;
		agent_warn(agent, "cpusets", "%s is not kept to its CPUs: %s",
			   group_label(&job->group).text, error.text);
		failed = true;
	}
	if (!failed)
		agent_clear_warning(agent, "cpusets");
}

int frequency_place_job(struct job *job, struct error *error)
{
	CLEANUP(shared_cpus_free) struct shared_cpus shared = shared_cpus_find(job->agent);
	int r;

	if (wants_own_cpus(job) && !job->own_cpus)
		return error_set(error, -EAGAIN, "no frequency policy was free for it");
	r = write_cpuset(job, &shared, error);
	if (r < 0 || !job->group.request.cpu_freq)
		return r;
	frequency_jobs_changed(job->agent);
	return frequency_check_applied(job->agent, job->id, error);
}

void frequency_jobs_changed(struct agent *agent)
{
	/* At the start, the loop's first turn does this; at a stop, the journal has the last word.
	 */
	if (agent->options.observe || sd_event_get_state(agent->loop) != SD_EVENT_RUNNING)
		return;
	frequency_jobs_write_cpusets(agent);
	frequency_commit(agent);
}
