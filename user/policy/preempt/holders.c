// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "policy/preempt/holders.h"

int64_t held_by_job(const struct live_node *node, size_t index, int resource)
{
	uint64_t job = node->jobs[index].id.job;
	int64_t amount = 0;

	while (index > 0 && node->jobs[index - 1].id.job == job)
		index--;
	for (; index < node->job_count && node->jobs[index].id.job == job; index++)
		amount += node->jobs[index].order.holds.of[resource];
	return amount;
}

/* Among equals the older stays ahead. */
static void add_holder(struct holders *holders, struct holder holder)
{
	size_t place = ARRAY_SIZE(holders->largest);

	holders->count++;
	holders->total += holder.amount;
	for (; place > 0 && holders->largest[place - 1].amount < holder.amount; place--)
		if (place < ARRAY_SIZE(holders->largest))
			holders->largest[place] = holders->largest[place - 1];
	if (place < ARRAY_SIZE(holders->largest))
		holders->largest[place] = holder;
}

struct holders find_holders(const struct live_node *node, int resource)
{
	struct holders holders = { 0 };

	for (size_t i = 0; i < node->job_count; i++) {
		struct holder holder = { node->jobs[i].id.job, 0 };

		if (i == 0 || node->jobs[i - 1].id.job != holder.job)
			holder.amount = held_by_job(node, i, resource);
		if (holder.amount > 0)
			add_holder(&holders, holder);
	}
	return holders;
}
