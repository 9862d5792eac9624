// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "policy/preempt/explain.h"

#include "base/units.h"
#include "policy/preempt/ledger.h"

/* Says so when it is use outside jobs that keeps the memory from being free. */
static char *mention_outside(const struct live_node *live, const struct order *order)
{
	if (order->need.of[RESOURCE_MEMORY] <= order->free.of[RESOURCE_MEMORY] ||
	    live->machine_mib - live->outside_mib >= live->capacity.of[RESOURCE_MEMORY])
		return xstrdup("");
	return xasprintf(" (%s is in use outside jobs: see ballast status)",
			 format_size(live->outside_mib * MIB).text);
}

static char *describe_obstacle(const struct order *order, const char *other)
{
	if (order->wait == WAIT_BEHIND)
		return xasprintf("; %s is ahead of it and may not be passed", other);
	if (order->wait == WAIT_MIN_RUN)
		return xasprintf("; %s can be preempted after its MinRunTime", other);
	if (order->wait == WAIT_VICTIMS)
		return xstrdup("; other jobs are being preempted for it");
	if (order->wait == WAIT_HEADROOM)
		return xstrdup("; real use would come too near the node's memory (MemoryMargin)");
	if (order->wait == WAIT_CAPACITY && order->obstacle.job &&
	    amount_is_zero(lack_of(order->need, order->free)))
		return xasprintf("; %s is ahead of it, and that is kept for it", other);
	return xstrdup("");
}

struct amount order_shortage(const struct order *order)
{
	struct amount shortage = amount_add(order->lack, lack_of(order->need, order->free));

	if (order->wait == WAIT_HEADROOM)
		shortage.of[RESOURCE_MEMORY] = MAX(shortage.of[RESOURCE_MEMORY], 1);
	return amount_is_zero(shortage) ? order->need : shortage;
}

char *order_explain_wait(const struct live_node *node, const struct order *order,
			 const char *obstacle, const char *lack)
{
	AUTO_FREE char *outside = mention_outside(node, order);
	AUTO_FREE char *hindrance = describe_obstacle(order, obstacle);
	struct amount shortage = order_shortage(order);

	if (order->wait == WAIT_USER_GPUS)
		return xasprintf(
			"waits for its user's other jobs, since a user may hold %s in this queue "
			"(MaxUserGpus)",
			format_amount(order->limit, (struct amount){ { [RESOURCE_GPU] = 1 } })
				.text);
	if (lack)
		return xasprintf("%s%s", lack, hindrance);
	return xasprintf("waits for %s, with %s free%s%s",
			 format_amount(order->need, shortage).text,
			 format_amount(order->free, shortage).text, outside, hindrance);
}

static char *describe_right(const struct sched_job *victim, const struct victim_names *names)
{
	const struct order *order = &victim->order;
	struct amount_text used = format_amount(order->used, order->used);
	struct amount_text limit = format_amount(order->limit, order->used);

	if (victim->notes.cause == CAUSE_PLANNER)
		return xasprintf("queue %s has Victims=planner, and the planner chose it",
				 names->queue);
	if (victim->notes.cause == CAUSE_SHARE)
		return xasprintf("%s holds %s against a share of %s", names->user, used.text,
				 limit.text);
	if (victim->notes.cause == CAUSE_GUARANTEE)
		return xasprintf("queue %s holds %s against a guarantee of %s", names->queue,
				 used.text, limit.text);
	return xasprintf("its priority is %" PRId64 " against %" PRId64, names->claimant_priority,
			 victim->priority);
}

char *order_explain_preemption(const struct live_node *node, const struct sched_job *victim,
			       const struct victim_names *names)
{
	const struct order *order = &victim->order;
	struct amount lack = amount_subtract(order->claim, order->claim_free);
	AUTO_FREE char *right = describe_right(victim, names);

	if (victim->notes.cause == CAUSE_PRESSURE)
		return xasprintf(
			"because real use is within %g%% of the node's memory: %s must be "
			"freed, and this is the least deserving, with priority %" PRId64 " and %s",
			100 * node->memory_margin, format_amount(order->claim, order->claim).text,
			victim->priority, format_amount(victim->measured, order->claim).text);
	return xasprintf(
		"for %s, which needs %s and finds %s free; %s; this one holds %s", names->claimant,
		format_amount(order->claim, order->claim).text,
		format_amount(order->claim_free, amount_is_zero(lack) ? order->claim : lack).text,
		right, format_amount(order->size, order->size).text);
}
