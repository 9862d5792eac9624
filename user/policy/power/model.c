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

/* A table that gives turbo the watts of base has copied them, and only MaxWatts can know better. */
static int64_t step_mw(const struct power_node *node, size_t step)
{
	if (step == ANY_STEP)
		return node->max_mw;
	if (step > 0 && is_turbo_entry(node->step_khz[step], node->step_khz[step - 1]) &&
	    node->step_mw[step] <= node->step_mw[step - 1])
		return MAX(node->max_mw, node->step_mw[step - 1]);
	return node->step_mw[step];
}

int64_t power_node_projected(const struct power_model *model, const struct power_node *node,
			     double cpus, size_t step)
{
	int64_t base = node->state == NODE_BUSY ? power_node_current(model, node) : node->idle_mw;
	int64_t added = step_mw(node, step) - node->idle_mw;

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

/* Switching power goes with frequency times the square of a voltage that rises with it. */
double power_typical_cost(double ratio)
{
	return 0.1 + 0.2 * ratio + 0.7 * ratio * ratio * ratio;
}

static double added_watts(const struct power_node *node, int64_t busy_mw)
{
	return mw_to_watts(busy_mw - node->idle_mw) / (double)MAX(node->cores, 1);
}

/* Above the last step that the table prices: by the typical curve, or by MaxWatts if it is more. */
static double turbo_watts(const struct power_node *node, size_t base, uint64_t khz)
{
	bool is_entry = is_turbo_entry(khz, node->step_khz[base]);
	double ratio = is_entry ? TYPICAL_TURBO : (double)khz / (double)node->step_khz[base];
	double watts = added_watts(node, node->step_mw[base]) * power_typical_cost(ratio);

	if (node->max_mw <= node->step_mw[base])
		return watts;
	return MIN(is_entry ? INFINITY : watts, added_watts(node, node->max_mw));
}

double power_node_core_watts(const struct power_node *node, uint64_t khz)
{
	size_t step = power_node_step(node, khz);
	const uint64_t *steps_khz = node->step_khz;
	double watts;

	if (step == ANY_STEP)
		return added_watts(node, node->max_mw);
	if (khz == NO_VALUE)
		khz = steps_khz[step];
	watts = added_watts(node, node->step_mw[step]);
	if (step > 0 && is_turbo_entry(steps_khz[step], steps_khz[step - 1]))
		return node->step_mw[step] > node->step_mw[step - 1] && khz >= steps_khz[step] ?
			watts :
			turbo_watts(node, step - 1, khz);
	if (khz > steps_khz[step])
		return turbo_watts(node, step, khz);
	if (step == 0)
		return watts;
	return watts -
		(watts - added_watts(node, node->step_mw[step - 1])) *
		(double)(steps_khz[step] - khz) / (double)(steps_khz[step] - steps_khz[step - 1]);
}
