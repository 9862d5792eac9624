// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "cluster/orders.h"

struct cap {
	const char *center;
	int64_t mw;
};

static int check_refusals(const struct cluster_state *state, struct error *error)
{
	const char *node;
	json_t *report;

	json_object_foreach(state->problems, node, report)
		if (json_get_bool(report, "refuses"))
			return error_set(error, -EINVAL, "%s refuses a cluster's budget: %s", node,
					 json_get_text(report, "problem"));
	return 0;
}

static int set_budget(struct session *session, void *context, struct error *error)
{
	const struct site *site = &session->state.site;
	json_t *budgets = orders_part(&session->state, "budgets");
	const struct cap *cap = context;
	size_t center;

	if (cap->mw == NO_BUDGET && cap->center && json_object_del(budgets, cap->center) == 0)
		return 0;
	if (site_named_center(site, cap->center, &center, error) < 0)
		return -EINVAL;
	if (cap->mw != NO_BUDGET) {
		/* A node's bad settings must not stand in the way of shedding load in a hurry. */
		if (!json_is_number(json_object_get(budgets, site->center_names[center])) &&
		    check_refusals(&session->state, error) < 0)
			return -EINVAL;
		json_put_mw(budgets, site->center_names[center], cap->mw);
	} else if (center == WHOLE_CLUSTER) {
		json_put_text(budgets, WHOLE_CLUSTER_NAME, NULL);
	}
	return 0;
}

static int run_cap(const struct arguments *arguments)
{
	struct cap cap = { .center = option_text(arguments, "center") };
	struct error error;

	if (parse_budget(arguments->operands[0], &cap.mw, &error) < 0)
		return report_failure(-EINVAL, &error);
	return orders_change(arguments, set_budget, &cap);
}

const struct command cap_command = {
	.name = "cluster cap",
	.operands = "WATTS|off",
	.min_operands = 1,
	.max_operands = 1,
	.summary = "Set the budget of the cluster, or of one rack",
	.details = "A lower budget is pending until the nodes have confirmed it.",
	.example = "sudo ballast cluster cap 120kW --wait 30s",
	.options = { OPTION_CENTER, OPTION_WAIT, OPTION_CONFIG, OPTION_JSON },
	.run = run_cap,
};
