// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "policy/cluster/cluster.h"

unsigned center_depth(const struct cluster *cluster, size_t center)
{
	unsigned depth = 0;

	for_each_enclosing(at, cluster, cluster->centers[center].parent)
		depth++;
	return depth;
}

int64_t node_least_charge(const struct cluster_node *node)
{
	if (node_is_off(node))
		return node->declared == NODE_SLEEPING ? node->sleep_mw : node->down_mw;
	if (node->reporting)
		return node->report.safe_mw;
	/* One that was never heard from may have no agent at all. */
	return node->entry.serial ? node->entry.safe_mw : node->max_mw;
}

int64_t node_charge(const struct cluster_node *node)
{
	if (node_is_off(node))
		return node_least_charge(node);
	return MAX(node->entry.serial ? node->entry.charge_mw : node->max_mw,
		   node_least_charge(node));
}

int64_t report_wanted(const struct node_report *report)
{
	int64_t mw = report->floor_mw;

	for (size_t i = 0; i < report->level_count; i++)
		mw += report->demand[i].mw;
	return mw;
}

void report_add_demand(struct node_report *report, struct demand_level demand)
{
	if (demand.mw <= 0)
		return;
	if (report->level_count == DEMAND_LEVELS_LIMIT)
		report->demand[DEMAND_LEVELS_LIMIT - 1].mw += demand.mw;
	else
		report->demand[report->level_count++] = demand;
}

int64_t *cluster_sums(const struct cluster *cluster, node_figure *figure)
{
	int64_t *sums = xcalloc(cluster->center_count, sizeof(*sums));

	for (size_t i = 0; i < cluster->node_count; i++)
		room_take(cluster, sums, i, -figure(&cluster->nodes[i]));
	return sums;
}

int64_t *cluster_rooms(const struct cluster *cluster, node_figure *figure)
{
	int64_t *rooms = cluster_sums(cluster, figure);

	for (size_t i = 0; i < cluster->center_count; i++)
		rooms[i] = center_limit(&cluster->centers[i]) - rooms[i];
	return rooms;
}

int64_t room_around(const struct cluster *cluster, const int64_t *rooms, size_t node)
{
	int64_t least = INT64_MAX;

	for_each_enclosing(at, cluster, cluster->nodes[node].center)
		least = MIN(least, rooms[at]);
	return least;
}

void room_take(const struct cluster *cluster, int64_t *rooms, size_t node, int64_t mw)
{
	for_each_enclosing(at, cluster, cluster->nodes[node].center)
		rooms[at] -= mw;
}
