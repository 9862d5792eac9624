// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause

#include "agent/control/scheduler.h"
#include "base/units.h"

/* Under PrivateData, a job's number is all that others learn of it. */
static char *name_other(const struct node_snapshot *node, const struct job *reader,
			struct sched_id id)
{
	struct job *job = job_find_id(node->jobs, id.job);
	struct step *step = job ? job_find_step(job, id.step) : NULL;

	if (!step || (node->settings->private_data && job->uid != reader->uid))
		return xasprintf("job %" PRIu64, id.job);
	return xasprintf("%s of %s", group_label(&step->group).text, owner_name(node, job).text);
}

/* Says so when it is use outside jobs that keeps the memory from being free. */
static char *mention_outside(const struct live_node *live, const struct order *order)
{
	if (order->need.of[RESOURCE_MEMORY] <= order->free.of[RESOURCE_MEMORY] ||
	    live->machine_mib - live->outside_mib >= live->capacity.of[RESOURCE_MEMORY])
		return xstrdup("");
	return xasprintf(" (%s is in use outside jobs: see ballast status)",
			 format_size(live->outside_mib * MIB).text);
}

static char *describe_obstacle(const struct node_snapshot *node, const struct job *job,
			       const struct order *order)
{
	bool named = order->wait == WAIT_BEHIND || order->wait == WAIT_MIN_RUN;
	AUTO_FREE char *other = named && order->obstacle.job ?
		name_other(node, job, order->obstacle) :
		xstrdup("a job");

	if (order->wait == WAIT_BEHIND)
		return xasprintf("; %s is ahead of it and may not be passed", other);
	if (order->wait == WAIT_MIN_RUN)
		return xasprintf("; %s will make room after its MinRunTime", other);
	if (order->wait == WAIT_VICTIMS)
		return xstrdup("; room is being made");
	if (order->wait == WAIT_HEADROOM)
		return xstrdup("; real use would come too near the node's memory (MemoryMargin)");
	return xstrdup("");
}

char *explain_wait(const struct power *power, const struct node_snapshot *node,
		   const struct round *round, size_t index)
{
	const struct order *order = &round->node.jobs[index].order;
	struct step *step = round->steps[index];
	AUTO_FREE char *outside = mention_outside(&round->node, order);
	AUTO_FREE char *obstacle = describe_obstacle(node, step->group.job, order);
	struct amount lack = amount_subtract(order->need, order->free);
	struct error gate;

	lack.of[RESOURCE_WATTS] = 0;

	if (order->wait == WAIT_GATE && step_is_gated(node, step, &gate))
		return xasprintf("%s; it is number %zu in line", gate.text, order->place);
	if (amount_is_zero(amount_positive(lack)) && !step_has_watts(power, node, step, &gate))
		return xasprintf("%s%s; it is number %zu in line", gate.text, obstacle,
				 order->place);
	return xasprintf("waits for %s, with %s free%s%s; it is number %zu in line",
			 format_amount(order->need, order->need).text,
			 format_amount(order->free, order->need).text, outside, obstacle,
			 order->place);
}

static char *describe_right(const struct node_snapshot *node, const struct job *job,
			    const struct sched_job *victim)
{
	const struct order *order = &victim->order;
	const struct job *claimant = job_find_id(node->jobs, victim->notes.claimant.job);

	if (victim->notes.cause == CAUSE_SHARE)
		return xasprintf("%s holds %s against a share of %s", owner_name(node, job).text,
				 format_amount(order->used, order->used).text,
				 format_amount(order->limit, order->used).text);
	if (victim->notes.cause == CAUSE_GUARANTEE)
		return xasprintf("queue %s holds %s against a guarantee of %s",
				 queue_of(node->settings, job)->name,
				 format_amount(order->used, order->used).text,
				 format_amount(order->limit, order->used).text);
	return xasprintf("its priority is %" PRId64 " against %" PRId64,
			 claimant ? claimant->priority : 0, job->priority);
}

char *explain_preemption(const struct node_snapshot *node, const struct round *round, size_t index)
{
	const struct sched_job *victim = &round->node.jobs[index];
	const struct order *order = &victim->order;
	const struct job *job = round->steps[index]->group.job;
	AUTO_FREE char *claimant = name_other(node, job, victim->notes.claimant);
	AUTO_FREE char *right = describe_right(node, job, victim);

	if (victim->notes.cause == CAUSE_PRESSURE)
		return xasprintf("because real use is within %g%% of the node's memory: %s must be "
				 "freed, and this is the least deserving, with priority %" PRId64
				 " and %s",
				 100 * round->node.memory_margin,
				 format_amount(order->claim, order->claim).text, job->priority,
				 format_amount(victim->measured, order->claim).text);
	return xasprintf("for %s, which needs %s and finds %s free; %s; this one holds %s",
			 claimant, format_amount(order->claim, order->claim).text,
			 format_amount(order->claim_free, order->claim).text, right,
			 format_amount(order->size, order->size).text);
}
