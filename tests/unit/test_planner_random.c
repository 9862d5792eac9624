// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The planner gives the same takes and victims as the literal rules, over seeded snapshots. */

#include "support/literal_planner.h"
#include "support/testing.h"

#define SNAPSHOTS 6000

struct shape {
	struct random random;
	int64_t apps, users, priorities, size, selected_percent;
	int64_t next_id;
};

static int64_t up_to(struct shape *shape, int64_t high)
{
	return random_between(&shape->random, 0, high);
}

static bool chance(struct shape *shape, int64_t percent)
{
	return up_to(shape, 99) < percent;
}

static struct amount some_amount(struct shape *shape, const struct snapshot *snapshot, int64_t high)
{
	struct amount amount = NO_AMOUNT;

	for (int i = 0; i < snapshot->resource_count; i++)
		amount.of[i] = up_to(shape, high);
	return amount;
}

static void make_app(struct shape *shape, const struct snapshot *snapshot, struct app_queue *queue,
		     struct app *app)
{
	size_t count = chance(shape, 30) ? 0 : up_to(shape, 6), shift = up_to(shape, 6);

	app->user = up_to(shape, shape->users - 1);
	app->priority = up_to(shape, shape->priorities);
	app->containers = xcalloc(count, sizeof(struct container));
	for (size_t i = 0; i < count; i++) {
		struct container *container = &app->containers[app->container_count++];
		struct amount *used;

		container->id = (int64_t)((i + shift) % count);
		container->priority = up_to(shape, 2);
		container->partition = up_to(shape, (int64_t)snapshot->partition_count - 1);
		container->master = chance(shape, 8);
		container->selected = chance(shape, shape->selected_percent);
		container->killable = chance(shape, 3);
		container->size = some_amount(
			shape, snapshot, container->selected ? 1 + shape->size / 8 : shape->size);
		used = &queue->allotments[container->partition].used;
		*used = amount_add(*used, container->size);
	}
	for (uint32_t i = 0; i < snapshot->partition_count; i++)
		if (chance(shape, 50))
			ARRAY_APPEND(app->pending, app->pending_count,
				     (struct demand){
					     i, some_amount(shape, snapshot, 5 * shape->size) });
}

/* Every other user is just over the limit, and soon done; the rest may want the whole pool. */
static void tighten_limits(struct shape *shape, const struct app_queue *queue,
			   struct allotment *allotment)
{
	for (int64_t user = 0; user < shape->users; user++) {
		struct amount used = NO_AMOUNT;

		for (const struct app *app = queue->apps; app < queue->apps + queue->app_count;
		     app++)
			for (size_t i = 0; app->user == user && i < app->container_count; i++)
				if (app->containers[i].partition == allotment->partition)
					used = amount_add(used, app->containers[i].size);
		allotment->user_limits[user] =
			user % 2 ? allotment->used : amount_scale(used, 0.97F);
	}
}

static void finish_allotment(struct shape *shape, struct snapshot *snapshot,
			     struct app_queue *queue, uint32_t partition)
{
	struct allotment *allotment = &queue->allotments[partition];
	struct amount *total = &snapshot->partition_totals[partition];

	allotment->partition = partition;
	allotment->guaranteed = amount_scale(allotment->used, (float)up_to(shape, 20) / 10);
	allotment->pending = some_amount(shape, snapshot, 5);
	if (chance(shape, 25))
		allotment->inter_queue_target = some_amount(shape, snapshot, shape->size);
	allotment->user_limits = xcalloc(shape->users, sizeof(struct amount));
	for (int64_t i = 0; i < shape->users; i++)
		allotment->user_limits[i] = amount_scale(
			allotment->used, (float)(3 + up_to(shape, 15)) / 10 / (float)shape->users);
	if (chance(shape, 50))
		tighten_limits(shape, queue, allotment);
	if (!chance(shape, 4))
		*total = amount_add(*total, allotment->used);
}

static void make_queue(struct shape *shape, struct snapshot *snapshot, struct app_queue *queue)
{
	queue->fair = chance(shape, 50);
	queue->preemption_disabled = chance(shape, 3);
	queue->user_count = shape->users;
	queue->allotment_count = snapshot->partition_count;
	queue->allotments = xcalloc(queue->allotment_count, sizeof(struct allotment));
	queue->app_count = 1 + up_to(shape, shape->apps);
	queue->apps = xcalloc(queue->app_count, sizeof(struct app));
	for (size_t i = 0; i < queue->app_count; i++) {
		size_t other = up_to(shape, (int64_t)i);

		make_app(shape, snapshot, queue, &queue->apps[i]);
		queue->apps[i].id = queue->apps[other].id;
		queue->apps[other].id = shape->next_id++;
	}
	for (uint32_t i = 0; i < snapshot->partition_count; i++)
		finish_allotment(shape, snapshot, queue, i);
}

/* Returns the number of apps. */
static size_t make_snapshot(uint64_t seed, struct snapshot *snapshot)
{
	struct shape shape = { .random = { seed } };
	struct planner_settings *settings = &snapshot->settings;

	shape.apps = chance(&shape, 20) ? 60 : 8;
	shape.users = 1 + up_to(&shape, chance(&shape, 70) ? 3 : 12);
	shape.priorities = up_to(&shape, 3);
	shape.size = chance(&shape, 50) ? 4 : 100;
	shape.selected_percent = chance(&shape, 50) ? 0 : up_to(&shape, 40);
	snapshot->resource_count = 2 + (int)up_to(&shape, 1);
	settings->calculator = up_to(&shape, 1);
	settings->order_policy = up_to(&shape, 1);
	settings->total_preemption_per_round = chance(&shape, 70) ? 1 : 0.2F;
	settings->max_allowable_limit = chance(&shape, 70) ? 1 : 0.3F;
	settings->minimum_threshold = (float)up_to(&shape, 7) / 10;
	settings->conservative_drf = chance(&shape, 50);
	settings->minimum_allocation = some_amount(&shape, snapshot, 1);
	snapshot->partition_count = 1 + chance(&shape, 30);
	snapshot->partition_totals = xcalloc(snapshot->partition_count, sizeof(struct amount));
	snapshot->queue_count = 1 + chance(&shape, 30);
	snapshot->queues = xcalloc(snapshot->queue_count, sizeof(struct app_queue));
	for (size_t i = 0; i < snapshot->queue_count; i++)
		make_queue(&shape, snapshot, &snapshot->queues[i]);
	return shape.next_id;
}

/* Returns how many victims the app has. */
static size_t compare_app(uint64_t seed, const struct app *app, const struct app *expected)
{
	size_t victims = 0;

	for (size_t i = 0; i < app->container_count; i++) {
		if (app->containers[i].chosen != expected->containers[i].chosen)
			fail_msg("seed %" PRIu64 ": the victims of app %" PRId64 " differ", seed,
				 app->id);
		victims += app->containers[i].chosen;
	}
	return victims;
}

struct comparison {
	uint64_t seed;
	const struct snapshot *snapshot;
	const struct amount *takes; /* by app, then by partition */
	size_t plans;
};

static void compare_takes(const struct queue_plan *plan, void *context)
{
	struct comparison *expected = context;

	expected->plans++;
	for (size_t i = 0; i < plan->queue->app_count; i++) {
		const struct app *app = plan->apps[i].app;
		size_t cell =
			app->id * expected->snapshot->partition_count + plan->allotment->partition;

		if (!amount_is_zero(amount_subtract(plan->apps[i].take, expected->takes[cell])))
			fail_msg("seed %" PRIu64 ": the take of app %" PRId64 " differs",
				 expected->seed, app->id);
	}
}

static size_t compare_with_literal(uint64_t seed)
{
	CLEANUP(snapshot_free) struct snapshot fast = { 0 }, literal = { 0 };
	size_t apps = make_snapshot(seed, &fast), victims = 0, allotments = 0;
	AUTO_FREE struct amount *takes = xcalloc(apps * fast.partition_count, sizeof(*takes));
	struct comparison comparison = { seed, &fast, takes, 0 };

	make_snapshot(seed, &literal);
	literal_round(&literal, takes);
	plan_round(&fast, compare_takes, &comparison);
	for (size_t i = 0; i < fast.queue_count; i++) {
		allotments += fast.queues[i].allotment_count;
		for (size_t j = 0; j < fast.queues[i].app_count; j++)
			victims += compare_app(seed, &fast.queues[i].apps[j],
					       &literal.queues[i].apps[j]);
	}
	assert_int_equal(comparison.plans, allotments);
	return victims;
}

static void test_same_as_the_literal_rules(void **state)
{
	size_t with_victims = 0;

	for (uint64_t seed = 1; seed <= SNAPSHOTS; seed++)
		with_victims += compare_with_literal(seed) > 0;
	assert_in_range(with_victims, SNAPSHOTS / 4, SNAPSHOTS);
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(test_same_as_the_literal_rules) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}
