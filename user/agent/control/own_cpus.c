// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "agent/control/own_cpus.h"

#include <math.h>

static bool has_given_way(const struct step *step)
{
	return step->schedule.preempted && step_is_preempted(step) &&
		step->group.state == STATE_SUSPENDED;
}

bool job_occupies_cpus(struct job *job)
{
	const struct step *command = job_main_step(job);

	if (!job->source->is_launched || !job->group.cgroup)
		return false;
	if (wants_own_cpus(job))
		return !command || !has_given_way(command);
	for_each_step(step, job)
		if (step->group.cgroup && !group_is_over(&step->group) && !has_given_way(step))
			return true;
	return false;
}

static void add_list(struct cpumask *mask, const char *list)
{
	struct cpumask cpus;

	if (list && cpumask_parse(list, &cpus) == 0)
		cpumask_add(mask, &cpus);
}

struct cpu_owners cpu_owners(const struct node_snapshot *node, const struct job *except)
{
	struct cpu_owners owners = {};

	for_each_job(job, node) {
		const struct step *command = job_main_step(job);

		if (job == except)
			continue;
		if (!job_occupies_cpus(job)) {
			/* A job's own victims have given way so that it need move nobody else. */
			if (!command || !except || command->schedule.preempted_by != except->id)
				add_list(&owners.avoided, job->own_cpus ?: job->managers_cpus);
			if (wants_own_cpus(job) && command && command->schedule.notes.owed &&
			    !group_is_ending(&command->group))
				owners.owed = job;
		} else if (job->own_cpus) {
			add_list(&owners.owned, job->own_cpus);
		} else {
			owners.sharers++;
			owners.shared_cpus += job->group.request.cpus;
		}
	}
	return owners;
}

unsigned unowned_cpus(const struct node_snapshot *node, const struct cpu_owners *owners)
{
	return cpumask_count(&node->online) - count_online(node, owners->owned);
}

static const struct cpu_domains *domains_for(const struct node_snapshot *node,
					     const struct job *job)
{
	return job->group.request.cpu_freq ? &node->frequency_domains : &node->cores;
}

static unsigned wanted_cpus(const struct job *job)
{
	return (unsigned)ceil(job->group.request.cpus);
}

bool jobs_want_same_cpus(const struct job *a, const struct job *b)
{
	const struct request *left = &a->group.request, *right = &b->group.request;

	return left->cpus == right->cpus && left->pin == right->pin &&
		streq(left->cpu_freq ?: "", right->cpu_freq ?: "") &&
		!a->allowed_cpus == !b->allowed_cpus &&
		(!a->allowed_cpus || cpumask_equal(a->allowed_cpus, b->allowed_cpus));
}

int own_cpus_choose(const struct node_snapshot *node, const struct cpu_owners *owners,
		    const struct job *job, unsigned to_leave, struct cpumask *ret)
{
	struct cpu_demand demand = { .wanted = wanted_cpus(job),
				     .to_leave = to_leave,
				     .always_leaves_one = job->group.request.cpu_freq,
				     .taken = owners->owned,
				     .barred = node->possible,
				     .former = own_cpus(job),
				     .avoided = owners->avoided };

	/* The nearest cpuset above the job, such as its user's slice, may keep it from some. */
	cpumask_remove(&demand.barred, job->allowed_cpus ?: &node->possible);
	cpumask_remove(&demand.barred, &demand.former);
	/* On v1 a CPU that has been offline is missing from the other jobs' cpusets too. */
	if (node->cgroup_mode != CGROUP_V2 && to_leave > 0)
		demand.to_leave += count_online(node, demand.barred);
	return domains_choose(domains_for(node, job), &node->numa_nodes, &demand, ret);
}

static void explain_owner(const struct cpu_owners *owners, const struct job *job, struct error *ret)
{
	AUTO_FREE char *list = cpumask_format(&owners->owned);
	unsigned wanted = wanted_cpus(job);
	const char *plural = wanted == 1 ? "" : "s";

	if (job->group.request.cpu_freq)
		error_format(ret,
			     "waits for a free frequency policy: it needs %u CPU%s of its own, "
			     "other jobs own %s, and one policy stays shared",
			     wanted, plural, list);
	else
		error_format(
			ret,
			"waits for %u CPU%s of its own, in whole cores: other jobs own %.200s%s",
			wanted, plural, *list ? list : "none",
			owners->sharers ? ", and those that are not pinned need a core" : "");
}

static bool takes_the_last_core(const struct node_snapshot *node, const struct cpu_owners *owners,
				const struct job *job)
{
	struct cpumask cpus;

	return own_cpus_choose(node, owners, job, 1, &cpus) < 0;
}

static bool any_wants_own_cpus(const struct node_snapshot *node)
{
	for_each_busy_job(job, node)
		if (wants_own_cpus(job) || job->own_cpus)
			return true;
	return false;
}

bool own_cpus_are_free(const struct node_snapshot *node, struct job *job, struct error *ret_reason)
{
	struct cpu_owners owners;
	struct cpumask cpus;

	if (!job->source->is_launched || job_occupies_cpus(job) ||
	    (!wants_own_cpus(job) && !any_wants_own_cpus(node)))
		return true;
	owners = cpu_owners(node, job);
	if (wants_own_cpus(job)) {
		if (own_cpus_choose(node, &owners, job, owners.sharers > 0, &cpus) == 0)
			return true;
		explain_owner(&owners, job, ret_reason);
	} else if (unowned_cpus(node, &owners) == 0) {
		error_format(ret_reason, "waits for a CPU to share: pinned jobs own them all");
	} else if (owners.owed && takes_the_last_core(node, &owners, owners.owed)) {
		error_format(ret_reason,
			     "waits for a CPU to share: job %" PRIu64 " is to own them all",
			     owners.owed->id);
	} else {
		return true;
	}
	return false;
}

/* Saved before their new owner is, so that no crash leaves them with two. */
static void take_from_victims(const struct node_snapshot *node, const struct job *taker,
			      const struct cpumask *cpus, struct actions *actions)
{
	for_each_busy_job(job, node) {
		struct cpumask own;

		if (job == taker || !job->own_cpus)
			continue;
		own = own_cpus(job);
		if (!cpumask_intersects(&own, cpus))
			continue;
		act_event(actions,
			  (struct event){ "cpus", &job->group, false, "cpuset.cpus",
					  json_text(job->own_cpus), json_null() },
			  "%s gives up its CPUs to job %" PRIu64
			  ", and gets others when it resumes",
			  group_label(&job->group).text, taker->id);
		free(TAKE_PTR(job->own_cpus));
		act(actions, (struct action){ DO_SAVE, .group = &job->group });
	}
}

static void assign(const struct node_snapshot *node, struct job *job, const struct cpumask *cpus,
		   struct actions *actions)
{
	const struct request *request = &job->group.request;
	AUTO_FREE char *before = job->own_cpus;
	bool several = cpumask_count(cpus) > 1;

	job->own_cpus = cpumask_format(cpus);
	if (before && streq(before, job->own_cpus))
		return;
	take_from_victims(node, job, cpus, actions);
	job->group.limits.has_own_cpus = request->cpu_freq;
	job_mark_unsaved(job);
	act_event(actions,
		  (struct event){ "cpus", &job->group, group_is_active(&job->group), "cpuset.cpus",
				  before ? json_text(before) : NULL, json_text(job->own_cpus) },
		  "%s gets CPU%s %s to itself, for --cpus %g with %s%s; other jobs leave %s",
		  group_label(&job->group).text, several ? "s" : "", job->own_cpus, request->cpus,
		  request->cpu_freq ? "--cpu-freq " : "--pin", request->cpu_freq ?: "",
		  several ? "them" : "it");
	/* One that resumes is moved before it thaws. */
	if (group_is_active(&job->group))
		act_with_text(actions, (struct action){ DO_CPUSET, .group = &job->group }, "%s",
			      job->own_cpus);
}

void own_cpus_reserve(const struct node_snapshot *node, struct job *job, struct actions *actions)
{
	struct cpu_owners owners;
	struct cpumask cpus;

	if (!wants_own_cpus(job) || (job->own_cpus && job_occupies_cpus(job)))
		return;
	owners = cpu_owners(node, job);
	/* Without them, the launch fails. */
	if (own_cpus_choose(node, &owners, job, owners.sharers > 0, &cpus) == 0)
		assign(node, job, &cpus, actions);
}

/* It takes nothing that the other jobs have been granted. */
static void mend(const struct node_snapshot *node, struct job *job, bool plugged,
		 struct actions *actions)
{
	struct cpu_owners owners = cpu_owners(node, job);
	unsigned to_leave =
		MAX((unsigned)ceil(owners.shared_cpus - 1e-6), (unsigned)!!owners.sharers);
	struct cpumask cpus = own_cpus(job);
	unsigned online = count_online(node, cpus);

	if (online >= wanted_cpus(job)) {
		/* A sibling may have come online. */
		cpus = domains_widen(domains_for(node, job), &cpus);
		cpumask_remove(&cpus, &owners.owned);
		assign(node, job, &cpus, actions);
	} else if (own_cpus_choose(node, &owners, job, to_leave, &cpus) == 0) {
		assign(node, job, &cpus, actions);
	} else if (plugged) {
		act_event(actions, (struct event){ "cpus", &job->group, .tell = true },
			  "%s has %u of its %u CPUs online, and no other cores are free%s",
			  group_label(&job->group).text, online, wanted_cpus(job),
			  online ? "" : "; it runs on the shared ones meanwhile");
	}
}

void own_cpus_mend(const struct node_snapshot *node, bool plugged, struct actions *actions)
{
	for_each_busy_job(job, node) {
		const struct step *command = job_main_step(job);

		/* A --cpu-freq job keeps its policies, which get their settings when they return.
		 */
		if (!wants_own_cpus(job) || (job->own_cpus && !job->group.request.pin) ||
		    !group_is_live(&job->group) || !command || command->schedule.preempted)
			continue;
		if (plugged || own_cpus_online(node, job) < wanted_cpus(job))
			mend(node, job, plugged, actions);
	}
}
