/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* Nodes under nested budgets, as the leader sees them. See docs/reference/cluster.md. */

#include "policy/power/model.h"

#define WHOLE_CLUSTER 0 /* the center that encloses all others */
#define NO_PARENT SIZE_MAX
#define CENTER_DEPTH_LIMIT 16
#define DEMAND_LEVELS_LIMIT 8

#define NO_BUDGET (INT64_MAX / 2)
#define BUDGET_UNSET 0 /* of the whole cluster: every node stays at its safe share */
#define UNKNOWN_DRAW (-1)

struct demand_level {
	int32_t priority;
	int64_t mw; /* over the floor and the levels before it */
};

/* What a node says of itself. */
struct node_report {
	uint64_t serial; /* of the last grant that its agent was given */
	int64_t cap_mw, safe_mw, floor_mw, max_mw, draw_mw;
	struct demand_level demand[DEMAND_LEVELS_LIMIT]; /* the highest priority first */
	size_t level_count;
};

/* What the leader has promised a node. All zeros: the node has never reported. */
struct ledger_entry {
	uint64_t serial; /* counts the changes of the grant */
	int64_t grant_mw;
	int64_t charge_mw; /* no cap that the node has, or can take without a new grant, is higher
			    */
	int64_t safe_mw;
};

struct cluster_node {
	size_t center;
	int64_t max_mw, down_mw, sleep_mw; /* from the layout */
	enum node_state declared; /* NODE_DOWN, NODE_SLEEPING, or NODE_IDLE for neither */

	bool reporting;
	struct node_report report;
	struct ledger_entry entry;
	bool stuck; /* it reports, but has long failed to confirm a lower grant */
};

struct cluster_center {
	size_t parent;
	int64_t budget_mw, reserved_mw;
};

struct cluster {
	struct cluster_node *nodes;
	size_t node_count;
	struct cluster_center *centers;
	size_t center_count;
};

/* From that center out to the whole cluster. */
#define for_each_enclosing(at, cluster, center) \
	for (size_t at = (center); at != NO_PARENT; at = (cluster)->centers[at].parent)

static inline int64_t center_limit(const struct cluster_center *center)
{
	return center->budget_mw == NO_BUDGET ? NO_BUDGET : center->budget_mw - center->reserved_mw;
}

/* The centers around this one. */
unsigned center_depth(const struct cluster *cluster, size_t center);

/* A declaration counts only while the node does not contradict it. */
static inline bool node_is_off(const struct cluster_node *node)
{
	return node->declared != NODE_IDLE && !node->reporting;
}

/* About to fall silent, after which its charge could no longer be lowered. */
static inline bool node_is_leaving(const struct cluster_node *node)
{
	return node->declared != NODE_IDLE || node->report.max_mw == 0;
}

typedef int64_t node_figure(const struct cluster_node *node);

/* What the node counts against its budgets. */
int64_t node_charge(const struct cluster_node *node);

/* The least that it can ever count, since it may boot at any moment. */
int64_t node_least_charge(const struct cluster_node *node);

/* Its floor and all its demand. */
int64_t report_wanted(const struct node_report *report);

/* Levels come highest first. Those past the limit join the lowest that is kept. */
void report_add_demand(struct node_report *report, struct demand_level demand);

/* By center, the sum over all the nodes inside it. The caller frees it. */
int64_t *cluster_sums(const struct cluster *cluster, node_figure *figure);

/* By center, its limit less that sum. The caller frees it. */
int64_t *cluster_rooms(const struct cluster *cluster, node_figure *figure);

/* The least room around a node, and the taking of some of it. */
int64_t room_around(const struct cluster *cluster, const int64_t *rooms, size_t node);
void room_take(const struct cluster *cluster, int64_t *rooms, size_t node, int64_t mw);
