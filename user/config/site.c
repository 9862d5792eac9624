// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "config/site.h"

#include "base/units.h"

static size_t center_around(const struct layout_entity *entity)
{
	return entity->center == NO_CENTER ? WHOLE_CLUSTER : entity->center + 1;
}

static void add_center(struct site *site, const char *name, size_t parent, int64_t budget_mw)
{
	size_t count = site->cluster.center_count;

	json_put_u64(site->center_numbers, name, count);
	ARRAY_APPEND(site->center_names, count, xstrdup(name));
	ARRAY_APPEND(site->cluster.centers, site->cluster.center_count,
		     (struct cluster_center){ .parent = parent, .budget_mw = budget_mw });
}

static size_t add_node(struct site *site, const char *name, struct cluster_node node)
{
	size_t count = site->cluster.node_count;

	json_put_u64(site->node_numbers, name, count);
	ARRAY_APPEND(site->node_names, count, xstrdup(name));
	ARRAY_APPEND(site->cluster.nodes, site->cluster.node_count, node);
	return count - 1;
}

int site_load(struct site *site, const char *layout_path, struct error *error)
{
	const struct layout *layout;

	*site = (struct site){ .node_numbers = json_object(), .center_numbers = json_object() };
	if (layout_load(layout_path, &site->layout, error) < 0)
		return -EINVAL;
	layout = site->layout;
	add_center(site, WHOLE_CLUSTER_NAME, NO_PARENT, BUDGET_UNSET);
	for (size_t i = 0; i < layout->center_count; i++)
		add_center(site, layout_name(layout, &layout->centers[i]).text,
			   center_around(&layout->centers[i]), NO_BUDGET);
	for (size_t i = 0; i < site->cluster.center_count; i++)
		if (center_depth(&site->cluster, i) > CENTER_DEPTH_LIMIT)
			return error_set(error, -EINVAL, "%s: %s is more than %d centers deep",
					 layout_path, site->center_names[i], CENTER_DEPTH_LIMIT);
	for (size_t i = 0; i < layout->model.node_count; i++) {
		const struct power_node *table = &layout->model.nodes[i];

		add_node(site, layout_name(layout, &layout->nodes[i]).text,
			 (struct cluster_node){ .center = center_around(&layout->nodes[i]),
						.max_mw = table->max_mw,
						.down_mw = table->down_mw,
						.sleep_mw = table->sleep_mw });
	}
	return 0;
}

static void free_names(char **names, size_t count)
{
	for (size_t i = 0; i < count; i++)
		free(names[i]);
	free(names);
}

void site_free(struct site *site)
{
	free_names(site->node_names, site->cluster.node_count);
	free_names(site->center_names, site->cluster.center_count);
	json_decref(site->node_numbers);
	json_decref(site->center_numbers);
	free(site->cluster.nodes);
	free(site->cluster.centers);
	layout_free(site->layout);
	*site = (struct site){};
}

size_t site_find_node(const struct site *site, const char *name)
{
	return json_get_u64(site->node_numbers, name);
}

size_t site_find_center(const struct site *site, const char *name)
{
	return json_get_u64(site->center_numbers, name);
}

int site_named_center(const struct site *site, const char *name, size_t *ret, struct error *error)
{
	*ret = name ? site_find_center(site, name) : WHOLE_CLUSTER;
	if (*ret == NOT_IN_SITE)
		return error_set(error, -EINVAL, "the layout has no Center \"%.64s\"", name);
	return 0;
}

size_t site_adopt_node(struct site *site, const char *name)
{
	size_t node = site_find_node(site, name);

	return node != NOT_IN_SITE ? node : add_node(site, name, (struct cluster_node){});
}

struct selection {
	const struct site *site;
	bool *taken; /* NULL while the nodes have come in rising order */
	size_t *nodes, count;
};

static void select_node(struct selection *selection, size_t node)
{
	if (!selection->taken && selection->count &&
	    node <= selection->nodes[selection->count - 1]) {
		selection->taken = xcalloc(selection->site->cluster.node_count, sizeof(bool));
		for (size_t i = 0; i < selection->count; i++)
			selection->taken[selection->nodes[i]] = true;
	}
	if (!selection->taken || !selection->taken[node])
		ARRAY_APPEND(selection->nodes, selection->count, node);
	if (selection->taken)
		selection->taken[node] = true;
}

static int select_run(const struct name_run *run, void *context, struct error *error)
{
	struct selection *selection = context;

	for (uint64_t i = 0; i < run->count; i++) {
		struct name name = name_format(run->pattern, run->first + i);
		size_t node = site_find_node(selection->site, name.text);

		if (node == NOT_IN_SITE)
			return error_set(error, -EINVAL, "the layout has no Node \"%s\"",
					 name.text);
		select_node(selection, node);
	}
	return 0;
}

int site_select(const struct site *site, const char *hostlist, size_t **ret, size_t *ret_count,
		struct error *error)
{
	struct selection selection = { .site = site };
	int r = hostlist_walk(hostlist, select_run, &selection, error);

	free(selection.taken);
	if (r < 0) {
		free(selection.nodes);
		return -EINVAL;
	}
	*ret = selection.nodes;
	*ret_count = selection.count;
	return 0;
}

int parse_budget(const char *text, int64_t *ret_mw, struct error *error)
{
	double watts;

	if (strcasecmp(text, "off") == 0 || strcasecmp(text, "INFINITE") == 0) {
		*ret_mw = NO_BUDGET;
		return 0;
	}
	if (parse_watts(text, &watts, error) < 0)
		return -EINVAL;
	if (watts < 1 || watts > CLUSTER_WATTS_LIMIT)
		return error_set(error, -EINVAL, "a budget is from 1 W to %g W, or off",
				 CLUSTER_WATTS_LIMIT);
	*ret_mw = watts_to_mw(watts);
	return 0;
}

static int64_t count_unheard(const struct cluster_node *node)
{
	return !node->reporting && node->entry.serial == 0 && !node_is_off(node);
}

int site_check_budgets(const struct site *site, struct error *error)
{
	AUTO_FREE int64_t *least = cluster_sums(&site->cluster, node_least_charge);

	for (size_t i = 0; i < site->cluster.center_count; i++) {
		const struct cluster_center *it = &site->cluster.centers[i];

		if (it->budget_mw != NO_BUDGET && it->budget_mw != BUDGET_UNSET &&
		    least[i] > center_limit(it))
			return site_check_budget(site, i, error);
	}
	return 0;
}

int site_check_budget(const struct site *site, size_t center, struct error *error)
{
	const struct cluster_center *it = &site->cluster.centers[center];
	AUTO_FREE int64_t *least = cluster_sums(&site->cluster, node_least_charge);
	AUTO_FREE int64_t *unheard = cluster_sums(&site->cluster, count_unheard);

	if (it->budget_mw == BUDGET_UNSET || least[center] <= center_limit(it))
		return 0;
	error_format(error, "the safe shares in %s add up to %s, more than a budget of %s",
		     center == WHOLE_CLUSTER ? "the cluster" : site->center_names[center],
		     format_mw(least[center]).text, format_mw(it->budget_mw).text);
	if (it->reserved_mw)
		error_format(error, "%s with %s reserved", error->text,
			     format_mw(it->reserved_mw).text);
	error_format(error,
		     "%s; allow at least %s, lower SafeShare on the nodes, or switch some off and "
		     "say so with ballast cluster declare",
		     error->text, format_mw(least[center] + it->reserved_mw).text);
	if (unheard[center])
		error_format(error,
			     "%s. Nodes that have never reported count their MaxWatts: start "
			     "ballast-cluster on those %" PRId64,
			     error->text, unheard[center]);
	return -EINVAL;
}
