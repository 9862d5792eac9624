// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * "Matching need to spare" of docs/reference/planner.md, without visiting every pair of apps.
 *
 * A visit that changes anything meets the need, drains the lender or marks its user done, so there
 * are at most apps + users of them. The other visits are never made: the next useful lender is
 * looked up, among the needy app's own user in a tree, and among other users with cursors.
 */

#include "policy/preempt/stages.h"

#define ANY_USER UINT32_MAX

/* An app with something to spare. They are numbered from the least deserving. */
struct lender {
	struct app_share *share;
	int64_t priority;
	uint32_t user;
	size_t leaf; /* in its user's tree */
	size_t next; /* itself while other users may draw on it, or else a later lender */
};

struct node {
	int64_t least_priority; /* INT64_MAX, which is below no priority, if there is no lender */
	size_t lender; /* leaves only */
};

struct owner {
	bool over, done;
	size_t past_own; /* every lender before this is the user's own, or drained */
	size_t past_own_and_done;
	struct node *tree; /* the root is 1, and the leaves start at leaf_count */
	size_t leaf_count, lender_count;
};

struct matching {
	const struct round *round;
	const struct queue_plan *plan;
	struct lender *lenders; /* and one more, which ends every search */
	size_t count;
	struct owner *owners;
	struct node *nodes;
	size_t past_done;
};

static void set_leaf(struct owner *owner, size_t leaf, int64_t priority)
{
	struct node *tree = owner->tree;

	tree[leaf].least_priority = priority;
	for (size_t i = leaf / 2; i > 0; i /= 2) {
		int64_t least = MIN(tree[2 * i].least_priority, tree[2 * i + 1].least_priority);

		if (tree[i].least_priority == least)
			break;
		tree[i].least_priority = least;
	}
}

static size_t first_own_lender(const struct matching *matching, const struct app *app)
{
	const struct owner *owner = &matching->owners[app->user];
	size_t i = 1;

	if (owner->tree[i].least_priority >= app->priority)
		return matching->count;
	while (i < owner->leaf_count)
		i = 2 * i + (owner->tree[2 * i].least_priority >= app->priority);
	return owner->tree[i].lender;
}

static size_t next_open(struct matching *matching, size_t position)
{
	struct lender *lenders = matching->lenders;

	while (lenders[position].next != position) {
		lenders[position].next = lenders[lenders[position].next].next;
		position = lenders[position].next;
	}
	return position;
}

/* A user that is done offers nothing more to other users' apps of the same priority. */
static bool refuses(const struct matching *matching, size_t position, int64_t priority)
{
	const struct lender *lender = &matching->lenders[position];

	return position < matching->count && lender->priority == priority &&
		matching->owners[lender->user].done;
}

/* Passes the lenders that are the user's or refuse the priority, taking up where it left off. */
static size_t pass_refusals(struct matching *matching, size_t *cursor, size_t position,
			    uint32_t user, int64_t priority)
{
	position = next_open(matching, MAX(position, *cursor));
	while (refuses(matching, position, priority) ||
	       (position < matching->count && matching->lenders[position].user == user))
		position = next_open(matching, position + 1);
	*cursor = position;
	return position;
}

/*
 * A cursor is used only when the first lender in its way refuses the priority. So it serves
 * a new priority only once all that it passed for the old one is drained, and never goes back.
 */
static size_t first_other_lender(struct matching *matching, const struct app *app)
{
	struct owner *owner = &matching->owners[app->user];
	size_t front = next_open(matching, 0);
	size_t position = next_open(matching, owner->past_own);

	while (position < matching->count && matching->lenders[position].user == app->user)
		position = next_open(matching, position + 1);
	owner->past_own = position;
	if (!refuses(matching, position, app->priority))
		return position;
	if (refuses(matching, front, app->priority))
		front = pass_refusals(matching, &matching->past_done, front, ANY_USER,
				      app->priority);
	return pass_refusals(matching, &owner->past_own_and_done, MAX(front, position), app->user,
			     app->priority);
}

static void lend(struct matching *matching, size_t position, const struct app *app,
		 struct amount *need)
{
	const struct calculator *cluster = &matching->round->cluster;
	struct lender *lender = &matching->lenders[position];
	struct owner *owner = &matching->owners[lender->user];
	struct app_share *share = lender->share;
	struct amount offer = amount_subtract(share->spare, share->take), taken;

	if (lender->user != app->user && lender->priority == app->priority && owner->over) {
		const struct user_share *user = &matching->plan->users[lender->user];
		struct amount excess = amount_subtract(amount_subtract(user->used, user->masters),
						       amount_add(user->selected, user->cap));

		if (amount_above(cluster, offer, excess)) {
			owner->done = true;
			offer = excess;
			if (!amount_above_zero(cluster, offer))
				return;
		}
	}
	taken = amount_min(cluster, *need, offer);
	*need = amount_subtract(*need, taken);
	share->take = amount_add(share->take, taken);
	if (!amount_above(cluster, share->spare, share->take)) {
		lender->next = MAX(lender->next, position + 1);
		set_leaf(owner, lender->leaf, INT64_MAX);
	}
}

static void plant_trees(struct matching *matching)
{
	size_t user_count = matching->plan->queue->user_count, node_count = 0;

	for (size_t i = 0; i < user_count; i++) {
		struct owner *owner = &matching->owners[i];

		for (owner->leaf_count = 1; owner->leaf_count < owner->lender_count;)
			owner->leaf_count *= 2;
		node_count += 2 * owner->leaf_count;
	}
	matching->nodes = xcalloc(node_count, sizeof(*matching->nodes));
	for (size_t i = 0; i < node_count; i++)
		matching->nodes[i].least_priority = INT64_MAX;
	for (size_t i = 0, first = 0; i < user_count; i++) {
		matching->owners[i].tree = matching->nodes + first;
		first += 2 * matching->owners[i].leaf_count;
	}
	for (size_t i = 0; i < matching->count; i++) {
		struct lender *lender = &matching->lenders[i];
		struct owner *owner = &matching->owners[lender->user];

		lender->leaf += owner->leaf_count;
		owner->tree[lender->leaf].lender = i;
		set_leaf(owner, lender->leaf, lender->priority);
	}
}

static void list_lenders(struct matching *matching)
{
	const struct calculator *cluster = &matching->round->cluster;
	const struct queue_plan *plan = matching->plan;
	bool all_lend = matching->round->settings->order_policy == PRIORITY_FIRST;

	for (size_t i = 0; i < plan->queue->user_count; i++) {
		const struct user_share *user = &plan->users[i];

		matching->owners[i].over = amount_above(
			cluster, amount_subtract(user->used, user->masters), user->cap);
	}
	for (size_t i = plan->queue->app_count; i-- > 0;) {
		struct app_share *share = &plan->apps[i];
		struct owner *owner = &matching->owners[share->app->user];
		size_t position = matching->count;

		if (!amount_above_zero(cluster, share->spare))
			continue;
		matching->lenders[matching->count++] = (struct lender){
			.share = share,
			.priority = share->app->priority,
			.user = share->app->user,
			.leaf = owner->lender_count++,
			.next = all_lend || owner->over ? position : position + 1,
		};
	}
	matching->lenders[matching->count].next = matching->count;
}

void match_need_to_spare(const struct round *round, struct queue_plan *plan)
{
	AUTO_FREE struct lender *lenders = xcalloc(plan->queue->app_count + 1, sizeof(*lenders));
	AUTO_FREE struct owner *owners = xcalloc(plan->queue->user_count, sizeof(*owners));
	struct matching matching = { round, plan, .lenders = lenders, .owners = owners };

	list_lenders(&matching);
	plant_trees(&matching);
	for (size_t i = 0; i < plan->queue->app_count; i++) {
		const struct app *app = plan->apps[i].app;
		struct amount need = plan->apps[i].need;

		if (!amount_above_zero(&round->cluster, need))
			continue;
		while (!amount_is_zero(need)) {
			size_t own = first_own_lender(&matching, app);
			size_t other = first_other_lender(&matching, app);

			if (MIN(own, other) == matching.count)
				break;
			lend(&matching, MIN(own, other), app, &need);
		}
		plan->apps[i].matched = !amount_equals(need, plan->apps[i].need);
	}
	free(matching.nodes);
}
