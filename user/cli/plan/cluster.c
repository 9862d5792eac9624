// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "command/command.h"
#include "command/site_view.h"
#include "config/scenario.h"
#include "policy/cluster/ledger.h"

static int load(const struct arguments *arguments, struct site *site, struct error *error)
{
	const char *cap = option_text(arguments, "cap");
	int64_t *budget_mw;

	if (site_load(site, option_text(arguments, "layout"), error) < 0 ||
	    scenario_load(site, arguments->operands[0], error) < 0)
		return -EINVAL;
	budget_mw = &site->cluster.centers[WHOLE_CLUSTER].budget_mw;
	if (cap && parse_budget(cap, budget_mw, error) < 0)
		return -EINVAL;
	if (*budget_mw == BUDGET_UNSET)
		return error_set(error, -EINVAL, "%s has no Budget=; add one, or give --cap",
				 arguments->operands[0]);
	return site_check_budgets(site, error);
}

static int plan_cluster(const struct arguments *arguments)
{
	AUTO_JSON json_t *description = NULL;
	AUTO_SITE struct site site = {};
	struct error error;

	if (!option_given(arguments, "layout"))
		return usage_error(arguments, "plan cluster needs --layout FILE");
	if (load(arguments, &site, &error) < 0)
		return report_failure(-EINVAL, &error);
	ledger_advance(&site.cluster);
	description = site_describe(&site);
	if (option_given(arguments, "json")) {
		print_json(description);
	} else {
		site_print_budgets(description);
		putchar('\n');
		site_print_nodes(description);
	}
	return EXIT_SUCCESS;
}

const struct command plan_cluster_command = {
	.name = "plan cluster",
	.operands = "SCENARIO",
	.min_operands = 1,
	.max_operands = 1,
	.summary = "Divide a cluster's power budget among its nodes",
	.details = "DUE is where each node ends up, and GRANT the leader's first step there. A scenario\n"
		   "has lines such as these; Demand is watts over the floor:\n"
		   "  Budget=5kW Reserved=500\n"
		   "  Center=rack1 Budget=2kW\n"
		   "  Nodes=n[1-20] SafeShare=120 Floor=110\n"
		   "  Nodes=n[1-4] Priority=10 Demand=290\n"
		   "  Nodes=n7 State=silent Grant=300",
	.example = "ballast plan cluster --layout power.conf scenario.conf",
	.options = {
		{ "layout", "FILE", "a power layout in Slurm's format" },
		{ "cap", "W", "the cluster's budget, in place of the scenario's" },
		OPTION_JSON,
	},
	.run = plan_cluster,
};
