// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Power layouts, and the model's arithmetic on those that load. */

#include "config/layout.h"
#include "fuzz/fuzz.h"

#define CHECKED_NODES 32

static void note_node(struct power_node *node, void *context)
{
	struct power_node **found = context;

	check(!*found);
	*found = node;
}

static void check_node(struct layout *layout, size_t index)
{
	const struct power_node *node = &layout->model.nodes[index];
	struct name name = layout_name(layout, &layout->nodes[index]);
	struct power_node *found = NULL;
	size_t depth = 0;
	struct error error;

	check(node->idle_mw >= 0 && node->idle_mw <= node->max_mw);
	check(node->down_mw >= 0 && node->sleep_mw >= 0 && node->current_mw >= 0);
	check(node->step_count == 0 || node->cores > 0);
	for (size_t step = 0; step < node->step_count; step++) {
		check(step == 0 || node->step_khz[step - 1] < node->step_khz[step]);
		check(power_node_step(node, node->step_khz[step]) == step);
		check(power_node_projected(&layout->model, node, 1, step) >= 0);
	}
	check(layout_walk_nodes(layout, name.text, note_node, &found, &error) == 0);
	check(found == node);
	for (size_t at = layout->nodes[index].center; at != NO_CENTER;
	     at = layout->centers[at].center)
		check(at < layout->center_count && ++depth <= layout->center_count);
}

void fuzz_one(char *text, size_t size)
{
	AUTO_LAYOUT struct layout *layout = NULL;
	struct power_figures figures;
	struct error error;
	size_t count;

	fuzz_write_files(text, size);
	if (fuzz_files_are_huge())
		return;
	if (!accepted(&error, layout_load("a", &layout, &error))) {
		check(!layout && fuzz_names_a_file(&error));
		return;
	}
	count = layout->model.node_count;
	check(count >= 1 && count <= LAYOUT_NODES_LIMIT);
	for (size_t i = 0; i < count; i += 1 + count / CHECKED_NODES)
		check_node(layout, i);
	figures = power_model_figures(&layout->model);
	check(figures.min_mw >= 0 && figures.current_mw >= 0);
	check(figures.current_mw <= figures.max_mw && figures.adjusted_max_mw <= figures.max_mw);
}
