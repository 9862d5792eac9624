// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "policy/cluster/ledger.h"

#include "policy/cluster/divide.h"

/* A node's turn to be lowered or raised: the largest key goes first. */
struct turn {
	int64_t key;
	size_t node;
};

static int by_key(const void *left, const void *right)
{
	const struct turn *a = left, *b = right;

	return COMPARE(b->key, a->key) ?: COMPARE(a->node, b->node);
}

static void set_grant(struct ledger_entry *entry, int64_t mw)
{
	entry->serial += entry->grant_mw != mw;
	entry->grant_mw = mw;
	entry->charge_mw = MAX(entry->charge_mw, mw);
}

/* A cap is not confirmed by being set: the node's meter must show that it holds. */
static int64_t confirmed_charge(const struct cluster_node *node)
{
	const struct node_report *report = &node->report;
	int64_t cap_mw = MAX(node->entry.grant_mw, MAX(report->cap_mw, report->safe_mw));

	if (report->draw_mw == UNKNOWN_DRAW)
		return MAX(cap_mw, node_charge(node));
	if (report->draw_mw > cap_mw && differs_notably(report->draw_mw, cap_mw))
		return CLAMP(node_charge(node), cap_mw, report->draw_mw);
	return cap_mw;
}

static void take_report(struct cluster_node *node)
{
	struct ledger_entry *entry = &node->entry;
	const struct node_report *report = &node->report;

	/* Under an older serial, a higher grant may still be on its way to the node. */
	entry->charge_mw =
		report->serial == entry->serial ? confirmed_charge(node) : node_charge(node);
	entry->safe_mw = report->safe_mw;
	if (entry->serial == 0)
		set_grant(entry, MIN(report->safe_mw, report->cap_mw));
}

static void take_silence(struct cluster_node *node)
{
	struct ledger_entry *entry = &node->entry;

	set_grant(entry, MIN(entry->grant_mw, entry->safe_mw));
	if (node_is_off(node))
		entry->charge_mw = entry->safe_mw;
}

/* What the node will be charged once it has confirmed its grant. */
static int64_t coming_charge(const struct cluster_node *node)
{
	if (!node->reporting || node->stuck)
		return node_charge(node);
	return MAX(node->entry.grant_mw, node->entry.safe_mw);
}

static bool needs_raise(const struct cluster_node *node, int64_t mw)
{
	int64_t from_mw = node->stuck ? node->entry.charge_mw : node->entry.grant_mw;

	return node->reporting && mw > from_mw &&
		(differs_notably(mw, from_mw) || from_mw < node->report.floor_mw);
}

/* Lowers no more nodes than the raises and the budgets need, those furthest over their due first.
 */
static void lower_grants(struct cluster *cluster, const int64_t *dues, struct turn *turns)
{
	AUTO_FREE int64_t *rooms = cluster_rooms(cluster, coming_charge);
	size_t count = 0;

	for (size_t i = 0; i < cluster->node_count; i++) {
		const struct cluster_node *node = &cluster->nodes[i];
		int64_t surplus_mw = coming_charge(node) - dues[i];

		if (needs_raise(node, dues[i]))
			room_take(cluster, rooms, i, -surplus_mw);
		else if (surplus_mw > 0)
			turns[count++] = (struct turn){ surplus_mw, i };
	}
	qsort(turns, count, sizeof(*turns), by_key);
	for (const struct turn *turn = turns; turn < turns + count; turn++) {
		struct cluster_node *node = &cluster->nodes[turn->node];

		if (room_around(cluster, rooms, turn->node) >= 0 && !node_is_leaving(node))
			continue;
		set_grant(&node->entry, dues[turn->node]);
		room_take(cluster, rooms, turn->node, -turn->key);
	}
}

/* The rank of the first thing that the node's grant does not cover. */
static int64_t urgency(const struct cluster_node *node)
{
	int64_t left_mw = node->entry.grant_mw - node->report.floor_mw;

	if (left_mw < 0)
		return INT64_MAX;
	for (size_t i = 0; i < node->report.level_count; i++) {
		left_mw -= node->report.demand[i].mw;
		if (left_mw < 0)
			return node->report.demand[i].priority;
	}
	return INT64_MIN;
}

static void raise_grants(struct cluster *cluster, const int64_t *dues, struct turn *turns)
{
	AUTO_FREE int64_t *rooms = cluster_rooms(cluster, node_charge);
	size_t count = 0;

	for (size_t i = 0; i < cluster->node_count; i++)
		if (needs_raise(&cluster->nodes[i], dues[i]))
			turns[count++] = (struct turn){ urgency(&cluster->nodes[i]), i };
	qsort(turns, count, sizeof(*turns), by_key);
	for (const struct turn *turn = turns; turn < turns + count; turn++) {
		struct cluster_node *node = &cluster->nodes[turn->node];
		int64_t room_mw = room_around(cluster, rooms, turn->node);
		int64_t charge_mw = node->entry.charge_mw;
		int64_t mw = MIN(dues[turn->node], charge_mw + room_mw);

		/* Below zero, a budget is pending, and nothing inside it is raised. */
		if (room_mw < 0 || !needs_raise(node, mw))
			continue;
		set_grant(&node->entry, mw);
		room_take(cluster, rooms, turn->node, node->entry.charge_mw - charge_mw);
	}
}

void ledger_advance(struct cluster *cluster)
{
	AUTO_FREE struct turn *turns = xcalloc(cluster->node_count, sizeof(*turns));
	AUTO_FREE int64_t *dues = NULL;

	for (size_t i = 0; i < cluster->node_count; i++) {
		struct cluster_node *node = &cluster->nodes[i];

		if (node->reporting)
			take_report(node);
		else
			take_silence(node);
		node->stuck &= node->reporting && ledger_awaits(&node->entry);
	}
	dues = cluster_divide(cluster);
	lower_grants(cluster, dues, turns);
	raise_grants(cluster, dues, turns);
}

size_t ledger_list_changes(const struct cluster *cluster, const struct ledger_entry *before,
			   size_t *ret_nodes)
{
	size_t count = 0;

	for (int rising = 0; rising <= 1; rising++) {
		for (size_t i = 0; i < cluster->node_count; i++) {
			struct cluster_node was = cluster->nodes[i];

			was.entry = before[i];
			if (memcmp(&cluster->nodes[i].entry, &before[i], sizeof(*before)) != 0 &&
			    (node_charge(&cluster->nodes[i]) > node_charge(&was)) == rising)
				ret_nodes[count++] = i;
		}
	}
	return count;
}
