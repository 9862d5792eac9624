// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Puts each queue to the planner, and lists possible victims with its proposals in mind. */

#include "policy/preempt/ledger.h"

struct amount wanted_back(const struct ledger *ledger, const struct queue_account *queue,
			  member_viewer *view)
{
	struct amount demand = NO_AMOUNT;

	for (size_t i = 0; i < ledger->waiter_count; i++)
		if (ledger->waiters[i]->queue != queue && ledger->waiters[i]->within_guarantee)
			demand = amount_add(demand, view(ledger->waiters[i]).pending);
	return amount_clip(amount_positive(amount_subtract(queue->total.used, queue->total.limit)),
			   demand);
}

/* A container's id is its step's number, so a job's later steps go first. */
static void add_member(const struct member *member, struct planner_view view, struct app *app,
		       struct allotment *allotment)
{
	struct container *container = &view.container;

	view.pending = amount_in_shares(view.pending);
	app->pending->amount = amount_add(app->pending->amount, view.pending);
	allotment->pending = amount_add(allotment->pending, view.pending);
	if (amount_is_zero(container->size))
		return;
	container->id = (int64_t)member->job->id.step;
	container->master |= member->job->protected;
	container->size = amount_in_shares(container->size);
	ARRAY_APPEND(app->containers, app->container_count, *container);
	allotment->used = amount_add(allotment->used, container->size);
	if (container->selected)
		allotment->inter_queue_target =
			amount_add(allotment->inter_queue_target, container->size);
}

static struct snapshot empty_snapshot(const struct queue_account *queue)
{
	struct allotment *allotment = xcalloc(1, sizeof(*allotment));
	struct snapshot snapshot = {
		.settings = queue->rules->planner,
		.resource_count = queue->calculator.resource_count,
		.partition_totals = xcalloc(1, sizeof(struct amount)),
		.partition_count = 1,
		.queues = xcalloc(1, sizeof(struct app_queue)),
		.queue_count = 1,
	};

	snapshot.partition_totals[0] = queue->calculator.total;
	snapshot.queues[0] =
		(struct app_queue){ .fair = queue->rules->fair,
				    .preemption_disabled = queue->rules->action == ACTION_NONE,
				    .user_count = queue->user_count,
				    .allotments = allotment,
				    .allotment_count = 1 };
	allotment->guaranteed = queue->total.limit;
	allotment->user_limits = xcalloc(queue->user_count, sizeof(struct amount));
	for (size_t i = 0; i < queue->user_count; i++)
		allotment->user_limits[i] = queue->users[i].limit;
	return snapshot;
}

struct member **describe_queue(const struct ledger *ledger, const struct queue_account *queue,
			       member_viewer *view, struct snapshot *ret)
{
	struct member **firsts = xcalloc(ledger->node->job_count, sizeof(struct member *));
	struct app_queue *own;

	*ret = empty_snapshot(queue);
	own = ret->queues;
	own->apps = xcalloc(ledger->node->job_count, sizeof(*own->apps));
	own->allotments->inter_queue_target = queue->wanted_back;
	for (size_t i = 0; i < ledger->node->job_count; i++) {
		struct member *member = &ledger->members[i];
		int64_t job = (int64_t)member->job->id.job;

		if (member->queue != queue)
			continue;
		if (own->app_count == 0 || own->apps[own->app_count - 1].id != job) {
			firsts[own->app_count] = member;
			own->apps[own->app_count++] =
				(struct app){ .id = job,
					      .priority = member->job->priority,
					      .user = member->user->number,
					      .pending = xcalloc(1, sizeof(struct demand)),
					      .pending_count = 1 };
		}
		add_member(member, view(member), &own->apps[own->app_count - 1], own->allotments);
	}
	return firsts;
}

struct member *member_of_container(struct member *first, const struct container *container)
{
	while ((int64_t)first->job->id.step != container->id)
		first++;
	return first;
}

static struct planner_view as_found(const struct member *member)
{
	return (struct planner_view){ { .size = member->holds }, member->need };
}

static void ask_planner(struct ledger *ledger, const struct queue_account *queue)
{
	CLEANUP(snapshot_free) struct snapshot snapshot = { 0 };
	AUTO_FREE struct member **firsts = describe_queue(ledger, queue, as_found, &snapshot);

	plan_round(&snapshot, NULL, NULL);
	for (size_t i = 0; i < snapshot.queues->app_count; i++) {
		const struct app *app = &snapshot.queues->apps[i];

		for (size_t j = 0; j < app->container_count; j++)
			member_of_container(firsts[i], &app->containers[j])->proposed =
				app->containers[j].chosen;
	}
}

/* Those already frozen lose least, and then those already warned. */
static int disturbance(const struct sched_job *job)
{
	if (job->phase != PHASE_RUNNING)
		return 0;
	return job->notes.cause != CAUSE_NONE ? 1 : 2;
}

static bool yields_before_priority(const struct member *member)
{
	return member->queue->rules->planner.order_policy == USERLIMIT_FIRST &&
		member->user->fullness > 1;
}

static int least_deserving_first(const void *left, const void *right)
{
	const struct member *a = *(struct member *const *)left, *b = *(struct member *const *)right;
	const int keys[] = {
		COMPARE(disturbance(a->job), disturbance(b->job)),
		COMPARE(b->queue->total.fullness > 1, a->queue->total.fullness > 1),
		COMPARE(yields_before_priority(b), yields_before_priority(a)),
		COMPARE(a->job->priority, b->job->priority),
		COMPARE(b->proposed, a->proposed),
		COMPARE(b->user->fullness, a->user->fullness),
	};

	for (size_t i = 0; i < ARRAY_SIZE(keys); i++)
		if (keys[i])
			return keys[i];
	return COMPARE(b, a);
}

void list_candidates(struct ledger *ledger)
{
	if (ledger->candidates)
		return;
	for (size_t i = 0; i < ledger->node->queue_count; i++)
		ledger->queues[i].wanted_back = wanted_back(ledger, &ledger->queues[i], as_found);
	ledger->candidates = xcalloc(ledger->node->job_count, sizeof(struct member *));
	for (size_t i = 0; i < ledger->node->job_count; i++) {
		struct member *member = &ledger->members[i];

		if (member->queue && member->queue->rules->action != ACTION_NONE &&
		    !member->job->protected && !amount_is_zero(member->holds))
			ledger->candidates[ledger->candidate_count++] = member;
	}
}

void rank_candidates(struct ledger *ledger)
{
	if (ledger->candidates_ranked)
		return;
	ledger->candidates_ranked = true;
	list_candidates(ledger);
	for (size_t i = 0; i < ledger->node->queue_count; i++)
		if (ledger->queues[i].user_count > 0)
			ask_planner(ledger, &ledger->queues[i]);
	qsort(ledger->candidates, ledger->candidate_count, sizeof(struct member *),
	      least_deserving_first);
}
