// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "command/site_view.h"

#include <math.h>

#include "base/table.h"
#include "base/units.h"
#include "policy/cluster/divide.h"
#include "policy/cluster/ledger.h"

static void put_known_mw(json_t *object, const char *key, bool known, int64_t mw)
{
	if (known)
		json_put_mw(object, key, mw);
	else
		json_put_text(object, key, NULL);
}

static bool is_measured(const struct cluster_node *node)
{
	return node->reporting && node->report.draw_mw != UNKNOWN_DRAW;
}

static int64_t measured_draw(const struct cluster_node *node)
{
	return is_measured(node) ? node->report.draw_mw : 0;
}

static int64_t count_unmeasured(const struct cluster_node *node)
{
	return !is_measured(node) && !node_is_off(node);
}

static const char *budget_state(const struct cluster_center *center, int64_t charged_mw)
{
	if (center->budget_mw == BUDGET_UNSET)
		return "unset";
	if (center->budget_mw == NO_BUDGET)
		return "off";
	return charged_mw > center_limit(center) ? "pending" : "confirmed";
}

static json_t *describe_budgets(const struct site *site)
{
	const struct cluster *cluster = &site->cluster;
	AUTO_FREE int64_t *charged = cluster_sums(cluster, node_charge);
	AUTO_FREE int64_t *least = cluster_sums(cluster, node_least_charge);
	AUTO_FREE int64_t *draw = cluster_sums(cluster, measured_draw);
	AUTO_FREE int64_t *unmeasured = cluster_sums(cluster, count_unmeasured);
	json_t *budgets = json_array();

	for (size_t i = 0; i < cluster->center_count; i++) {
		const struct cluster_center *center = &cluster->centers[i];
		bool limited = center->budget_mw != NO_BUDGET && center->budget_mw != BUDGET_UNSET;
		json_t *item;

		if (i != WHOLE_CLUSTER && !limited)
			continue;
		item = json_object();
		json_put_text(item, "center", site->center_names[i]);
		json_put_text(item, "state", budget_state(center, charged[i]));
		put_known_mw(item, "budget_watts", limited, center->budget_mw);
		json_put_mw(item, "reserved_watts", center->reserved_mw);
		json_put_mw(item, "charged_watts", charged[i]);
		json_put_mw(item, "safe_watts", least[i]);
		put_known_mw(item, "draw_watts", draw[i] || !unmeasured[i], draw[i]);
		json_put_int(item, "unmeasured_nodes", unmeasured[i]);
		json_array_append_new(budgets, item);
	}
	return budgets;
}

static const char *node_state_name(const struct cluster_node *node)
{
	if (node_is_off(node))
		return node->declared == NODE_DOWN ? "down" : "sleeping";
	if (!node->reporting)
		return node->entry.serial ? "silent" : "unknown";
	if (node_is_leaving(node))
		return "leaving";
	if (ledger_awaits(&node->entry))
		return "lowering";
	return node->report.level_count ? "busy" : "idle";
}

static json_t *describe_node(const struct site *site, size_t index, int64_t due_mw)
{
	const struct cluster_node *node = &site->cluster.nodes[index];
	const struct node_report *report = &node->report;
	json_t *item = json_object();

	json_put_text(item, "name", site->node_names[index]);
	json_put_text(item, "center",
		      node->center == WHOLE_CLUSTER ? NULL : site->center_names[node->center]);
	json_put_text(item, "state", node_state_name(node));
	if (node->reporting && report->level_count)
		json_put_int(item, "priority", report->demand[0].priority);
	else
		json_put_text(item, "priority", NULL);
	put_known_mw(item, "safe_watts", node->entry.serial, node->entry.safe_mw);
	put_known_mw(item, "floor_watts", node->reporting, report->floor_mw);
	put_known_mw(item, "wanted_watts", node->reporting, report_wanted(report));
	json_put_mw(item, "due_watts", due_mw);
	put_known_mw(item, "grant_watts", node->entry.serial && !node_is_off(node),
		     node->entry.grant_mw);
	json_put_mw(item, "charged_watts", node_charge(node));
	put_known_mw(item, "draw_watts", is_measured(node), report->draw_mw);
	return item;
}

json_t *site_describe(const struct site *site)
{
	AUTO_FREE int64_t *dues = cluster_divide(&site->cluster);
	json_t *nodes = json_array();

	for (size_t i = 0; i < site->cluster.node_count; i++)
		json_array_append_new(nodes, describe_node(site, i, dues[i]));
	return json_pack("{soso}", "budgets", describe_budgets(site), "nodes", nodes);
}

static void add_numbers(struct table *table, const json_t *item, const char *const *keys,
			const char *unit)
{
	for (; *keys; keys++) {
		double value = json_get_real(item, *keys);

		if (isnan(value))
			table_add_text(table, NULL);
		else
			table_add(table, "%.0f%s", value, unit);
	}
}

#define NUMBER(text, ...)                                 \
	{                                                 \
		.title = text, .right = true, __VA_ARGS__ \
	}

void site_print_budgets(const json_t *description)
{
	static const struct table_column columns[] = {
		{ .title = "CENTER" }, { .title = "STATE" }, NUMBER("BUDGET"), NUMBER("RESERVED"),
		NUMBER("SAFE"),	       NUMBER("CHARGED"),    NUMBER("DRAW"),   {},
	};
	static const char *const figures[] = { "budget_watts", "reserved_watts", "safe_watts",
					       "charged_watts", NULL };
	AUTO_TABLE struct table table = { .columns = columns };
	const json_t *item;
	size_t i;

	json_array_foreach(json_object_get(description, "budgets"), i, item) {
		double draw = json_get_real(item, "draw_watts");

		table_add_text(&table, json_get_text(item, "center"));
		table_add_text(&table, json_get_text(item, "state"));
		add_numbers(&table, item, figures, " W");
		if (isnan(draw))
			table_add_text(&table, NULL);
		else
			table_add(&table, "%s%.0f W",
				  json_get_int(item, "unmeasured_nodes") ? "over " : "", draw);
	}
	table_print(&table, stdout);
}

void site_print_nodes(const json_t *description)
{
	static const struct table_column columns[] = {
		{ .title = "NODE" },
		{ .title = "CENTER", .spare = 2 },
		{ .title = "STATE" },
		NUMBER("PRIORITY"),
		NUMBER("SAFE", .spare = 1),
		NUMBER("WANTS"),
		NUMBER("DUE", .spare = 3),
		NUMBER("GRANT"),
		NUMBER("CHARGED"),
		NUMBER("DRAW"),
		{},
	};
	static const char *const figures[] = { "safe_watts",  "wanted_watts",  "due_watts",
					       "grant_watts", "charged_watts", "draw_watts",
					       NULL };
	AUTO_TABLE struct table table = { .columns = columns };
	const json_t *item;
	size_t i;

	json_array_foreach(json_object_get(description, "nodes"), i, item) {
		table_add_text(&table, json_get_text(item, "name"));
		table_add_text(&table, json_get_text(item, "center"));
		table_add_text(&table, json_get_text(item, "state"));
		add_numbers(&table, item, (const char *const[]){ "priority", NULL }, "");
		add_numbers(&table, item, figures, " W");
	}
	table_print(&table, stdout);
}
