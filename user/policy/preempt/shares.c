// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* "App order" and "Ideal shares" of docs/reference/planner.md. */

#include "policy/preempt/stages.h"

/* Apps are sorted by these keys, the first being the most significant. */
struct rank {
	int64_t keys[4];
	size_t app;
};

static int compare_ranks(const void *left, const void *right)
{
	const struct rank *a = left, *b = right;

	for (size_t i = 0; i < ARRAY_SIZE(a->keys); i++)
		if (a->keys[i] != b->keys[i])
			return COMPARE(a->keys[i], b->keys[i]);
	return 0;
}

struct user_use {
	struct amount amount;
	size_t user;
};

static int compare_use(const void *a, const void *b, void *calculator)
{
	return amount_compare(calculator, ((const struct user_use *)a)->amount,
			      ((const struct user_use *)b)->amount);
}

/* Numbers the users by their use, masters aside. Users that tie get the same number. */
static int64_t *grade_users(const struct round *round, const struct queue_plan *plan)
{
	size_t count = plan->queue->user_count;
	AUTO_FREE struct user_use *uses = xcalloc(count, sizeof(*uses));
	int64_t *grades = xcalloc(count, sizeof(*grades));
	struct calculator cluster = round->cluster;

	for (size_t i = 0; i < count; i++) {
		uses[i].amount = amount_subtract(plan->users[i].used, plan->users[i].masters);
		uses[i].user = i;
	}
	qsort_r(uses, count, sizeof(*uses), compare_use, &cluster);
	for (size_t i = 1; i < count; i++)
		grades[uses[i].user] = grades[uses[i - 1].user] +
			(compare_use(&uses[i - 1], &uses[i], &cluster) != 0);
	return grades;
}

/*
 * Merging the lines of tied users by the smallest front id is the same as sorting by the largest
 * id so far in each line: an app leaves straight after the larger id that held it up.
 */
static void rank_fairly(const struct round *round, const struct queue_plan *plan,
			const int64_t *memory, struct rank *ranks)
{
	const struct app_queue *queue = plan->queue;
	AUTO_FREE int64_t *grades = grade_users(round, plan);
	int64_t largest_id = 0;

	for (size_t i = 0; i < queue->app_count; i++)
		ranks[i] =
			(struct rank){ { queue->apps[i].user, memory[i], queue->apps[i].id }, i };
	qsort(ranks, queue->app_count, sizeof(*ranks), compare_ranks);
	for (size_t i = 0; i < queue->app_count; i++) {
		const struct app *app = &queue->apps[ranks[i].app];
		bool same_line = i > 0 && queue->apps[ranks[i - 1].app].user == app->user;

		largest_id = same_line ? MAX(largest_id, app->id) : app->id;
		ranks[i] = (struct rank){ { grades[app->user], largest_id, (int64_t)i },
					  ranks[i].app };
	}
}

/* Returns the memory that the app uses over all partitions. */
static int64_t sum_containers(struct app_share *share, uint32_t partition)
{
	int64_t memory = 0;

	for (size_t i = 0; i < share->app->container_count; i++) {
		const struct container *container = &share->app->containers[i];

		memory += MIN(container->size.of[RESOURCE_MEMORY], INT64_MAX - memory);
		if (container->partition != partition)
			continue;
		share->used = amount_add(share->used, container->size);
		if (container->master)
			share->masters = amount_add(share->masters, container->size);
		if (container->selected)
			share->selected = amount_add(share->selected, container->size);
	}
	return memory;
}

/* Moves each app to its rank, a cycle of the permutation at a time. */
static void rearrange(struct app_share *apps, struct rank *ranks, size_t count)
{
	for (size_t start = 0; start < count; start++) {
		struct app_share first = apps[start];

		for (size_t place = start; ranks[place].app != place;) {
			size_t from = ranks[place].app;

			apps[place] = from == start ? first : apps[from];
			ranks[place].app = place;
			place = from;
		}
	}
}

void rank_apps(const struct round *round, struct queue_plan *plan)
{
	const struct app_queue *queue = plan->queue;
	AUTO_FREE struct rank *ranks = xcalloc(queue->app_count, sizeof(*ranks));
	AUTO_FREE int64_t *memory = xcalloc(queue->app_count, sizeof(*memory));

	plan->apps = xcalloc(queue->app_count, sizeof(*plan->apps));
	plan->users = xcalloc(queue->user_count, sizeof(*plan->users));
	for (size_t i = 0; i < queue->user_count; i++)
		plan->users[i].limit = user_limit_in(round->settings, queue, plan->allotment, i);
	for (size_t i = 0; i < queue->app_count; i++) {
		struct app *app = &queue->apps[i];
		struct user_share *user = &plan->users[app->user];

		plan->apps[i].app = app;
		memory[i] = sum_containers(&plan->apps[i], plan->allotment->partition);
		user->used = amount_add(user->used, plan->apps[i].used);
		user->masters = amount_add(user->masters, plan->apps[i].masters);
		/* The complement reverses the order and, unlike negation, cannot overflow. */
		ranks[i] = (struct rank){ { ~app->priority, app->id }, i };
	}
	if (queue->fair && round->settings->order_policy == USERLIMIT_FIRST)
		rank_fairly(round, plan, memory, ranks);
	qsort(ranks, queue->app_count, sizeof(*ranks), compare_ranks);
	rearrange(plan->apps, ranks, queue->app_count);
}

static struct amount pending_in(const struct app *app, uint32_t partition)
{
	for (size_t i = 0; i < app->pending_count; i++)
		if (app->pending[i].partition == partition)
			return app->pending[i].amount;
	return NO_AMOUNT;
}

static void give_ideal(const struct round *round, struct queue_plan *plan, struct app_share *share,
		       struct amount *pool)
{
	const struct calculator *cluster = &round->cluster;
	struct user_share *user = &plan->users[share->app->user];
	struct amount held, wanted;

	if (!amount_above_zero(cluster, *pool) ||
	    (round->settings->conservative_drf && !amount_all_positive(cluster, *pool))) {
		share->selected = NO_AMOUNT;
		return;
	}
	user->selected = amount_add(user->selected, share->selected);
	if (!amount_above(cluster, user->cap, user->given))
		return;
	held = amount_subtract(amount_subtract(share->used, share->masters), share->selected);
	wanted = amount_add(held, pending_in(share->app, plan->allotment->partition));
	wanted = amount_min(cluster, wanted, amount_subtract(user->cap, user->given));
	share->ideal = amount_min(cluster, *pool, wanted);
	user->given = amount_add(user->given, share->ideal);
	*pool = amount_deduct(*pool, share->ideal);
	if (amount_above(cluster, share->ideal, held))
		share->need = amount_subtract(share->ideal, held);
}

static struct amount room_to_preempt(const struct round *round, const struct allotment *allotment)
{
	struct amount room =
		amount_scale(allotment->guaranteed, round->settings->max_allowable_limit);

	if (amount_above(&round->cluster, room, allotment->inter_queue_target))
		room = amount_subtract(room, allotment->inter_queue_target);
	else
		room = NO_AMOUNT;
	return amount_min(&round->cluster, room, round->budget);
}

static void find_spare(const struct round *round, struct app_share *share, struct amount *room)
{
	const struct calculator *cluster = &round->cluster;
	struct amount excess;

	if (!amount_above_zero(cluster, *room) || !amount_above_zero(cluster, share->used))
		return;
	excess = amount_subtract(share->used, share->ideal);
	excess = amount_deduct(amount_deduct(excess, share->selected), share->masters);
	if (round->settings->order_policy == USERLIMIT_FIRST)
		excess = amount_deduct(excess, round->settings->minimum_allocation);
	share->spare = amount_min(cluster, amount_max(cluster, excess, NO_AMOUNT), *room);
	*room = amount_deduct(*room, share->spare);
}

void share_out(const struct round *round, struct queue_plan *plan)
{
	const struct allotment *allotment = plan->allotment;
	struct amount pool = amount_subtract(allotment->used, allotment->inter_queue_target);
	struct amount room = room_to_preempt(round, allotment);

	for (size_t i = 0; i < plan->queue->user_count; i++) {
		struct user_share *user = &plan->users[i];

		user->cap = amount_subtract(user->limit, user->masters);
		pool = amount_subtract(pool, user->masters);
	}
	for (size_t i = 0; i < plan->queue->app_count; i++)
		give_ideal(round, plan, &plan->apps[i], &pool);
	for (size_t i = plan->queue->app_count; i-- > 0;)
		find_spare(round, &plan->apps[i], &room);
}
