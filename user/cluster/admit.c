// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "policy/cluster/admit.h"

#include <math.h>

#include "base/units.h"
#include "cluster/session.h"

static int select_nodes(struct site *site, const char *hostlist, struct error *error)
{
	AUTO_FREE size_t *nodes = NULL;
	size_t count;

	if (site_select(site, hostlist, &nodes, &count, error) < 0)
		return -EINVAL;
	for (size_t i = 0; i < count; i++)
		site->layout->model.nodes[nodes[i]].selected = true;
	return 0;
}

static int decide(const struct site *site, struct power_request request,
		  struct cluster_admission *ret, struct error *error)
{
	size_t node = 0;

	if (site->cluster.centers[WHOLE_CLUSTER].budget_mw == BUDGET_UNSET)
		return error_set(error, -ENODATA,
				 "no budget is set; set one with ballast cluster cap");
	if (cluster_admit(&site->cluster, &site->layout->model, request, ret, &node, error) == 0)
		return 0;
	error_prefix(error, "node %s: ", site->node_names[node]);
	return -EINVAL;
}

static void print_answer(const struct site *site, const struct cluster_admission *answer,
			 bool as_json)
{
	const struct power_admission *verdict = &answer->verdict;
	int64_t limit_mw = center_limit(&site->cluster.centers[answer->center]);
	AUTO_JSON json_t *object = json_object();

	if (!as_json) {
		if (verdict->admit)
			printf("The job starts");
		else
			printf("The job waits (%s)", verdict->reason);
		if (verdict->admit && verdict->khz != NO_VALUE)
			printf(" at %s", format_khz(verdict->khz).text);
		printf(": with it %s would need %s",
		       answer->center == WHOLE_CLUSTER ? "the cluster" :
							 site->center_names[answer->center],
		       format_mw(verdict->projected_mw).text);
		if (limit_mw != NO_BUDGET)
			printf(", of %s", format_mw(limit_mw).text);
		puts(".");
		return;
	}
	json_put_bool(object, "admit", verdict->admit);
	json_put_text(object, "reason", verdict->reason);
	json_put_text(object, "center", site->center_names[answer->center]);
	json_put_mw(object, "projected_watts", verdict->projected_mw);
	json_put_real(object, "limit_watts", limit_mw == NO_BUDGET ? NAN : mw_to_watts(limit_mw));
	json_put_u64(object, "freq_khz", verdict->admit ? verdict->khz : NO_VALUE);
	json_put_u64(object, "uniform_freq_khz", verdict->uniform_khz);
	print_json(object);
}

static int run_admit(const struct arguments *arguments)
{
	const char *frequency_text = option_text(arguments, "cpu-freq");
	const char *strategy = option_text(arguments, "strategy");
	AUTO_SESSION struct session session = {};
	struct frequency_request frequency;
	struct power_request request = { .frequency = frequency_text ? &frequency : NULL };
	struct site *site = &session.state.site;
	struct cluster_admission answer = {};
	uint64_t time_ns = 0;
	struct error error;
	int64_t cpus = 0;
	int r;

	if (!option_given(arguments, "nodes"))
		return usage_error(arguments, "cluster admit needs --nodes HOSTLIST");
	if (!option_integer(arguments, "cpus", 1, HOSTLIST_NAMES_LIMIT, &cpus) ||
	    !option_duration(arguments, "time", &time_ns))
		return EXIT_USAGE;
	if ((frequency_text && frequency_request_parse(frequency_text, &frequency, &error) < 0) ||
	    (strategy && power_strategy_parse(strategy, &request.strategy, &error) < 0))
		return report_failure(-EINVAL, &error);
	request.cpus = (double)cpus;
	r = session_open(&session, arguments, ROLE_READER, &error);
	if (r == 0)
		r = select_nodes(site, option_text(arguments, "nodes"), &error);
	if (r == 0)
		r = session_refresh(&session, MIN(time_ns, DURATION_LIMIT_NS), &error);
	if (r == 0)
		r = decide(site, request, &answer, &error);
	if (r < 0)
		return report_failure(r, &error);
	print_answer(site, &answer, option_given(arguments, "json"));
	return answer.verdict.admit ? EXIT_SUCCESS : EXIT_WOULD_WAIT;
}

const struct command admit_command = {
	.name = "cluster admit",
	.summary = "Say whether a job fits the budgets, given what the nodes draw now",
	.details = "It exits with 0 if the job may start, and with 75 if it should wait.",
	.example = "sudo ballast cluster admit --nodes 'n[01-04]' --time 2h",
	.options = {
		{ "nodes", "H", "the job's nodes, as a hostlist" },
		{ "cpus", "N", "its CPUs on each (default: all the cores)" },
		{ "time", "T", "its length: reservations that start within it count too" },
		{ "cpu-freq", "F", "its frequency or range, such as 2.4GHz or low-high" },
		{ "strategy", "S", "fair (the default) or greedy" },
		OPTION_CONFIG, OPTION_JSON,
	},
	.run = run_admit,
};
