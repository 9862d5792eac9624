// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "sim/random_cluster.h"

void random_demand(struct random *random, struct node_report *report, int most_levels)
{
	int32_t priority = 3;

	report->level_count = 0;
	report->floor_mw = random_between(random, 50000, 160000);
	for (int64_t left = random_between(random, 0, most_levels); left > 0; left--) {
		priority -= (int32_t)random_between(random, 1, 3);
		report_add_demand(report,
				  (struct demand_level){
					  priority,
					  random_between(random, 0,
							 report->max_mw - report_wanted(report)) });
	}
}

static int64_t safe_share(const struct cluster_node *node)
{
	return node->report.safe_mw;
}

void random_budget(struct random *random, struct cluster *cluster, size_t center)
{
	AUTO_FREE int64_t *safe = cluster_sums(cluster, safe_share);

	cluster->centers[center].budget_mw =
		safe[center] * random_between(random, 100, 300) / 100 + 1;
}

struct cluster random_cluster(struct random *random, size_t node_count, size_t center_count)
{
	struct cluster cluster = { xcalloc(node_count, sizeof(struct cluster_node)), node_count,
				   xcalloc(center_count, sizeof(struct cluster_center)),
				   center_count };

	for (size_t i = 0; i < center_count; i++)
		cluster.centers[i] = (struct cluster_center){
			.parent = i ? (size_t)random_between(random, 0, (int64_t)i / 3) : NO_PARENT,
			.budget_mw = NO_BUDGET,
		};
	for (struct cluster_node *node = cluster.nodes; node < cluster.nodes + node_count; node++) {
		int64_t safe_mw = random_between(random, 80000, 150000);

		node->center = random_between(random, 0, (int64_t)center_count - 1);
		node->max_mw = random_between(random, 200000, 600000);
		node->reporting = true;
		node->entry = (struct ledger_entry){ 1, safe_mw, safe_mw, safe_mw };
		node->report = (struct node_report){
			.serial = 1, .cap_mw = safe_mw, .safe_mw = safe_mw, .max_mw = node->max_mw
		};
		random_demand(random, &node->report, DEMAND_LEVELS_LIMIT);
	}
	for (size_t i = 0; i < center_count; i++)
		if (i == WHOLE_CLUSTER || random_between(random, 0, 3))
			random_budget(random, &cluster, i);
	return cluster;
}

void random_cluster_free(struct cluster *cluster)
{
	free(cluster->nodes);
	free(cluster->centers);
}
