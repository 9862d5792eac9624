// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "cluster/orders.h"

struct declaration {
	const char *state, *hostlist;
};

static int declare_nodes(struct session *session, void *context, struct error *error)
{
	const struct declaration *declaration = context;
	const struct site *site = &session->state.site;
	json_t *declared = orders_part(&session->state, "declared");
	AUTO_FREE size_t *nodes = NULL;
	size_t count;

	if (site_select(site, declaration->hostlist, &nodes, &count, error) < 0)
		return -EINVAL;
	for (size_t i = 0; i < count; i++) {
		if (streq(declaration->state, "up"))
			json_object_del(declared, site->node_names[nodes[i]]);
		else
			json_put_text(declared, site->node_names[nodes[i]], declaration->state);
	}
	return 0;
}

static int run_declare(const struct arguments *arguments)
{
	static const char *const states[] = { "up", "down", "sleeping" };

	for (size_t i = 0; i < ARRAY_SIZE(states); i++)
		if (strcasecmp(arguments->operands[0], states[i]) == 0)
			return orders_change(
				arguments, declare_nodes,
				&(struct declaration){ states[i], arguments->operands[1] });
	return usage_error(arguments, "\"%.64s\" is not up, down or sleeping",
			   arguments->operands[0]);
}

const struct command declare_command = {
	.name = "cluster declare",
	.operands = "up|down|sleeping HOSTLIST",
	.min_operands = 2,
	.max_operands = 2,
	.summary = "Say that nodes are switched off, or about to be switched on",
	.details =
		"Once silent, a node that is declared down or sleeping counts its DownWatts or\n"
		"PowerSaveWatts. Nothing can check that, so be sure. Declare it up, with --wait,\n"
		"before it is switched on again.",
	.example = "sudo ballast cluster declare down 'n[17-20]'",
	.options = { OPTION_WAIT, OPTION_CONFIG, OPTION_JSON },
	.run = run_declare,
};
