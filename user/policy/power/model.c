// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "policy/power/model.h"

#include <math.h>

static int64_t adjusted_max(const struct power_node *node)
{
	if (node->state == NODE_SLEEPING)
		return node->sleep_mw;
	return node->state == NODE_DOWN ? node->down_mw : node->max_mw;
}

int64_t power_node_current(const struct power_model *model, const struct power_node *node)
{
	if (node->state == NODE_IDLE)
		return node->idle_mw;
	if (node->state == NODE_BUSY && model->has_frequencies && node->current_mw != 0)
		return node->current_mw;
	return adjusted_max(node);
}

struct power_figures power_model_figures(const struct power_model *model)
{
	struct power_figures sum = { 0 };

	for (size_t i = 0; i < model->node_count; i++) {
		const struct power_node *node = &model->nodes[i];

		sum.min_mw += MIN(node->idle_mw, MIN(node->down_mw, node->sleep_mw));
		sum.max_mw += node->max_mw;
		sum.adjusted_max_mw += adjusted_max(node);
		sum.current_mw += power_node_current(model, node);
	}
	return sum;
}

int64_t power_node_projected(const struct power_model *model, const struct power_node *node,
			     double cpus, size_t step)
{
	int64_t base = node->state == NODE_BUSY ? power_node_current(model, node) : node->idle_mw;
	int64_t added = (step == ANY_STEP ? node->max_mw : node->step_mw[step]) - node->idle_mw;

	if (!model->has_frequencies || node->cores == 0)
		return node->max_mw;
	if (cpus > 0)
		added = llround((double)added * cpus / (double)node->cores);
	return MIN(base + added, node->max_mw);
}

size_t power_node_step(const struct power_node *node, uint64_t khz)
{
	size_t step = 0;

	if (node->step_count == 0)
		return ANY_STEP;
	while (step + 1 < node->step_count && node->step_khz[step] < khz)
		step++;
	return step;
}

double power_node_core_watts(const struct power_node *node, uint64_t khz)
{
	size_t step = power_node_step(node, khz);
	double busy_watts = mw_to_watts(step == ANY_STEP ? node->max_mw : node->step_mw[step]);

	if (step != ANY_STEP && step > 0 && khz < node->step_khz[step])
		busy_watts -= mw_to_watts(node->step_mw[step] - node->step_mw[step - 1]) *
			(double)(node->step_khz[step] - khz) /
			(double)(node->step_khz[step] - node->step_khz[step - 1]);
	return (busy_watts - mw_to_watts(node->idle_mw)) / (double)MAX(node->cores, 1);
}
