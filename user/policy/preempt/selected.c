// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * The last step of matching: each selected container, in turn, comes off the take of every app
 * whose take is larger. Apps do not affect each other, so each goes through the containers alone,
 * a whole run of them at a time.
 *
 * A take only falls. So a container that is too large when a run begins stays too large, and if
 * what is left after all the smaller ones still exceeds each of them, they all come off. Otherwise
 * the run is split.
 */

#include "policy/preempt/stages.h"

#define RUN_PARTS 8

struct selected {
	int64_t app_id, id;
	const struct amount *size;
};

struct size_class {
	const struct amount *size;
	struct amount sum; /* of the run's containers that are no larger */
};

/* Its classes and parts are made when first needed. */
struct run {
	const struct amount *sizes;
	size_t count;
	struct size_class *classes; /* ascending */
	size_t class_count;
	struct run *parts;
};

static int compare_selected(const void *left, const void *right)
{
	const struct selected *a = left, *b = right;

	return COMPARE(a->app_id, b->app_id) ?: COMPARE(a->id, b->id);
}

static int compare_sizes(const void *a, const void *b, void *calculator)
{
	return amount_compare(calculator, *(const struct amount *)a, *(const struct amount *)b);
}

static int compare_size_pointers(const void *a, const void *b, void *calculator)
{
	return compare_sizes(*(const void *const *)a, *(const void *const *)b, calculator);
}

static void classify(struct calculator *partition, struct run *run)
{
	AUTO_FREE const struct amount **sizes = xcalloc(run->count, sizeof(const struct amount *));
	struct amount sum = NO_AMOUNT;

	for (size_t i = 0; i < run->count; i++)
		sizes[i] = &run->sizes[i];
	qsort_r(sizes, run->count, sizeof(const struct amount *), compare_size_pointers, partition);
	for (size_t i = 0; i < run->count; i++) {
		sum = amount_add(sum, *sizes[i]);
		if (i + 1 == run->count || compare_sizes(sizes[i], sizes[i + 1], partition) != 0)
			ARRAY_APPEND(run->classes, run->class_count,
				     (struct size_class){ sizes[i], sum });
	}
}

/* Returns false, with the take unchanged, if the order within the run matters. */
static bool discount_at_once(struct calculator *partition, struct run *run, struct amount *take)
{
	size_t smaller = 0;
	struct amount left;

	if (run->class_count == 0)
		classify(partition, run);
	for (size_t end = run->class_count; smaller < end;) {
		size_t middle = smaller + (end - smaller) / 2;

		if (amount_above(partition, *take, *run->classes[middle].size))
			smaller = middle + 1;
		else
			end = middle;
	}
	if (smaller == 0)
		return true;
	left = amount_subtract(*take, run->classes[smaller - 1].sum);
	if (!amount_above(partition, left, *run->classes[smaller - 1].size))
		return false;
	*take = left;
	return true;
}

static void split(struct run *run)
{
	run->parts = xcalloc(RUN_PARTS, sizeof(*run->parts));
	for (size_t i = 0; i < RUN_PARTS; i++) {
		size_t start = run->count * i / RUN_PARTS, end = run->count * (i + 1) / RUN_PARTS;

		run->parts[i] = (struct run){ .sizes = run->sizes + start, .count = end - start };
	}
}

/* NOLINTNEXTLINE(misc-no-recursion): as deep as the logarithm of the count */
static void discount(struct calculator *partition, struct run *run, struct amount *take)
{
	if (run->count <= RUN_PARTS || !calculator_can_sort(partition)) {
		for (size_t i = 0; i < run->count; i++)
			if (amount_above(partition, *take, run->sizes[i]))
				*take = amount_subtract(*take, run->sizes[i]);
		return;
	}
	if (discount_at_once(partition, run, take))
		return;
	if (!run->parts)
		split(run);
	for (size_t i = 0; i < RUN_PARTS; i++)
		discount(partition, &run->parts[i], take);
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static void run_free(struct run *run)
{
	for (size_t i = 0; run->parts && i < RUN_PARTS; i++)
		run_free(&run->parts[i]);
	free(run->parts);
	free(run->classes);
}

void discount_selected(const struct calculator *partition, struct queue_plan *plan)
{
	AUTO_FREE struct selected *selected = NULL;
	AUTO_FREE struct amount *sizes = NULL;
	struct calculator calculator = *partition;
	CLEANUP(run_free) struct run all = { 0 };

	for (size_t i = 0; i < plan->queue->app_count; i++) {
		const struct app *app = &plan->queue->apps[i];

		for (size_t j = 0; j < app->container_count; j++)
			if (app->containers[j].selected &&
			    app->containers[j].partition == plan->allotment->partition)
				ARRAY_APPEND(selected, all.count,
					     (struct selected){ app->id, app->containers[j].id,
								&app->containers[j].size });
	}
	if (!selected)
		return;
	qsort(selected, all.count, sizeof(*selected), compare_selected);
	all.sizes = sizes = xcalloc(all.count, sizeof(*sizes));
	for (size_t i = 0; i < all.count; i++)
		sizes[i] = *selected[i].size;
	for (size_t i = 0; i < plan->queue->app_count; i++)
		if (amount_above_zero(partition, plan->apps[i].take))
			discount(&calculator, &all, &plan->apps[i].take);
}
