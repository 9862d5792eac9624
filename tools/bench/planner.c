// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* One round of the preemption planner over 10,000 apps, and over ten times as many. */

#include <sys/wait.h>

#include "base/file.h"
#include "bench.h"
#include "policy/preempt/planner.h"

#define APPS 10000
#define CONTAINERS_PER_APP 10
#define MOST_ROUNDS 11

/* In each, the older half of the apps holds everything and the newer half wants as much. */
static const struct shape {
	const char *name;
	enum calculator_kind calculator;
	enum order_policy policy;
	unsigned apps_per_user, priorities, selected_one_in;
} shapes[] = {
	{ "priorities", CALCULATOR_MEMORY, PRIORITY_FIRST, 100, 1000, 0 },
	{ "fair shares", CALCULATOR_DOMINANT, USERLIMIT_FIRST, 5, 1, 0 },
	{ "10% selected", CALCULATOR_DOMINANT, PRIORITY_FIRST, 100, 3, 10 },
};

static void fill_app(const struct shape *shape, struct app *app, struct allotment *allotment)
{
	app->container_count = 2 * (size_t)CONTAINERS_PER_APP;
	app->containers = xcalloc(app->container_count, sizeof(*app->containers));
	for (size_t i = 0; i < app->container_count; i++) {
		app->containers[i] = (struct container){
			.id = (int64_t)i,
			.priority = lrand48() % 3,
			.master = i == 0,
			.selected =
				shape->selected_one_in && lrand48() % shape->selected_one_in == 0,
			.size = { { 512 + lrand48() % 4096, 1 + lrand48() % 4 } },
		};
		allotment->used = amount_add(allotment->used, app->containers[i].size);
	}
}

static void fill_queue(const struct shape *shape, struct app_queue *queue)
{
	struct allotment *allotment = queue->allotments;

	queue->apps = xcalloc(queue->app_count, sizeof(*queue->apps));
	queue->user_count = queue->app_count / shape->apps_per_user;
	for (size_t i = 0; i < queue->app_count; i++) {
		struct app *app = &queue->apps[i];

		*app = (struct app){ (int64_t)i, lrand48() % shape->priorities,
				     .user = i / shape->apps_per_user };
		if (i < queue->app_count / 2)
			fill_app(shape, app, allotment);
		else
			ARRAY_APPEND(app->pending, app->pending_count,
				     (struct demand){ 0, { { 50000, 50 } } });
	}
	allotment->pending = allotment->guaranteed = allotment->used;
	allotment->user_limits = xcalloc(queue->user_count, sizeof(struct amount));
	for (size_t i = 0; i < queue->user_count; i++)
		allotment->user_limits[i] =
			amount_scale(allotment->used, 1 / (float)queue->user_count);
}

static void count_lenders(const struct queue_plan *plan, void *lenders)
{
	for (size_t i = 0; i < plan->queue->app_count; i++)
		*(size_t *)lenders += !amount_is_zero(plan->apps[i].take);
}

static double time_round(const struct shape *shape, size_t apps)
{
	struct allotment allotment = { 0 };
	struct app_queue queue = {
		.fair = true, .allotments = &allotment, .allotment_count = 1, .app_count = apps
	};
	struct snapshot snapshot = {
		{ shape->calculator, shape->policy, 1, 1, 0.5F, false, { { 1, 1 } } },
		2,
		&allotment.guaranteed,
		1,
		&queue,
		1,
	};
	double elapsed_ns;
	size_t lenders = 0;

	fill_queue(shape, &queue);
	elapsed_ns = process_cpu_ns(getpid());
	plan_round(&snapshot, count_lenders, &lenders);
	elapsed_ns = process_cpu_ns(getpid()) - elapsed_ns;
	if (lenders < apps / 10)
		die("the snapshot \"%s\" takes from only %zu apps", shape->name, lenders);
	return elapsed_ns / NS_PER_MS;
}

/* In a new process each time, as `ballast plan preempt` is: a warm heap would flatter small sizes.
 */
static double round_ms(const struct shape *shape, size_t apps)
{
	double ms = 0;
	int ends[2];
	pid_t child;

	if (pipe(ends) < 0)
		die("cannot make a pipe: %s", strerror(errno));
	child = fork_child();
	if (child == 0) {
		ms = time_round(shape, apps);
		_exit(write_all(ends[1], &ms, sizeof(ms)) < 0);
	}
	close(ends[1]);
	if (read(ends[0], &ms, sizeof(ms)) != sizeof(ms))
		die("the planner gave no time");
	close(ends[0]);
	waitpid(child, NULL, 0);
	return ms;
}

void bench_planner(struct bench *bench)
{
	heading(bench,
		"A round of the preemption planner, over 10,000 apps and 100,000 containers");
	for (const struct shape *shape = shapes; shape < shapes + ARRAY_SIZE(shapes); shape++) {
		AUTO_FREE char *time_label = xasprintf("%s: ms of CPU", shape->name);
		AUTO_FREE char *growth_label = xasprintf("%s: ten times the size", shape->name);
		struct samples times = { 0 }, growth = { 0 };

		for (unsigned round = 0; round < MIN(bench->rounds, MOST_ROUNDS); round++) {
			double ms = round_ms(shape, APPS);

			samples_add(&times, ms);
			samples_add(&growth, round_ms(shape, 10 * (size_t)APPS) / ms);
		}
		report(bench, time_label, &times, 100);
		report(bench, growth_label, &growth, 15);
	}
}
