// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The order in which waiting and suspended jobs are served. See docs/reference/preemption.md. */

#include "policy/preempt/ledger.h"

#define MEMBER(pointer) (*(struct member *const *)(pointer))

static int by_priority_then_age(const void *left, const void *right)
{
	const struct member *a = MEMBER(left), *b = MEMBER(right);

	return COMPARE(b->job->priority, a->job->priority) ?: COMPARE(a, b);
}

static int within_queues(const void *left, const void *right)
{
	const struct member *a = MEMBER(left), *b = MEMBER(right);
	int priority = COMPARE(b->job->priority, a->job->priority);
	int share = COMPARE(b->within_share, a->within_share);

	if (a->queue != b->queue)
		return COMPARE(a->queue, b->queue);
	if (a->queue->rules->planner.order_policy == USERLIMIT_FIRST)
		return share ?: priority ?: COMPARE(a, b);
	return priority ?: share ?: COMPARE(a, b);
}

/* Merges the queues by the priority and age of their fronts, keeping each in its order. */
static int across_queues(const void *left, const void *right)
{
	const struct member *a = MEMBER(left), *b = MEMBER(right);

	return COMPARE(b->job->notes.owed, a->job->notes.owed)	     ?:
		COMPARE(b->within_guarantee, a->within_guarantee)    ?:
		by_priority_then_age(&a->held_up_by, &b->held_up_by) ?:
								       COMPARE(a->turn, b->turn);
}

/*
 * A waiter is within its user's share if that holds with the user's earlier waiters started too.
 * One that is larger than the whole share never is, so it counts as such once it is overdue.
 */
static void rank_in_share(struct member *waiter)
{
	struct account *user = waiter->user;
	struct amount wanted = amount_add(user->queued, waiter->need);
	struct amount alone = amount_add(waiter->need, waiter->holds);

	if (user->ranking_closed)
		return;
	if (amount_above(&waiter->queue->calculator, alone, user->limit)) {
		waiter->within_share = waiter->overdue;
	} else if (share_allows(waiter, wanted)) {
		waiter->within_share = true;
		user->queued = wanted;
	}
	/* A user's later jobs may not get around one that may not be passed. */
	user->ranking_closed =
		!waiter->within_share && (waiter->overdue || waiter->job->phase == PHASE_FROZEN);
}

static void rank_in_guarantee(struct member *waiter)
{
	struct account *total = &waiter->queue->total;

	total->queued = amount_add(total->queued, waiter->need);
	total->ranking_closed |= !guarantee_allows(waiter->queue, total->queued);
	waiter->within_guarantee = !total->ranking_closed;
}

void rank_waiters(struct ledger *ledger)
{
	const struct live_node *node = ledger->node;
	struct member **waiters = xcalloc(node->job_count, sizeof(struct member *));
	size_t length = 0;

	for (size_t i = 0; i < node->job_count; i++) {
		struct member *member = &ledger->members[i];
		enum phase phase = member->job->phase;

		if (!member->queue || (phase != PHASE_WAITING && phase != PHASE_FROZEN))
			continue;
		member->overdue = subtract_or_zero(node->now_ns, member->job->since_ns) >=
			member->queue->rules->pass_ns;
		waiters[length++] = member;
	}
	qsort(waiters, length, sizeof(struct member *), by_priority_then_age);
	for (size_t i = 0; i < length; i++)
		rank_in_share(waiters[i]);
	qsort(waiters, length, sizeof(struct member *), within_queues);
	for (size_t i = 0; i < length; i++) {
		struct member *ahead = i > 0 && waiters[i - 1]->queue == waiters[i]->queue ?
			waiters[i - 1]->held_up_by :
			NULL;

		waiters[i]->turn = i;
		waiters[i]->held_up_by =
			ahead && by_priority_then_age(&ahead, &waiters[i]) > 0 ? ahead : waiters[i];
		rank_in_guarantee(waiters[i]);
	}
	qsort(waiters, length, sizeof(struct member *), across_queues);
	ledger->waiters = waiters;
	ledger->waiter_count = length;
}
