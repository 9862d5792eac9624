// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "config/scenario.h"

#include <stddef.h>

#include "base/units.h"
#include "config/hostlist.h"
#include "config/lexer.h"
#include "config/values.h"
#include "protocol.h"

#define SCENARIO_LIMIT_BYTES (64 * MIB)
#define SCENARIO_NAMES_LIMIT 10000000 /* a short line can name every node */
#define SCENARIO_WATTS_LIMIT 1e9
#define NOT_GIVEN (-1)

enum stated {
	STATED_UP,
	STATED_SILENT,
	STATED_DOWN,
	STATED_SLEEPING,
	STATED_NOTHING,
};

struct statement {
	char *nodes, *center;
	int64_t budget_mw, reserved_mw, safe_mw, floor_mw, grant_mw, demand_mw, priority;
	enum stated state;
};

static int parse_budget_field(const char *text, void *field, struct error *error)
{
	return parse_budget(text, field, error);
}

static int parse_mw_field(const char *text, void *field, struct error *error)
{
	double watts;

	if (parse_watts(text, &watts, error) < 0)
		return -EINVAL;
	if (watts > SCENARIO_WATTS_LIMIT)
		return error_set(error, -EINVAL, "%.64s is above the most, %g W", text,
				 SCENARIO_WATTS_LIMIT);
	*(int64_t *)field = watts_to_mw(watts);
	return 0;
}

#define KEY(text, field, ...)                                                                  \
	{                                                                                      \
		.name = text, .offset = offsetof(struct statement, field), .kind = __VA_ARGS__ \
	}

/* Those of a center come first. */
#define CENTER_KEYS 3
static const struct key keys[] = {
	KEY("Center", center, VALUE_TEXT),
	KEY("Budget", budget_mw, VALUE_CUSTOM, .parse = parse_budget_field),
	KEY("Reserved", reserved_mw, VALUE_CUSTOM, .parse = parse_mw_field),
	KEY("Nodes", nodes, VALUE_TEXT),
	KEY("SafeShare", safe_mw, VALUE_CUSTOM, .parse = parse_mw_field),
	KEY("Floor", floor_mw, VALUE_CUSTOM, .parse = parse_mw_field),
	KEY("Grant", grant_mw, VALUE_CUSTOM, .parse = parse_mw_field),
	KEY("Demand", demand_mw, VALUE_CUSTOM, .parse = parse_mw_field),
	KEY("Priority", priority, VALUE_INTEGER, .min = -PRIORITY_LIMIT, .max = PRIORITY_LIMIT),
	KEY("State", state, VALUE_CHOICE,
	    .words = (const char *const[]){ "up", "silent", "down", "sleeping", NULL }),
};

static void statement_free(struct statement *statement)
{
	free(statement->nodes);
	free(statement->center);
}

static int take_pair(struct statement *statement, const struct config_pair *pair, bool of_nodes,
		     struct error *error)
{
	size_t first = of_nodes ? CENTER_KEYS : 0, end = of_nodes ? ARRAY_SIZE(keys) : CENTER_KEYS;

	error_format(error, "unknown key \"%.64s\"; a line %s Nodes= takes", pair->key,
		     of_nodes ? "with" : "without");
	for (const struct key *key = keys + first; key < keys + end; key++) {
		if (strcasecmp(key->name, pair->key) != 0) {
			error_format(error, "%s %s", error->text, key->name);
			continue;
		}
		if (value_parse(key, pair->value, "", statement, error) == 0)
			return 0;
		error_prefix(error, "%s: ", key->name);
		break;
	}
	return -EINVAL;
}

static void set_if_given(int64_t *field, int64_t mw)
{
	if (mw != NOT_GIVEN)
		*field = mw;
}

static void insert_demand(struct node_report *report, struct demand_level demand)
{
	struct node_report before = *report;
	size_t i = 0;

	report->level_count = 0;
	while (i < before.level_count && before.demand[i].priority > demand.priority)
		report_add_demand(report, before.demand[i++]);
	if (i < before.level_count && before.demand[i].priority == demand.priority)
		demand.mw += before.demand[i++].mw;
	report_add_demand(report, demand);
	while (i < before.level_count)
		report_add_demand(report, before.demand[i++]);
}

static void describe_node(struct cluster_node *node, const struct statement *statement)
{
	static const enum node_state declared[] = { NODE_IDLE, NODE_IDLE, NODE_DOWN,
						    NODE_SLEEPING };

	set_if_given(&node->report.safe_mw, statement->safe_mw);
	set_if_given(&node->report.floor_mw, statement->floor_mw);
	set_if_given(&node->entry.grant_mw, statement->grant_mw);
	if (statement->demand_mw != NOT_GIVEN)
		insert_demand(&node->report,
			      (struct demand_level){ (int32_t)statement->priority,
						     statement->demand_mw });
	if (statement->state != STATED_NOTHING) {
		node->reporting = statement->state == STATED_UP;
		node->declared = declared[statement->state];
	}
}

static int apply_statement(struct site *site, const struct statement *statement,
			   struct error *error)
{
	AUTO_FREE size_t *nodes = NULL;
	size_t center, count = 0;

	if (site_named_center(site, statement->center, &center, error) < 0 ||
	    (statement->nodes && site_select(site, statement->nodes, &nodes, &count, error) < 0))
		return -EINVAL;
	set_if_given(&site->cluster.centers[center].budget_mw, statement->budget_mw);
	set_if_given(&site->cluster.centers[center].reserved_mw, statement->reserved_mw);
	for (size_t i = 0; i < count; i++) {
		struct cluster_node *node = &site->cluster.nodes[nodes[i]];

		describe_node(node, statement);
		if (mw_to_watts(report_wanted(&node->report)) > SCENARIO_WATTS_LIMIT)
			return error_set(error, -EINVAL, "%s wants more than the most, %g W",
					 site->node_names[nodes[i]], SCENARIO_WATTS_LIMIT);
	}
	return 0;
}

static bool has_key(const struct config_pair *pairs, size_t count, const char *key)
{
	for (size_t i = 0; i < count; i++)
		if (strcasecmp(pairs[i].key, key) == 0)
			return true;
	return false;
}

/* A line break in the wrong place must not give a figure to something else, or drop it. */
static int check_whole(const struct config_line *line, const struct statement *statement,
		       struct error *error)
{
	for (size_t i = 0; i < line->pair_count; i++)
		if (has_key(line->pairs, i, line->pairs[i].key))
			return error_set(error, -EINVAL,
					 "%.64s is given twice; put each statement on its own line",
					 line->pairs[i].key);
	if (statement->center && line->pair_count == 1)
		return error_set(error, -EINVAL,
				 "Center= needs Budget= or Reserved= on the same line");
	if (has_key(line->pairs, line->pair_count, "Priority") && statement->demand_mw == NOT_GIVEN)
		return error_set(error, -EINVAL, "Priority= needs Demand= on the same line");
	return 0;
}

struct loader {
	struct site *site;
	uint64_t names;
};

static int count_names(struct loader *loader, const char *hostlist, struct error *error)
{
	uint64_t count = 0;

	if (hostlist && hostlist_count(hostlist, &count, error) < 0)
		return -EINVAL;
	if (loader->names + count > SCENARIO_NAMES_LIMIT)
		return error_set(
			error, -EINVAL,
			"the Nodes= lists together have more than %d names, which is the limit",
			SCENARIO_NAMES_LIMIT);
	loader->names += count;
	return 0;
}

static int read_line(struct config_line *line, void *context, struct error *error)
{
	CLEANUP(statement_free)
	struct statement statement = {
		.budget_mw = NOT_GIVEN,
		.reserved_mw = NOT_GIVEN,
		.safe_mw = NOT_GIVEN,
		.floor_mw = NOT_GIVEN,
		.grant_mw = NOT_GIVEN,
		.demand_mw = NOT_GIVEN,
		.state = STATED_NOTHING,
	};
	struct loader *loader = context;
	bool of_nodes = has_key(line->pairs, line->pair_count, "Nodes");

	if (line->opens_section)
		return error_set(error, -EINVAL, "a scenario has no sections");
	if (line->is_spoiled)
		return 0;
	for (size_t i = 0; i < line->pair_count; i++)
		if (take_pair(&statement, &line->pairs[i], of_nodes, error) < 0)
			return -EINVAL;
	return check_whole(line, &statement, error)	    ?:
		count_names(loader, statement.nodes, error) ?:
		apply_statement(loader->site, &statement, error);
}

/* As if it had confirmed its grant, and drew what it can under that. */
static void assume_confirmed(struct cluster_node *node)
{
	struct node_report *report = &node->report;
	struct ledger_entry *entry = &node->entry;

	entry->serial = report->serial = 1;
	entry->safe_mw = report->safe_mw;
	entry->grant_mw = report->cap_mw = entry->grant_mw ?: entry->safe_mw;
	entry->charge_mw = MAX(entry->grant_mw, entry->safe_mw);
	report->draw_mw = CLAMP(report_wanted(report), 0, MAX(report->cap_mw, report->floor_mw));
}

int scenario_load(struct site *site, const char *path, struct error *error)
{
	struct cluster *cluster = &site->cluster;
	int r;

	for (size_t i = 0; i < cluster->node_count; i++) {
		const struct power_node *table = &site->layout->model.nodes[i];

		cluster->nodes[i].reporting = true;
		cluster->nodes[i].report = (struct node_report){ .safe_mw = table->idle_mw,
								 .floor_mw = table->idle_mw,
								 .max_mw = table->max_mw };
	}
	r = config_read(path, SCENARIO_LIMIT_BYTES, read_line, &(struct loader){ .site = site },
			error);
	for (size_t i = 0; i < cluster->node_count; i++)
		assume_confirmed(&cluster->nodes[i]);
	return r;
}
