// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "cluster/status.h"

#include "base/clock.h"
#include "base/log.h"
#include "cluster/orders.h"
#include "command/site_view.h"
#include "command/view.h"

static json_t *coming_reservations(const struct cluster_state *state)
{
	json_t *coming = json_array(), *item;
	size_t i;

	json_array_foreach(orders_part(state, "reservations"), i, item)
		if (json_get_int(item, "end_time") > (int64_t)(realtime_ns() / NS_PER_SEC))
			json_array_append(coming, item);
	return coming;
}

static void add_problems(const struct cluster_state *state, json_t *nodes)
{
	json_t *node;
	size_t i;

	json_array_foreach(nodes, i, node)
		json_put_text(
			node, "problem",
			json_get_text(json_object_get(state->problems, json_get_text(node, "name")),
				      "problem"));
}

static void print_reservations(const json_t *reservations)
{
	static const struct table_column columns[] = {
		{ .title = "RESERVATION" },
		{ .title = "CENTER" },
		{ .title = "WATTS", .right = true },
		{ .title = "FROM" },
		{ .title = "TO" },
		{},
	};
	AUTO_TABLE struct table table = { .columns = columns };
	const json_t *item;
	size_t i;

	json_array_foreach(reservations, i, item) {
		table_add_text(&table, field_count(item, "id").text);
		table_add_text(&table, json_get_text(item, "center"));
		table_add_text(&table, format_watts(json_get_real(item, "watts")).text);
		table_add_text(&table, field_date(item, "start_time").text);
		table_add_text(&table, field_date(item, "end_time").text);
	}
	if (i > 0) {
		putchar('\n');
		table_print(&table, stdout);
	}
}

static void print_nodes(const json_t *description)
{
	const json_t *node;
	size_t i;

	putchar('\n');
	site_print_nodes(description);
	json_array_foreach(json_object_get(description, "nodes"), i, node)
		if (json_get_text(node, "problem"))
			print_field("Problem", "%s: %s", json_get_text(node, "name"),
				    json_get_text(node, "problem"));
}

void show_cluster(const struct cluster_state *state, bool with_nodes, bool as_json)
{
	AUTO_JSON json_t *description = site_describe(&state->site);
	const char *leader = json_get_text(state->leader, "node");

	json_put_text(description, "leader", leader);
	json_object_set_new(description, "reservations", coming_reservations(state));
	add_problems(state, json_object_get(description, "nodes"));
	if (!with_nodes)
		json_object_del(description, "nodes");
	if (as_json) {
		print_json(description);
		return;
	}
	print_field("Leader", "%s", leader ?: "none, so the nodes fall to their safe shares");
	if (state->site.cluster.centers[WHOLE_CLUSTER].budget_mw == BUDGET_UNSET)
		print_field("Budget",
			    "not set, so the nodes stay at their safe shares; set one, or "
			    "off, with ballast cluster cap");
	putchar('\n');
	site_print_budgets(description);
	print_reservations(json_object_get(description, "reservations"));
	if (with_nodes)
		print_nodes(description);
}

static int run_status(const struct arguments *arguments)
{
	AUTO_SESSION struct session session;
	struct error error;
	int r = session_open(&session, arguments, ROLE_READER, &error);

	if (r < 0)
		return report_failure(r, &error);
	r = session_refresh(&session, 0, &error);
	if (r == -EINVAL)
		log_warning("%s", error.text);
	else if (r < 0)
		return report_failure(r, &error);
	if (!session.state.leader && session.login->token)
		log_warning(
			"no node leads; only one with a CoordinatorPasswordFile can, and its log "
			"says why it does not");
	show_cluster(&session.state, true, option_given(arguments, "json"));
	return EXIT_SUCCESS;
}

const struct command status_command = {
	.name = "cluster status",
	.summary = "Show the budgets, and each node's grant, draw and state",
	.example = "sudo ballast cluster status",
	.options = { OPTION_CONFIG, OPTION_JSON },
	.run = run_status,
};
