// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "cluster/state.h"

#include "base/clock.h"
#include "cluster/records.h"
#include "policy/cluster/reservation.h"

static void replace(json_t **field, json_t *value)
{
	json_decref(*field);
	*field = value;
}

static json_t *no_orders(void)
{
	return json_pack("{si s{} s[] s{}}", "version", RECORD_VERSION, "budgets", "reservations",
			 "declared");
}

int state_open(struct cluster_state *state, const char *layout_path, struct error *error)
{
	*state = (struct cluster_state){ .problems = json_object() };
	return site_load(&state->site, layout_path, error);
}

void state_close(struct cluster_state *state)
{
	site_free(&state->site);
	replace(&state->orders, NULL);
	replace(&state->problems, NULL);
	replace(&state->leader, NULL);
}

static struct cluster_node *node_named(struct cluster_state *state, const char *name)
{
	AUTO_JSON json_t *text = json_text(name);
	size_t index = site_adopt_node(&state->site, json_string_value(text));

	return &state->site.cluster.nodes[index];
}

static void take_report(struct cluster_state *state, const char *name, const json_t *record)
{
	struct cluster_node *node = node_named(state, name);

	node->reporting = record_is_known(record) && report_parse(record, &node->report);
	if (json_get_text(record, "problem"))
		json_object_set_new(state->problems, name, json_deep_copy(record));
	else
		json_object_del(state->problems, name);
}

void state_take(const struct etcd_record *record, void *context)
{
	struct cluster_state *state = context;
	const char *name;

	state->changed = true;
	if ((name = skip_prefix(record->key, REPORT_KEYS))) {
		take_report(state, name, record->value);
	} else if ((name = skip_prefix(record->key, GRANT_KEYS))) {
		node_named(state, name)->entry = entry_parse(record->value);
	} else if (streq(record->key, ORDERS_KEY)) {
		replace(&state->orders,
			record->value ? json_deep_copy(record->value) : no_orders());
		state->orders_modified = record->modified;
	} else if (streq(record->key, LEADER_KEY)) {
		replace(&state->leader, json_deep_copy(record->value));
		state->leader_created = record->created;
	} else if (streq(record->key, LEDGER_KEY)) {
		state->ledger_modified = record->modified;
	}
}

int state_read(struct cluster_state *state, struct login *login, struct error *error)
{
	const struct cluster *cluster = &state->site.cluster;

	for (size_t i = 0; i < cluster->node_count; i++) {
		cluster->nodes[i].reporting = false;
		cluster->nodes[i].entry = (struct ledger_entry){};
	}
	replace(&state->orders, no_orders());
	replace(&state->leader, NULL);
	json_object_clear(state->problems);
	state->leader_created = state->ledger_modified = state->orders_modified = 0;
	return etcd_read(login, (struct etcd_keys){ "", ETCD_LAST_KEY }, state_take, state,
			 &state->revision, error);
}

static int find_ordered_center(const struct site *site, const char *name, size_t *ret,
			       struct error *error)
{
	*ret = site_find_center(site, name ?: "");
	if (*ret != NOT_IN_SITE)
		return 0;
	return error_set(
		error, -EINVAL,
		"a budget or a reservation is for \"%.64s\", which this layout lacks; mend "
		"the layout, or remove that with ballast cluster cap off or unreserve",
		name ?: "");
}

static int unreadable_orders(struct error *error)
{
	return error_set(error, -EINVAL,
			 "the key \"" ORDERS_KEY "\" in etcd is damaged or of another version; "
			 "upgrade ballast, or delete the key and set the budgets again");
}

static int follow_budgets(struct cluster_state *state, struct error *error)
{
	json_t *budgets = orders_part(state, "budgets"), *value;
	const char *name;

	json_object_foreach(budgets, name, value) {
		int64_t mw = record_get_mw(budgets, name, CLUSTER_WATTS_LIMIT);
		size_t center;

		if (find_ordered_center(&state->site, name, &center, error) < 0)
			return -EINVAL;
		if (mw <= 0 && !json_is_null(value))
			return unreadable_orders(error);
		state->site.cluster.centers[center].budget_mw = mw > 0 ? mw : NO_BUDGET;
	}
	return 0;
}

static int follow_reservations(struct cluster_state *state, uint64_t span_ns, struct error *error)
{
	const json_t *list = orders_part(state, "reservations"), *item;
	AUTO_FREE struct reservation *all = xcalloc(json_array_size(list), sizeof(*all));
	int64_t now = (int64_t)(realtime_ns() / NS_PER_SEC);
	size_t i;

	json_array_foreach(list, i, item) {
		all[i] = (struct reservation){ .mw = record_get_mw(item, "watts",
								   CLUSTER_WATTS_LIMIT),
					       .start = json_get_int(item, "start_time"),
					       .end = json_get_int(item, "end_time") };
		if (all[i].mw < 0)
			return unreadable_orders(error);
		if (find_ordered_center(&state->site, json_get_text(item, "center"), &all[i].center,
					error) < 0)
			return -EINVAL;
	}
	cluster_reserve(&state->site.cluster, all, i, now, now + (int64_t)(span_ns / NS_PER_SEC));
	return 0;
}

static void follow_declarations(struct cluster_state *state)
{
	const struct cluster *cluster = &state->site.cluster;
	const char *name;
	json_t *value;

	for (size_t i = 0; i < cluster->node_count; i++)
		cluster->nodes[i].declared = NODE_IDLE;
	json_object_foreach(orders_part(state, "declared"), name, value)
		node_named(state, name)->declared =
			streq(json_string_value(value) ?: "", "sleeping") ? NODE_SLEEPING :
									    NODE_DOWN;
}

static void clear_budgets(struct cluster *cluster)
{
	for (size_t i = 0; i < cluster->center_count; i++) {
		cluster->centers[i].budget_mw = i == WHOLE_CLUSTER ? BUDGET_UNSET : NO_BUDGET;
		cluster->centers[i].reserved_mw = 0;
	}
}

int state_follow_orders(struct cluster_state *state, uint64_t span_ns, struct error *error)
{
	clear_budgets(&state->site.cluster);
	if (!record_is_known(state->orders) || !json_is_object(orders_part(state, "budgets")) ||
	    !json_is_array(orders_part(state, "reservations")) ||
	    !json_is_object(orders_part(state, "declared")))
		return unreadable_orders(error);
	follow_declarations(state);
	if (follow_budgets(state, error) == 0 && follow_reservations(state, span_ns, error) == 0)
		return 0;
	clear_budgets(&state->site.cluster);
	return -EINVAL;
}
