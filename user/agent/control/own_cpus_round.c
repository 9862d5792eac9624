// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Tells a round which of its jobs own CPUs, and which share the rest. */

#include "agent/control/own_cpus.h"

static struct cpu_part waiting_owner(const struct node_snapshot *node,
				     const struct cpu_owners *owners, const struct job *job)
{
	struct cpu_part part = { ROLE_OWNER, .prospect = PROSPECT_NONE };
	struct cpumask cpus;
	int r = own_cpus_choose(node, owners, job, owners->sharers > 0, &cpus);
	bool may_use_all = !job->allowed_cpus ||
		count_online(node, *job->allowed_cpus) == cpumask_count(&node->online);

	/* Where not every CPU would do, the round might take the wrong victims. */
	if (r == -EAGAIN && may_use_all && !job->group.request.cpu_freq) {
		part.prospect = PROSPECT_AFTER_VICTIMS;
		own_cpus_choose(node, owners, job, 0, &cpus);
	} else if (r == 0) {
		part.prospect = PROSPECT_NOW;
	}
	part.cpus = cpumask_count(&cpus);
	return part;
}

static struct cpu_part part_of(const struct node_snapshot *node, const struct cpu_owners *owners,
			       const struct sched_job *entry, const struct job *job)
{
	if (!wants_own_cpus(job) || (!is_waiter(entry) && !job->own_cpus))
		return (struct cpu_part){ .role = ROLE_SHARER };
	if (is_waiter(entry) && entry->id.step == 0)
		return waiting_owner(node, owners, job);
	return (struct cpu_part){ ROLE_OWNER, .cpus = own_cpus_online(node, job) };
}

void step_follow_command(struct sched_job *entry, const struct step *step,
			 struct sched_job *command)
{
	if (step_is_preempted(step) && !(step->group.holds & HOLD_PREEMPTION) &&
	    entry->phase != PHASE_DYING)
		entry->phase = PHASE_RUNNING;
	entry->gated |= entry->phase == PHASE_FROZEN && command->phase != PHASE_RUNNING;
	command->protected |= entry->protected && entry->phase == PHASE_RUNNING;
}

/* A long queue is mostly of such neighbours, and one choice of cores does for them all. */
static bool wait_alike(const struct step *a, const struct step *b)
{
	return a && a->group.step == 0 && !a->group.job->group.cgroup &&
		!b->group.job->group.cgroup && jobs_want_same_cpus(a->group.job, b->group.job);
}

static bool has_owner(const struct live_node *live, struct step **steps)
{
	for (size_t i = 0; i < live->job_count; i++)
		if (steps[i] && wants_own_cpus(steps[i]->group.job))
			return true;
	return false;
}

bool own_cpus_enter_round(const struct node_snapshot *node, struct live_node *live,
			  struct step **steps)
{
	AUTO_FREE struct cpu_part *parts = NULL;
	struct sched_job *command = live->jobs;
	struct cpu_owners owners;

	if (!has_owner(live, steps))
		return false;
	parts = xcalloc(live->job_count, sizeof(*parts));
	for (size_t i = 0; i < live->job_count; i++) {
		struct sched_job *entry = &live->jobs[i];

		command = command->id.job == entry->id.job ? command : entry;
		if (steps[i] && entry != command && wants_own_cpus(steps[i]->group.job)) {
			parts[i].role = ROLE_OWNERS_STEP;
			step_follow_command(entry, steps[i], command);
		}
		/* An agent may have died between deciding on a resumption and the thaw. */
		if (steps[i] && entry->phase == PHASE_FROZEN)
			steps[i]->schedule.preempted = true;
	}
	owners = cpu_owners(node, NULL);
	for (size_t i = 0; i < live->job_count; i++) {
		if (!steps[i] || !steps[i]->group.job->source->is_launched ||
		    parts[i].role == ROLE_OWNERS_STEP)
			continue;
		parts[i] = i > 0 && wait_alike(steps[i - 1], steps[i]) ?
			parts[i - 1] :
			part_of(node, &owners, &live->jobs[i], steps[i]->group.job);
	}
	count_whole_cores(live, parts, unowned_cpus(node, &owners));
	return true;
}
