// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "support/literal_planner.h"

#define ADD amount_add
#define SUB amount_subtract
#define ABOVE(a, b) amount_above(&sheet->cluster, a, b)
#define LEAST(a, b) amount_min(&sheet->cluster, a, b)

struct row {
	struct app *app;
	int64_t memory;
	struct amount used, am, ideal, need, spare, take, sel;
};

struct person {
	struct amount used, am, given, sel, cap, running;
	bool done;
};

/* One queue in one partition. */
struct sheet {
	const struct planner_settings *settings;
	struct calculator cluster, partition;
	const struct app_queue *queue;
	const struct allotment *allotment;
	struct row *rows;
	struct person *users;
	size_t count;
};

static bool is_planned(const struct sheet *sheet)
{
	const struct calculator *partition = &sheet->partition;
	const struct allotment *queue = sheet->allotment;
	struct amount base =
		amount_max(partition, queue->guaranteed, sheet->settings->minimum_allocation);
	float ratio = (float)queue->used.of[0] / (float)base.of[0];

	if (partition->kind == CALCULATOR_DOMINANT)
		ratio = (float)amount_share(partition, queue->used) /
			(float)amount_share(partition, base);
	return !sheet->queue->preemption_disabled && sheet->count >= 2 &&
		(amount_above_zero(partition, queue->pending) ||
		 amount_above(partition, queue->used, queue->guaranteed)) &&
		!(ratio < sheet->settings->minimum_threshold);
}

static void tally(struct sheet *sheet)
{
	sheet->rows = xcalloc(sheet->count, sizeof(struct row));
	sheet->users = xcalloc(sheet->queue->user_count, sizeof(struct person));
	for (size_t i = 0; i < sheet->count; i++) {
		struct row *row = &sheet->rows[i];
		struct person *user = &sheet->users[sheet->queue->apps[i].user];

		row->app = &sheet->queue->apps[i];
		for (size_t j = 0; j < row->app->container_count; j++) {
			const struct container *container = &row->app->containers[j];

			row->memory += container->size.of[0];
			if (container->partition != sheet->allotment->partition)
				continue;
			row->used = ADD(row->used, container->size);
			row->am = ADD(row->am, container->master ? container->size : NO_AMOUNT);
		}
		user->running = user->used = ADD(user->used, row->used);
		user->am = ADD(user->am, row->am);
		user->cap = SUB(sheet->allotment->user_limits[row->app->user], user->am);
	}
}

static bool is_front_of_line(const struct sheet *sheet, size_t first, const struct row *row)
{
	for (const struct row *other = &sheet->rows[first]; other < sheet->rows + sheet->count;
	     other++)
		if (other->app->user == row->app->user &&
		    (COMPARE(other->memory, row->memory) ?: COMPARE(other->app->id, row->app->id)) <
			    0)
			return false;
	return true;
}

static bool goes_before(const struct sheet *sheet, bool fair, const struct app *a,
			const struct app *b)
{
	const struct person *u = &sheet->users[a->user], *v = &sheet->users[b->user];
	int order = fair ?
		amount_compare(&sheet->cluster, SUB(u->used, u->am), SUB(v->used, v->am)) :
		COMPARE(b->priority, a->priority);

	return (order ?: COMPARE(a->id, b->id)) < 0;
}

static void order_apps(struct sheet *sheet)
{
	bool fair = sheet->queue->fair && sheet->settings->order_policy == USERLIMIT_FIRST;

	for (size_t first = 0; first < sheet->count; first++) {
		struct row displaced = sheet->rows[first];
		size_t best = SIZE_MAX;

		for (size_t i = first; i < sheet->count; i++)
			if ((!fair || is_front_of_line(sheet, first, &sheet->rows[i])) &&
			    (best == SIZE_MAX ||
			     goes_before(sheet, fair, sheet->rows[i].app, sheet->rows[best].app)))
				best = i;
		sheet->rows[first] = sheet->rows[best];
		sheet->rows[best] = displaced;
	}
}

static void ideal_shares(struct sheet *sheet)
{
	uint32_t partition = sheet->allotment->partition;
	struct amount pool = SUB(sheet->allotment->used, sheet->allotment->inter_queue_target);

	for (size_t i = 0; i < sheet->count; i++)
		pool = SUB(pool, sheet->rows[i].am);
	for (struct row *row = sheet->rows; row < sheet->rows + sheet->count; row++) {
		struct person *user = &sheet->users[row->app->user];
		struct amount held, pending = NO_AMOUNT;

		if (!ABOVE(pool, NO_AMOUNT) ||
		    (sheet->settings->conservative_drf &&
		     !amount_all_positive(&sheet->cluster, pool)))
			continue;
		for (size_t j = 0; j < row->app->container_count; j++)
			if (row->app->containers[j].selected &&
			    row->app->containers[j].partition == partition)
				row->sel = ADD(row->sel, row->app->containers[j].size);
		user->sel = ADD(user->sel, row->sel);
		if (!ABOVE(user->cap, user->given))
			continue;
		for (size_t j = 0; j < row->app->pending_count; j++)
			if (row->app->pending[j].partition == partition)
				pending = row->app->pending[j].amount;
		held = SUB(SUB(row->used, row->am), row->sel);
		row->ideal = LEAST(pool, LEAST(ADD(held, pending), SUB(user->cap, user->given)));
		user->given = ADD(user->given, row->ideal);
		pool = amount_deduct(pool, row->ideal);
		if (ABOVE(row->ideal, held))
			row->need = SUB(row->ideal, held);
	}
}

static void spares(struct sheet *sheet, struct amount budget)
{
	struct amount target = sheet->allotment->inter_queue_target;
	struct amount room =
		amount_scale(sheet->allotment->guaranteed, sheet->settings->max_allowable_limit);

	room = LEAST(ABOVE(room, target) ? SUB(room, target) : NO_AMOUNT, budget);
	for (size_t i = sheet->count; i-- > 0;) {
		struct row *row = &sheet->rows[i];
		struct amount x = amount_deduct(SUB(row->used, row->ideal), row->sel);

		if (!ABOVE(room, NO_AMOUNT) || !ABOVE(row->used, NO_AMOUNT))
			continue;
		x = amount_deduct(x, row->am);
		if (sheet->settings->order_policy == USERLIMIT_FIRST)
			x = amount_deduct(x, sheet->settings->minimum_allocation);
		row->spare = LEAST(amount_max(&sheet->cluster, x, NO_AMOUNT), room);
		room = amount_deduct(room, row->spare);
	}
}

static void visit(struct sheet *sheet, struct row *high, struct row *low)
{
	struct person *user = &sheet->users[low->app->user];
	bool same_user = low->app->user == high->app->user;
	bool over = ABOVE(SUB(user->used, user->am), user->cap);
	struct amount offer = SUB(low->spare, low->take);

	if (!ABOVE(low->spare, NO_AMOUNT) || !ABOVE(low->spare, low->take) ||
	    amount_is_zero(high->need) ||
	    (same_user && low->app->priority >= high->app->priority) ||
	    (!same_user && sheet->settings->order_policy == USERLIMIT_FIRST && !over))
		return;
	if (!same_user && low->app->priority == high->app->priority && over) {
		struct amount excess = SUB(SUB(SUB(user->used, user->am), user->sel), user->cap);

		if (user->done)
			excess = NO_AMOUNT;
		if (ABOVE(offer, excess)) {
			user->done = true;
			offer = excess;
		}
	}
	if (ABOVE(offer, NO_AMOUNT)) {
		struct amount taken = LEAST(high->need, offer);

		high->need = SUB(high->need, taken);
		low->take = ADD(low->take, taken);
	}
}

/* The test's apps and containers are numbered from 0, in any order. */
static void discount(struct sheet *sheet, const struct app *app)
{
	for (size_t n = 0; n < app->container_count * app->container_count; n++) {
		const struct container *container = &app->containers[n % app->container_count];

		if (container->id != (int64_t)(n / app->container_count) || !container->selected ||
		    container->partition != sheet->allotment->partition)
			continue;
		for (struct row *row = sheet->rows; row < sheet->rows + sheet->count; row++)
			if (amount_above(&sheet->partition, row->take, container->size))
				row->take = SUB(row->take, container->size);
	}
}

static void match(struct sheet *sheet)
{
	for (size_t high = 0; high < sheet->count; high++) {
		if (!ABOVE(sheet->rows[high].need, NO_AMOUNT))
			continue;
		for (size_t low = sheet->count; low-- > 0;)
			visit(sheet, &sheet->rows[high], &sheet->rows[low]);
	}
	for (int64_t id = 0, seen = 0; seen < (int64_t)sheet->count; id++) {
		for (size_t i = 0; i < sheet->count; i++) {
			if (sheet->rows[i].app->id == id) {
				discount(sheet, sheet->rows[i].app);
				seen++;
			}
		}
	}
}

static struct container *next_container(const struct app *app, const struct container *last)
{
	struct container *next = NULL;

	for (struct container *c = app->containers; c < app->containers + app->container_count; c++)
		if ((!last ||
		     (COMPARE(c->priority, last->priority) ?: COMPARE(c->id, last->id)) < 0) &&
		    (!next ||
		     (COMPARE(c->priority, next->priority) ?: COMPARE(c->id, next->id)) > 0))
			next = c;
	return next;
}

static bool skip_rule(const struct sheet *sheets, size_t count, const struct sheet *sheet,
		      uint32_t user, const struct container *container)
{
	for (const struct sheet *there = sheets; there < sheets + count; there++)
		if (there->queue == sheet->queue &&
		    there->allotment->partition == container->partition)
			return sheet->settings->order_policy == USERLIMIT_FIRST &&
				!ABOVE(SUB(sheet->users[user].running, container->size),
				       there->allotment->user_limits[user]);
	return false;
}

static bool helps(const struct sheet *sheet, struct amount size, struct amount goal,
		  struct amount budget)
{
	bool some = false, all = true, fits = true;

	for (int i = 0; i < counted_resources(&sheet->cluster); i++) {
		some |= goal.of[i] > 0;
		all &= goal.of[i] > 0;
		fits &= size.of[i] <= budget.of[i];
	}
	if (!some || !fits)
		return false;
	return sheet->settings->conservative_drf ?
		all :
		ABOVE(amount_positive(goal), amount_positive(SUB(goal, size)));
}

static void choose(const struct sheet *sheets, size_t count, struct sheet *sheet,
		   struct amount *budget)
{
	struct amount goal = NO_AMOUNT;

	for (size_t i = 0; i < sheet->count; i++)
		goal = ADD(goal, sheet->rows[i].take);
	for (size_t i = sheet->count; i-- > 0;) {
		const struct app *app = sheet->rows[i].app;

		if (amount_is_zero(sheet->rows[i].take))
			continue;
		for (struct container *c = next_container(app, NULL); c;
		     c = next_container(app, c)) {
			if (c->selected || c->chosen || c->killable || c->master)
				continue;
			if (skip_rule(sheets, count, sheet, app->user, c))
				break;
			if (c->partition != sheet->allotment->partition ||
			    !helps(sheet, c->size, goal, *budget))
				continue;
			c->chosen = true;
			goal = SUB(goal, c->size);
			*budget = SUB(*budget, c->size);
			sheet->users[app->user].running =
				SUB(sheet->users[app->user].running, c->size);
			if (!ABOVE(goal, NO_AMOUNT))
				return;
		}
	}
}

static struct amount first_budget(const struct snapshot *snapshot, struct amount cluster)
{
	struct amount budget = amount_scale(cluster, snapshot->settings.total_preemption_per_round);

	for (size_t q = 0; q < snapshot->queue_count; q++) {
		for (size_t a = 0; a < snapshot->queues[q].app_count; a++) {
			const struct app *app = &snapshot->queues[q].apps[a];

			for (size_t c = 0; c < app->container_count; c++)
				if (app->containers[c].selected)
					budget = SUB(budget, app->containers[c].size);
		}
	}
	return budget;
}

/* The test's queues have an allotment in each partition, in order. */
void literal_round(struct snapshot *snapshot, struct amount *ret_takes)
{
	size_t width = snapshot->partition_count, count = 0;
	AUTO_FREE struct sheet *sheets = xcalloc(width * snapshot->queue_count, sizeof(*sheets));
	struct calculator cluster = { snapshot->settings.calculator, snapshot->resource_count,
				      NO_AMOUNT };
	struct amount budget;

	for (size_t p = 0; p < width; p++)
		cluster.total = ADD(cluster.total, snapshot->partition_totals[p]);
	budget = first_budget(snapshot, cluster.total);
	for (size_t n = 0; n < width * snapshot->queue_count; n++) {
		const struct app_queue *queue = &snapshot->queues[n % snapshot->queue_count];
		size_t partition = n / snapshot->queue_count;
		struct sheet sheet = { &snapshot->settings,
				       cluster,
				       cluster,
				       queue,
				       &queue->allotments[partition],
				       .count = queue->app_count };

		sheet.partition.total = snapshot->partition_totals[partition];
		if (!is_planned(&sheet))
			continue;
		tally(&sheet);
		order_apps(&sheet);
		ideal_shares(&sheet);
		spares(&sheet, budget);
		match(&sheet);
		for (size_t i = 0; i < sheet.count; i++)
			ret_takes[sheet.rows[i].app->id * width + partition] = sheet.rows[i].take;
		sheets[count++] = sheet;
	}
	for (size_t i = 0; i < count; i++) {
		choose(sheets, count, &sheets[i], &budget);
		free(sheets[i].rows);
		free(sheets[i].users);
	}
}
