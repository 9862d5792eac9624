// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "cli/history/usage.h"

#include <math.h>

#include "base/clock.h"
#include "cli/history/history.h"
#include "cli/history/html.h"
#include "history/calendar.h"
#include "history/usage_entry.h"

#define SHOWN_ROWS 1000

static const char *const groupings[] = { "user", "account", "queue", "name", "node", "day", NULL };

/* Columns are only ever added, at the end. */
static const char *const csv_columns[] = {
	"key",
	"jobs",
	"logins",
	"cpu_ns",
	"gpu_seconds",
	"energy_joules",
	"requested_cpu_ns",
	"idle_cpu_ns",
	"requested_mem_byte_seconds",
	"idle_mem_byte_seconds",
	"idle_gpu_seconds",
	"gpu_energy_joules",
	"modelled_joules",
	"unsplit_login_cpu_ns",
	"energy_modelled",
	"incomplete",
	"energy_incomplete",
	NULL,
};

/* JSON and CSV are printed as they come, so that no number of rows takes more memory. */
struct output {
	bool json, csv;
	size_t count;
	bool keeps; /* the sums, for a table or a page */
	struct usage_view view;
};

static void output_clear(struct output *output)
{
	json_decref(output->view.sums);
	json_decref(output->view.days);
}

/* By its name in JSON, or its title in the table. */
static const char *field_called(const char *text, const char *by)
{
	for (const struct usage_column *column = usage_columns; column->title; column++)
		if (strcasecmp(text, column->title) == 0)
			return column->field;
	if (strcasecmp(text, "idle") == 0)
		return "idle_cpu_ns";
	if (strcasecmp(text, "energy_modelled") == 0)
		return "modelled_joules";
	return strcasecmp(text, by) == 0 ? "key" : csv_find_column(csv_columns, text);
}

static int make_request(const struct arguments *arguments, struct output *output, json_t *request,
			struct error *error)
{
	const char *by = option_text(arguments, "by") ?: "user",
		   *sort = option_text(arguments, "sort");
	int r = history_put_filters(request, arguments,
				    output->json || output->csv ? 0 : SHOWN_ROWS, error);
	struct usage_view *view = &output->view;

	if (r < 0)
		return r;
	view->by = csv_find_column(groupings, by);
	if (!view->by)
		return error_set(error, -EINVAL,
				 "--by: \"%.64s\" is not user, account, queue, name, node or day",
				 by);
	if (sort && !field_called(sort, view->by))
		return error_set(error, -EINVAL,
				 "--sort: \"%.64s\" is not %s, jobs, cpu, cpu-idle, mem-idle, gpu, "
				 "gpu-idle, energy, or a field of --json",
				 sort, view->by);
	view->sort = sort ? field_called(sort, view->by) : NULL;
	view->user = option_text(arguments, "user");
	view->since = json_get_real(request, "since");
	view->until = json_get_real(request, "until");
	json_put_text(request, "by", view->by);
	json_put_text(request, "sort", view->sort);
	json_put_bool(request, "days", option_given(arguments, "html"));
	if (option_given(arguments, "html") || streq(view->by, "day"))
		json_object_set_new(
			request, "zone",
			calendar_of_local_zone((int64_t)fmax(view->since, 0) * 1000,
					       (int64_t)fmin(view->until, 1e12) * 1000));
	return 0;
}

static void take_sum(struct output *output, json_t *sum)
{
	if (output->keeps)
		json_array_append(output->view.sums, sum);
	if (output->json) {
		fputs(output->count ? ",\n  " : "[\n  ", stdout);
		json_dumpf(sum, stdout, JSON_COMPACT | JSON_DIGITS);
	}
	if (output->csv && !output->count)
		csv_print_header(csv_columns);
	if (output->csv)
		csv_print_row(csv_columns, sum);
	output->count++;
}

static int receive_sums(struct client *client, struct output *output, json_t **ret,
			struct error *error)
{
	for (;;) {
		AUTO_JSON json_t *message = NULL;
		int r = client_receive(client, &message, error);

		if (r < 0)
			return r;
		if (json_object_get(message, "sum")) {
			take_sum(output, json_object_get(message, "sum"));
		} else if (json_object_get(message, "day")) {
			json_array_append(output->view.days, json_object_get(message, "day"));
		} else {
			*ret = json_incref(json_object_get(message, "result"));
			return 0;
		}
	}
}

static void write_page(const void *view, FILE *out)
{
	usage_write_html(view, out);
}

static int finish(struct output *output, const json_t *result, const char *html)
{
	output->view.result = result;
	output->view.total =
		field_is_set(result, "total") ? json_object_get(result, "total") : NULL;
	if (output->json)
		puts(output->count ? "\n]" : "[]");
	else if (output->csv && !output->count)
		csv_print_header(csv_columns);
	else if (!output->csv && !html)
		usage_print_table(&output->view);
	history_print_warnings(result);
	return html ? html_save(html, write_page, &output->view) : EXIT_SUCCESS;
}

static int run_usage(const struct arguments *arguments)
{
	CLEANUP(output_clear)
	struct output output = {
		option_given(arguments, "json"),
		option_given(arguments, "csv"),
		.view = { .sums = json_array(), .days = json_array() },
	};
	AUTO_CLIENT struct client client = CLIENT_UNCONNECTED;
	AUTO_JSON json_t *request = request_new("usage"), *result = NULL;
	const char *html = option_text(arguments, "html");
	struct error error;
	int r;

	if (output.json && output.csv)
		return usage_error(arguments, "give --json or --csv, not both");
	if (arguments->operand_count && !option_given(arguments, "database"))
		return usage_error(arguments, "unexpected argument \"%.64s\"",
				   arguments->operands[0]);
	if (arguments->operand_count > HISTORY_FILES_LIMIT)
		return usage_error(arguments, "--database takes %d files at most",
				   HISTORY_FILES_LIMIT);
	output.keeps = html || (!output.json && !output.csv);
	r = make_request(arguments, &output, request, &error);
	if (r == 0 && arguments->operand_count)
		r = history_start_helper("read", (const char *const *)arguments->operands,
					 arguments->operand_count, &client, &error);
	else if (r == 0)
		r = client_connect(&client, &error);
	r = r						  ?:
		client_send(&client, request, -1, &error) ?:
		receive_sums(&client, &output, &result, &error);
	return r < 0 ? report_failure(r, &error) : finish(&output, result, html);
}

const struct command usage_command = {
	.name = "usage",
	.max_operands = INT_MAX,
	.list_option = "database",
	.summary = "Sum up who used what, and what was asked for and left idle",
	.details = "WHEN is month, last-month, 2026-03, 7d (ago), 2026-03-01 or 2026-03-01T14:30, in local time.\n"
		   "Running jobs count, and a job that crosses an end of the period is split there.",
	.example = "ballast usage --since month --sort cpu-idle",
	.options = {
		{ "by", "WHAT", "user (the default), account, queue, name, node or day" },
		{ "since", "WHEN", "only the use from then on" },
		{ "until", "WHEN", "only the use before then" },
		{ "user", "USER", "only this user's, by name or uid" },
		{ "sort", "FIELD", "largest first, by a column: cpu (the default), cpu-idle, energy..." },
		{ "limit", "N|all", "only the first N rows (default: 1000 in a table or page, else all)" },
		{ "database", "FILE...", "read these history files, and not ask the agent" },
		{ "html", "FILE", "write one self-contained page with plots" },
		{ "csv", NULL, "print CSV" },
		OPTION_JSON,
	},
	.run = run_usage,
};
