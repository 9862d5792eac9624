// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "base/log.h"
#include "base/units.h"
#include "command/command.h"
#include "config/layout.h"
#include "policy/power/admission.h"

struct answer {
	const char *kind;
	struct power_figures figures;
	struct power_request request;
	bool has_job;
	struct power_admission admission;
};

static int blame_option(const char *name, struct error *error)
{
	error_prefix(error, "--%s: ", name);
	return -EINVAL;
}

static void raise_state(struct power_node *node, void *context)
{
	node->state = MAX(node->state, *(const enum node_state *)context);
}

static void select_node(struct power_node *node, void *context)
{
	node->selected = true;
}

static int mark_nodes(const struct arguments *arguments, struct layout *layout, struct error *error)
{
	static const char *const options[] = { "nodes", "busy", "down", "sleeping" };

	for (enum node_state state = NODE_IDLE; state <= NODE_SLEEPING; state++) {
		const char *hostlist = option_text(arguments, options[state]);
		layout_node_visitor *mark = state == NODE_IDLE ? select_node : raise_state;

		if (hostlist && layout_walk_nodes(layout, hostlist, mark, &state, error) < 0)
			return blame_option(options[state], error);
	}
	return 0;
}

static int read_cap(const char *text, const struct power_figures *figures, int64_t *ret_mw,
		    struct error *error)
{
	double watts;

	if (means_unlimited(text)) {
		*ret_mw = figures->max_mw;
		return 0;
	}
	if (parse_watts(text, &watts, error) < 0)
		return -EINVAL;
	*ret_mw = watts_to_mw(watts);
	if (watts > 0 && (*ret_mw < MAX(figures->min_mw, 1) || *ret_mw > figures->max_mw))
		return error_set(error, -EINVAL,
				 "%.15g W is outside what these nodes can draw, %s to %s", watts,
				 format_mw(figures->min_mw).text, format_mw(figures->max_mw).text);
	return 0;
}

static int read_budget(const struct arguments *arguments, struct answer *answer,
		       struct error *error)
{
	const char *cap = option_text(arguments, "cap");
	const char *reserved = option_text(arguments, "reserved");
	double reserved_watts = 0;

	if (cap && read_cap(cap, &answer->figures, &answer->request.cap_mw, error) < 0)
		return blame_option("cap", error);
	if (reserved && parse_watts(reserved, &reserved_watts, error) < 0)
		return blame_option("reserved", error);
	answer->request.reserved_mw = watts_to_mw(reserved_watts);
	return 0;
}

static int admit_job(const struct arguments *arguments, const struct layout *layout,
		     struct answer *answer, struct error *error)
{
	const char *frequency_text = option_text(arguments, "cpu-freq");
	const char *strategy = option_text(arguments, "strategy");
	struct power_request request = answer->request;
	struct frequency_request frequency;
	size_t node;

	if (frequency_text && frequency_request_parse(frequency_text, &frequency, error) < 0)
		return blame_option("cpu-freq", error);
	if (strategy && power_strategy_parse(strategy, &request.strategy, error) < 0)
		return blame_option("strategy", error);
	request.frequency = frequency_text ? &frequency : NULL;
	if (power_admit(&layout->model, &request, &answer->admission, &node, error) < 0) {
		error_prefix(error, "node %s: ", layout_name(layout, &layout->nodes[node]).text);
		return -EINVAL;
	}
	if (frequency_text && answer->admission.khz == NO_VALUE)
		log_warning("the layout gives these nodes no frequencies, so --cpu-freq changes "
			    "nothing");
	return 0;
}

static void print_as_json(const struct answer *answer)
{
	const struct power_admission *admission = &answer->admission;
	AUTO_JSON json_t *object = json_object();

	json_put_text(object, "kind", answer->kind);
	json_put_mw(object, "min_watts", answer->figures.min_mw);
	json_put_mw(object, "max_watts", answer->figures.max_mw);
	json_put_mw(object, "adjusted_max_watts", answer->figures.adjusted_max_mw);
	json_put_mw(object, "current_watts", answer->figures.current_mw);
	if (answer->has_job) {
		json_put_mw(object, "projected_watts", admission->projected_mw);
		json_put_bool(object, "admit", admission->admit);
		json_put_text(object, "reason", admission->reason);
		json_put_u64(object, "freq_khz", admission->admit ? admission->khz : NO_VALUE);
		json_put_u64(object, "uniform_freq_khz", admission->uniform_khz);
	}
	print_json(object);
}

static void print_verdict(const struct answer *answer)
{
	const struct power_admission *admission = &answer->admission;
	int64_t job_cap_mw = answer->request.cap_mw - answer->request.reserved_mw;

	printf("Projected:     %s", format_mw(admission->projected_mw).text);
	if (admission->khz != NO_VALUE)
		printf(" at %s (the uniform frequency is %s)", format_khz(admission->khz).text,
		       format_khz(admission->uniform_khz).text);
	if (admission->admit)
		printf("\nThe job starts.\n");
	else
		printf("\nThe job waits (%s): it lacks %s.\n", admission->reason,
		       format_mw(admission->projected_mw - job_cap_mw).text);
}

static void print_as_text(const struct answer *answer, size_t node_count)
{
	const struct power_request *request = &answer->request;

	printf("Layout:        %s, %zu node%s\n", answer->kind, node_count,
	       node_count == 1 ? "" : "s");
	printf("Minimum:       %s\n", format_mw(answer->figures.min_mw).text);
	printf("Maximum:       %s\n", format_mw(answer->figures.max_mw).text);
	printf("Adjusted max:  %s\n", format_mw(answer->figures.adjusted_max_mw).text);
	printf("Current:       %s\n", format_mw(answer->figures.current_mw).text);
	printf("Cap:           %s", request->cap_mw ? format_mw(request->cap_mw).text : "none");
	if (request->cap_mw && request->reserved_mw)
		printf(", of which %s is reserved", format_mw(request->reserved_mw).text);
	putchar('\n');
	if (answer->has_job)
		print_verdict(answer);
}

static int plan_power(const struct arguments *arguments)
{
	static const char *const job_options[] = { "cpus", "cpu-freq", "strategy" };
	struct answer answer = { .has_job = option_given(arguments, "nodes") };
	AUTO_LAYOUT struct layout *layout = NULL;
	struct error error;
	int64_t cpus = 0;

	if (!option_given(arguments, "layout"))
		return usage_error(arguments, "plan power needs --layout FILE");
	for (size_t i = 0; i < ARRAY_SIZE(job_options); i++)
		if (!answer.has_job && option_given(arguments, job_options[i]))
			return usage_error(arguments, "--%s describes a job, so it needs --nodes",
					   job_options[i]);
	if (!option_integer(arguments, "cpus", 1, HOSTLIST_NAMES_LIMIT, &cpus))
		return EXIT_USAGE;
	answer.request.cpus = (double)cpus;
	if (layout_load(option_text(arguments, "layout"), &layout, &error) < 0 ||
	    mark_nodes(arguments, layout, &error) < 0)
		return report_failure(-EINVAL, &error);
	answer.kind = layout->model.has_frequencies ? "cpufreq" : "default";
	answer.figures = power_model_figures(&layout->model);
	if (read_budget(arguments, &answer, &error) < 0 ||
	    (answer.has_job && admit_job(arguments, layout, &answer, &error) < 0))
		return report_failure(-EINVAL, &error);
	if (option_given(arguments, "json"))
		print_as_json(&answer);
	else
		print_as_text(&answer, layout->model.node_count);
	return EXIT_SUCCESS;
}

const struct command plan_power_command = {
	.name = "plan power",
	.summary = "Sum a power layout, and say whether a job fits under a cap",
	.details = "H is a hostlist, such as n[01-16,20],gpu3. Nodes are idle unless named.",
	.example = "ballast plan power --layout power.conf --cap 30kW --nodes 'n[0-44]'",
	.options = {
		{ "layout", "FILE", "a power layout in Slurm's format" },
		{ "cap", "W", "the cap; INFINITE is the maximum, and 0 (the default) is none" },
		{ "reserved", "W", "the part of the cap that the job may not use" },
		{ "busy", "H", "nodes that run jobs" },
		{ "down", "H", "nodes that are down" },
		{ "sleeping", "H", "nodes in power save" },
		{ "nodes", "H", "the job's nodes" },
		{ "cpus", "N", "its CPUs on each (default: all the cores)" },
		{ "cpu-freq", "F", "its frequency or range, such as 2.4GHz or low-high" },
		{ "strategy", "S", "fair (the default) or greedy" },
		OPTION_JSON,
	},
	.run = plan_power,
};
