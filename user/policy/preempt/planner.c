// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* "The round", "Choosing containers" and "The wait before a kill" of docs/reference/planner.md. */

#include "policy/preempt/stages.h"

/* Every queue in every partition. Only the one being worked on has its apps and users. */
struct plans {
	struct queue_plan *items; /* by partition, then by queue */
	size_t count;
};

/* The choice of containers for one queue in one partition. */
struct choice {
	struct round *round;
	const struct queue_plan *plan;
	const struct plans *plans;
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

static struct calculator calculator_of(const struct round *round, const struct snapshot *snapshot,
				       const struct allotment *allotment)
{
	struct calculator partition = round->cluster;

	partition.total = snapshot->partition_totals[allotment->partition];
	return partition;
}

static void plan_queue(const struct round *round, const struct calculator *partition,
		       struct queue_plan *plan)
{
	rank_apps(round, plan);
	if (plan->verdict != QUEUE_PLANNED)
		return;
	share_out(round, plan);
	match_need_to_spare(round, plan);
	discount_selected(partition, plan);
}

static int by_partition_then_queue(const void *left, const void *right)
{
	const struct queue_plan *a = left, *b = right;

	return COMPARE(a->allotment->partition, b->allotment->partition) ?:
		COMPARE(a->queue, b->queue);
}

/* The same queue's figures in a partition; NULL unless it is planned there. */
static const struct allotment *planned_in(const struct choice *choice, uint32_t partition)
{
	const struct queue_plan *plan = choice->plan;
	const struct allotment there = { .partition = partition };
	const struct queue_plan key = { .queue = plan->queue, .allotment = &there };

	if (partition != plan->allotment->partition)
		plan = bsearch(&key, choice->plans->items, choice->plans->count, sizeof(*plan),
			       by_partition_then_queue);
	return plan && plan->verdict == QUEUE_PLANNED ? plan->allotment : NULL;
}

static bool reaches_user_limit(const struct choice *choice, uint32_t user,
			       const struct container *container)
{
	const struct planner_settings *settings = choice->round->settings;
	const struct allotment *there = planned_in(choice, container->partition);

	return settings->order_policy == USERLIMIT_FIRST && there &&
		!amount_above(&choice->round->cluster,
			      amount_subtract(choice->running[user], container->size),
			      user_limit_in(settings, choice->plan->queue, there, user));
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
			      const struct plans *plans)
{
	const struct app_queue *queue = plan->queue;
	AUTO_FREE struct amount *running = xcalloc(queue->user_count, sizeof(*running));
	struct choice choice = { round, plan, plans, .running = running };

	for (size_t i = 0; i < queue->user_count; i++)
		running[i] = plan->users[i].used;
	for (size_t i = 0; i < queue->app_count; i++)
		choice.goal = amount_add(choice.goal, plan->apps[i].take);
	for (size_t i = queue->app_count; i-- > 0 && !choice.finished;)
		if (!amount_is_zero(plan->apps[i].take))
			choose_from_app(&choice, plan->apps[i].app);
}

static struct amount selected_in(const struct app_queue *queue)
{
	struct amount selected = NO_AMOUNT;

	for (size_t i = 0; i < queue->app_count; i++) {
		const struct app *app = &queue->apps[i];

		for (size_t j = 0; j < app->container_count; j++)
			if (app->containers[j].selected)
				selected = amount_add(selected, app->containers[j].size);
	}
	return selected;
}

static void forget_choice(const struct app_queue *queue)
{
	for (size_t i = 0; i < queue->app_count; i++)
		for (size_t j = 0; j < queue->apps[i].container_count; j++)
			queue->apps[i].containers[j].chosen = false;
}

/* `alone` is a queue with its own settings, or NULL for the round of all the others. */
static struct round begin_round(const struct snapshot *snapshot, const struct app_queue *alone)
{
	const struct planner_settings *settings = alone ? alone->own_settings : &snapshot->settings;
	struct round round = {
		.settings = settings,
		.cluster = { settings->calculator, snapshot->resource_count, NO_AMOUNT },
	};

	for (size_t i = 0; i < snapshot->partition_count; i++)
		round.cluster.total =
			amount_add(round.cluster.total, snapshot->partition_totals[i]);
	round.budget = amount_scale(round.cluster.total, settings->total_preemption_per_round);
	if (alone)
		round.budget = amount_subtract(round.budget, selected_in(alone));
	for (size_t i = 0; !alone && i < snapshot->queue_count; i++)
		if (!snapshot->queues[i].own_settings)
			round.budget =
				amount_subtract(round.budget, selected_in(&snapshot->queues[i]));
	return round;
}

struct amount round_budget(const struct snapshot *snapshot, const struct app_queue *alone)
{
	return begin_round(snapshot, alone).budget;
}

static void list_plans(const struct round *round, const struct snapshot *snapshot,
		       const struct app_queue *queue, struct plans *plans)
{
	for (size_t i = 0; i < queue->allotment_count; i++) {
		struct queue_plan plan = { .queue = queue, .allotment = &queue->allotments[i] };
		struct calculator partition = calculator_of(round, snapshot, plan.allotment);

		plan.verdict = judge(round, &partition, &plan);
		ARRAY_APPEND(plans->items, plans->count, plan);
	}
}

/* Each plan is made against the whole budget, so it can be made just before it is carried out. */
static void play_round(const struct snapshot *snapshot, const struct app_queue *alone,
		       plan_visitor *explain, void *context)
{
	const struct round whole = begin_round(snapshot, alone);
	struct round remaining = whole;
	struct plans plans = { 0 };

	if (alone)
		list_plans(&whole, snapshot, alone, &plans);
	for (size_t i = 0; !alone && i < snapshot->queue_count; i++)
		if (!snapshot->queues[i].own_settings)
			list_plans(&whole, snapshot, &snapshot->queues[i], &plans);
	if (plans.items)
		qsort(plans.items, plans.count, sizeof(*plans.items), by_partition_then_queue);
	for (size_t i = 0; i < plans.count; i++) {
		struct queue_plan plan = plans.items[i];
		struct calculator partition = calculator_of(&whole, snapshot, plan.allotment);

		plan_queue(&whole, &partition, &plan);
		choose_containers(&remaining, &plan, &plans);
		if (explain)
			explain(&plan, context);
		free(plan.apps);
		free(plan.users);
	}
	free(plans.items);
}

void plan_round(struct snapshot *snapshot, plan_visitor *explain, void *context)
{
	for (size_t i = 0; i < snapshot->queue_count; i++)
		forget_choice(&snapshot->queues[i]);
	play_round(snapshot, NULL, explain, context);
	for (size_t i = 0; i < snapshot->queue_count; i++)
		if (snapshot->queues[i].own_settings)
			play_round(snapshot, &snapshot->queues[i], explain, context);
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
		for (size_t j = 0; j < queue->allotment_count; j++) {
			free(queue->allotments[j].user_limits);
			free(queue->allotments[j].exceptions);
		}
		free(queue->own_settings);
		free(queue->weights);
		free(queue->apps);
		free(queue->allotments);
	}
	free(snapshot->queues);
	free(snapshot->partition_totals);
}
