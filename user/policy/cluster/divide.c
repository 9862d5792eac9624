// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "policy/cluster/divide.h"

#define RANK_OF_FLOORS INT64_MAX
#define RANK_OF_HEADROOM INT64_MIN

/* What one node wants at one rank. */
struct claim {
	int64_t rank, mw;
	size_t node;
};

/* A claim inside a center that has too little for its rank. */
struct rival {
	size_t center;
	struct claim *claim;
};

struct division {
	const struct cluster *cluster;
	int64_t *dues, *rooms;
	unsigned *depths; /* by center */
	struct claim *claims;
	size_t claim_count;
	struct rival *rivals;
};

static int64_t starting_due(const struct cluster_node *node)
{
	return node->reporting && !node->stuck ? node_least_charge(node) : node_charge(node);
}

/* Claims whatever lifts the node from *reached_mw to that total. */
static void claim_up_to(struct division *division, size_t node, int64_t rank, int64_t total_mw,
			int64_t *reached_mw)
{
	if (total_mw <= *reached_mw)
		return;
	division->claims[division->claim_count++] =
		(struct claim){ rank, total_mw - *reached_mw, node };
	*reached_mw = total_mw;
}

static void add_claims(struct division *division, size_t index)
{
	const struct cluster_node *node = &division->cluster->nodes[index];
	const struct node_report *report = &node->report;
	int64_t reached_mw = division->dues[index], total_mw = report->floor_mw;

	if (!node->reporting || node_is_leaving(node))
		return;
	claim_up_to(division, index, RANK_OF_FLOORS, total_mw, &reached_mw);
	for (size_t i = 0; i < report->level_count; i++) {
		total_mw += report->demand[i].mw;
		claim_up_to(division, index, report->demand[i].priority, total_mw, &reached_mw);
	}
	/* A node that has never run at full load may take its maximum for less than it is. */
	claim_up_to(division, index, RANK_OF_HEADROOM, MAX(report->max_mw, node->max_mw),
		    &reached_mw);
}

static int by_rank(const void *left, const void *right)
{
	const struct claim *a = left, *b = right;

	return COMPARE(b->rank, a->rank);
}

static int by_center_then_size(const void *left, const void *right)
{
	const struct rival *a = left, *b = right;

	return COMPARE(a->center, b->center)	    ?:
		COMPARE(a->claim->mw, b->claim->mw) ?:
						      COMPARE(a->claim->node, b->claim->node);
}

static void set_claim(struct division *division, struct claim *claim, int64_t mw)
{
	room_take(division->cluster, division->rooms, claim->node, mw - claim->mw);
	claim->mw = mw;
}

/* Equal parts of what the center has. What a small claim leaves goes to the larger ones. */
static void share_fairly(struct division *division, const struct rival *rivals, size_t count)
{
	int64_t left_mw = division->rooms[rivals->center];

	for (size_t i = 0; i < count; i++)
		left_mw += rivals[i].claim->mw;
	for (size_t i = 0; i < count; i++) {
		struct claim *claim = rivals[i].claim;

		set_claim(division, claim, MIN(claim->mw, left_mw / (int64_t)(count - i)));
		left_mw -= claim->mw;
	}
}

/* Cuts the claims back in the innermost centers that they overfill. Returns false if none is. */
static bool relieve_innermost(struct division *division, struct claim *claims, size_t count)
{
	struct rival *rivals = division->rivals;
	size_t rival_count = 0;
	unsigned depth = 0;

	for (struct claim *claim = claims; claim < claims + count; claim++) {
		for_each_enclosing(at, division->cluster,
				   division->cluster->nodes[claim->node].center) {
			if (claim->mw == 0 || division->rooms[at] >= 0 ||
			    division->depths[at] < depth)
				continue;
			if (division->depths[at] > depth)
				rival_count = 0;
			depth = division->depths[at];
			rivals[rival_count++] = (struct rival){ at, claim };
		}
	}
	qsort(rivals, rival_count, sizeof(*rivals), by_center_then_size);
	for (size_t first = 0, end = 0; first < rival_count; first = end) {
		while (end < rival_count && rivals[end].center == rivals[first].center)
			end++;
		share_fairly(division, rivals + first, end - first);
	}
	return rival_count > 0;
}

static void serve_rank(struct division *division, struct claim *claims, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (room_around(division->cluster, division->rooms, claims[i].node) <= 0)
			claims[i].mw = 0;
	for (size_t i = 0; i < count; i++)
		room_take(division->cluster, division->rooms, claims[i].node, claims[i].mw);
	while (relieve_innermost(division, claims, count))
		continue;
	for (size_t i = 0; i < count; i++)
		division->dues[claims[i].node] += claims[i].mw;
}

int64_t *cluster_divide(const struct cluster *cluster)
{
	size_t most_claims = cluster->node_count * (DEMAND_LEVELS_LIMIT + 2);
	AUTO_FREE struct claim *claims = xcalloc(most_claims, sizeof(*claims));
	AUTO_FREE struct rival *rivals = xcalloc(most_claims, sizeof(*rivals));
	AUTO_FREE unsigned *depths = xcalloc(cluster->center_count, sizeof(*depths));
	AUTO_FREE int64_t *rooms = cluster_rooms(cluster, starting_due);
	struct division division = {
		.cluster = cluster,
		.dues = xcalloc(cluster->node_count, sizeof(int64_t)),
		.rooms = rooms,
		.depths = depths,
		.claims = claims,
		.rivals = rivals,
	};

	for (size_t i = 0; i < cluster->center_count; i++)
		depths[i] = center_depth(cluster, i);
	for (size_t i = 0; i < cluster->node_count; i++) {
		division.dues[i] = starting_due(&cluster->nodes[i]);
		add_claims(&division, i);
	}
	qsort(claims, division.claim_count, sizeof(*claims), by_rank);
	for (size_t first = 0, end = 0; first < division.claim_count; first = end) {
		while (end < division.claim_count && claims[end].rank == claims[first].rank)
			end++;
		serve_rank(&division, claims + first, end - first);
	}
	return division.dues;
}
