// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "policy/cluster/admit.h"

/* A live node counts its draw, or its safe share if that is more, since no job can have that. */
static struct power_node live_node(const struct cluster_node *node, struct power_node table)
{
	bool measured = node->reporting && node->report.draw_mw != UNKNOWN_DRAW;
	int64_t mw = measured ? MAX(node->report.draw_mw, node->report.safe_mw) : node_charge(node);

	if (node_is_off(node)) {
		table.state = node->declared;
		return table;
	}
	table.state = measured && node->report.level_count == 0 ? NODE_IDLE : NODE_BUSY;
	table.current_mw = mw;
	table.max_mw = MAX(table.max_mw, mw);
	if (table.state == NODE_IDLE)
		table.idle_mw = mw;
	return table;
}

static bool is_inside(const struct cluster *cluster, size_t node, size_t center)
{
	for_each_enclosing(at, cluster, cluster->nodes[node].center)
		if (at == center)
			return true;
	return false;
}

static int admit_under(const struct cluster *cluster, const struct power_model *model,
		       struct power_request request, struct cluster_admission *answer,
		       size_t *ret_node, struct error *error)
{
	const struct cluster_center *center = &cluster->centers[answer->center];
	AUTO_FREE struct power_node *nodes = xcalloc(cluster->node_count, sizeof(*nodes));
	AUTO_FREE size_t *origins = xcalloc(cluster->node_count, sizeof(*origins));
	/* The kind in which a busy node counts its own figure, and not its maximum. */
	struct power_model live = { .nodes = nodes, .has_frequencies = true };
	size_t culprit;
	int r;

	for (size_t i = 0; i < cluster->node_count; i++) {
		if (!is_inside(cluster, i, answer->center))
			continue;
		origins[live.node_count] = i;
		nodes[live.node_count++] =
			live_node(&cluster->nodes[i],
				  i < model->node_count ? model->nodes[i] : (struct power_node){});
	}
	request.cap_mw = center->budget_mw == NO_BUDGET ? 0 : center->budget_mw;
	request.reserved_mw = center->reserved_mw;
	r = power_admit(&live, &request, &answer->verdict, &culprit, error);
	if (r < 0)
		*ret_node = origins[culprit];
	return r;
}

static int strictness(const struct power_admission *verdict)
{
	if (verdict->admit)
		return 0;
	return streq(verdict->reason, "power_reserved") ? 1 : 2;
}

static bool is_stricter(const struct power_admission *a, const struct power_admission *b)
{
	return (COMPARE(strictness(a), strictness(b)) ?: COMPARE(b->khz, a->khz)) > 0;
}

int cluster_admit(const struct cluster *cluster, const struct power_model *model,
		  struct power_request request, struct cluster_admission *ret, size_t *ret_node,
		  struct error *error)
{
	AUTO_FREE bool *concerned = xcalloc(cluster->center_count, sizeof(bool));

	concerned[WHOLE_CLUSTER] = true;
	for (size_t i = 0; i < model->node_count; i++)
		for_each_enclosing(at, cluster, cluster->nodes[i].center)
			concerned[at] |= model->nodes[i].selected &&
				cluster->centers[at].budget_mw != NO_BUDGET;
	for (size_t i = 0; i < cluster->center_count; i++) {
		struct cluster_admission answer = { .center = i };
		int r;

		if (!concerned[i])
			continue;
		r = admit_under(cluster, model, request, &answer, ret_node, error);
		if (r < 0)
			return r;
		if (i == WHOLE_CLUSTER || is_stricter(&answer.verdict, &ret->verdict))
			*ret = answer;
	}
	return 0;
}
