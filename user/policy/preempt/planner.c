// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* "The round", "Choosing containers" and "The wait before a kill" of docs/planner.md. */

#include "policy/preempt/stages.h"

/* The choice of containers for one queue in one partition. */
struct choice {
	struct round *round;
	const struct queue_plan *plan;
	const struct allotment **planned; /* the queue's, by partition; NULL where it is not */
	struct amount goal;
	struct amount *running; /* by user */
	bool finished;
};

static float used_ratio(const struct calculator *partition, struct amount used, struct amount base)
{
	if (partition->kind == CALCULATOR_MEMORY)
		return (float)used.of[RESOURCE_MEMORY] / (float)base.of[RESOURCE_MEMORY];
	return (float)amount_share(partition, used) / (float)amount_share(partition, base);
}

static enum queue_verdict judge(const struct round *round, const struct calculator *partition,
				const struct queue_plan *plan)
{
	const struct allotment *allotment = plan->allotment;
	struct amount base =
		amount_max(partition, allotment->guaranteed, round->settings->minimum_allocation);

	if (plan->queue->preemption_disabled)
		return QUEUE_DISABLED;
	if (plan->queue->app_count < 2)
		return QUEUE_ONE_APP;
	if (!amount_above_zero(partition, allotment->pending) &&
	    !amount_above(partition, allotment->used, allotment->guaranteed))
		return QUEUE_NO_DEMAND;
	if (used_ratio(partition, allotment->used, base) < round->settings->minimum_threshold)
		return QUEUE_BELOW_THRESHOLD;
	return QUEUE_PLANNED;
}

static void plan_queue(const struct round *round, struct amount total, struct queue_plan *plan)
{
	struct calculator partition = round->cluster;

	partition.total = total;
	rank_apps(round, plan);
	plan->verdict = judge(round, &partition, plan);
	if (plan->verdict != QUEUE_PLANNED)
		return;
	share_out(round, plan);
	match_need_to_spare(round, plan);
	discount_selected(&partition, plan);
}

static bool reaches_user_limit(const struct choice *choice, uint32_t user,
			       const struct container *container)
{
	const struct allotment *there = choice->planned[container->partition];

	return choice->round->settings->order_policy == USERLIMIT_FIRST && there &&
		!amount_above(&choice->round->cluster,
			      amount_subtract(choice->running[user], container->size),
			      there->user_limits[user]);
}

static bool serves_goal(const struct choice *choice, struct amount size)
{
	const struct calculator *cluster = &choice->round->cluster;

	if (amount_count_positive(cluster, choice->goal) == 0 ||
	    amount_count_positive(cluster, amount_subtract(size, choice->round->budget)) > 0)
		return false;
	if (choice->round->settings->conservative_drf)
		return amount_all_positive(cluster, choice->goal);
	return amount_above(cluster, amount_positive(choice->goal),
			    amount_positive(amount_subtract(choice->goal, size)));
}

static int least_important_first(const void *left, const void *right)
{
	const struct container *a = *(void *const *)left, *b = *(void *const *)right;

	return COMPARE(b->priority, a->priority) ?: COMPARE(b->id, a->id);
}

static void choose_from_app(struct choice *choice, const struct app *app)
{
	AUTO_FREE void **order = xcalloc(app->container_count, sizeof(void *));
	struct amount *running = &choice->running[app->user];

	for (size_t i = 0; i < app->container_count; i++)
		order[i] = &app->containers[i];
	qsort(order, app->container_count, sizeof(void *), least_important_first);
	for (size_t i = 0; i < app->container_count && !choice->finished; i++) {
		struct container *container = order[i];

		if (container->selected || container->chosen || container->killable ||
		    container->master)
			continue;
		if (reaches_user_limit(choice, app->user, container))
			return;
		if (container->partition != choice->plan->allotment->partition ||
		    !serves_goal(choice, container->size))
			continue;
		container->chosen = true;
		choice->goal = amount_subtract(choice->goal, container->size);
		choice->round->budget = amount_subtract(choice->round->budget, container->size);
		*running = amount_subtract(*running, container->size);
		choice->finished = !amount_above_zero(&choice->round->cluster, choice->goal);
	}
}

static void choose_containers(struct round *round, const struct queue_plan *plan,
			      const struct allotment **planned)
{
	const struct app_queue *queue = plan->queue;
	AUTO_FREE struct amount *running = xcalloc(queue->user_count, sizeof(*running));
	struct choice choice = { round, plan, planned, .running = running };

	for (size_t i = 0; i < queue->user_count; i++)
		running[i] = plan->users[i].used;
	for (size_t i = 0; i < queue->app_count; i++)
		choice.goal = amount_add(choice.goal, plan->apps[i].take);
	for (size_t i = queue->app_count; i-- > 0 && !choice.finished;)
		if (!amount_is_zero(plan->apps[i].take))
			choose_from_app(&choice, plan->apps[i].app);
}

/* Forgets an earlier round's choice, and gives the size of what is selected. */
static struct amount reset_containers(const struct app_queue *queue)
{
	struct amount selected = NO_AMOUNT;

	for (size_t i = 0; i < queue->app_count; i++) {
		for (size_t j = 0; j < queue->apps[i].container_count; j++) {
			struct container *container = &queue->apps[i].containers[j];

			container->chosen = false;
			if (container->selected)
				selected = amount_add(selected, container->size);
		}
	}
	return selected;
}

static struct round begin_round(const struct snapshot *snapshot)
{
	struct round round = {
		.settings = &snapshot->settings,
		.cluster = { snapshot->settings.calculator, snapshot->resource_count, NO_AMOUNT },
	};

	for (size_t i = 0; i < snapshot->partition_count; i++)
		round.cluster.total =
			amount_add(round.cluster.total, snapshot->partition_totals[i]);
	round.budget =
		amount_scale(round.cluster.total, round.settings->total_preemption_per_round);
	for (size_t i = 0; i < snapshot->queue_count; i++)
		round.budget =
			amount_subtract(round.budget, reset_containers(&snapshot->queues[i]));
	return round;
}

static int by_partition_then_queue(const void *left, const void *right)
{
	const struct queue_plan *a = left, *b = right;

	return COMPARE(a->allotment->partition, b->allotment->partition) ?:
		COMPARE(a->queue, b->queue);
}

static void list_plans(const struct snapshot *snapshot, struct round_plan *plan)
{
	for (size_t i = 0; i < snapshot->queue_count; i++) {
		const struct app_queue *queue = &snapshot->queues[i];

		for (size_t j = 0; j < queue->allotment_count; j++)
			ARRAY_APPEND(plan->queues, plan->count,
				     (struct queue_plan){ .queue = queue,
							  .allotment = &queue->allotments[j] });
	}
	if (plan->queues)
		qsort(plan->queues, plan->count, sizeof(*plan->queues), by_partition_then_queue);
}

void plan_round(struct snapshot *snapshot, struct round_plan *ret)
{
	struct round round = begin_round(snapshot);
	size_t width = snapshot->partition_count;
	AUTO_FREE const struct allotment **planned =
		xcalloc(snapshot->queue_count * width, sizeof(const struct allotment *));

	*ret = (struct round_plan){ .budget = round.budget };
	list_plans(snapshot, ret);
	for (size_t i = 0; i < ret->count; i++) {
		struct queue_plan *plan = &ret->queues[i];
		size_t partition = plan->allotment->partition;

		plan_queue(&round, snapshot->partition_totals[partition], plan);
		if (plan->verdict == QUEUE_PLANNED)
			planned[(plan->queue - snapshot->queues) * width + partition] =
				plan->allotment;
	}
	for (size_t i = 0; i < ret->count; i++) {
		const struct queue_plan *plan = &ret->queues[i];

		choose_containers(&round, plan, &planned[(plan->queue - snapshot->queues) * width]);
	}
}

void round_plan_free(struct round_plan *plan)
{
	for (size_t i = 0; i < plan->count; i++) {
		free(plan->queues[i].apps);
		free(plan->queues[i].users);
	}
	free(plan->queues);
}

enum mark_action mark_advance(uint64_t *mark_ns, bool chosen, uint64_t now_ns, uint64_t wait_ns)
{
	if (*mark_ns == NO_VALUE) {
		if (!chosen)
			return MARK_NOTHING;
		*mark_ns = now_ns;
		return MARK_WARN;
	}
	if (chosen && *mark_ns + wait_ns <= now_ns) {
		*mark_ns = NO_VALUE;
		return MARK_KILL;
	}
	if (*mark_ns + 2 * wait_ns < now_ns)
		*mark_ns = NO_VALUE;
	return MARK_NOTHING;
}

void snapshot_free(struct snapshot *snapshot)
{
	for (size_t i = 0; i < snapshot->queue_count; i++) {
		struct app_queue *queue = &snapshot->queues[i];

		for (size_t j = 0; j < queue->app_count; j++) {
			free(queue->apps[j].pending);
			free(queue->apps[j].containers);
		}
		for (size_t j = 0; j < queue->allotment_count; j++)
			free(queue->allotments[j].user_limits);
		free(queue->apps);
		free(queue->allotments);
	}
	free(snapshot->queues);
	free(snapshot->partition_totals);
}
