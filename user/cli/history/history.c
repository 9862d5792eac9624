// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "cli/history/history.h"

#include "base/log.h"
#include "cli/history/report.h"
#include "cli/jobs/jobs.h"
#include "cli/jobs/record.h"
#include "history/lines.h"

#define TABLE_ROWS 50
#define OUTPUT_BUFFER_BYTES (64 * KIB)

static const char *const final_states[] = { "completed", "failed",    "oom",
					    "timeout",	 "preempted", "cancelled" };

/* clang-format off */
#define COLUMNS \
	{ "ID", .right = true }, \
	{ "NAME", .max_width = 24 }, \
	{ "USER", .max_width = 16, .spare = 1 }, \
	{ "ACCOUNT", .max_width = 16, .spare = 7, .optional = true }, \
	{ .title = "STATE" }, \
	{ "EXIT", .right = true, .spare = 5 }, \
	{ "ENDED", .spare = 2 }, \
	{ "TIME", .right = true }, \
	{ "CPU-TIME", .right = true, .spare = 6 }, \
	{ "CPU-USE", .right = true, .spare = 4 }, \
	{ "PEAK", .right = true }, \
	{ "MEM-USE", .right = true, .spare = 3 }, \
	{ "ENERGY", .right = true, .spare = 7 }
/* clang-format on */

static const struct table_column columns[] = { COLUMNS, {} };
static const struct table_column columns_with_gpus[] = {
	COLUMNS,
	{ "GPUS", .right = true, .spare = 2 },
	{ "GPU-USE", .right = true, .spare = 2 },
	{ "GPU-PEAK", .right = true, .spare = 5 },
	{ "GPU-ENERGY", .right = true, .spare = 7 },
	{},
};

struct listing {
	enum {
		AS_TABLE,
		AS_JSON,
		AS_CSV
	} format;
	struct table table;
	size_t count;
	bool to_be_sorted;
	bool incomplete, modelled, oom, guessed;
};

static int put_states(json_t *request, const char *text, struct error *error)
{
	AUTO_FREE char *list = xstrdup(text);
	json_t *states = json_array();

	json_object_set_new(request, "states", states);
	for (char *rest = list, *word; (word = strsep(&rest, ","));) {
		size_t i = 0;

		while (i < ARRAY_SIZE(final_states) && strcasecmp(word, final_states[i]) != 0)
			i++;
		if (i == ARRAY_SIZE(final_states))
			return error_set(
				error, -EINVAL,
				"--state: \"%.64s\" is not completed, failed, oom, timeout, "
				"preempted or cancelled",
				word);
		json_array_append_new(states, json_string(final_states[i]));
	}
	return 0;
}

static int put_sort(json_t *request, const char *text, struct error *error)
{
	static const char *const titles[][2] = {
		{ "cpu", "cpu_ns" },
		{ "cpu-time", "cpu_ns" },
		{ "time", "elapsed_seconds" },
		{ "peak", "anon_peak_bytes" },
		{ "memory", "anon_peak_bytes" },
		{ "energy", "energy_joules" },
		{ "gpu", "gpu_seconds" },
		{ "exit", "exit_code" },
		{ "ended", "end_time" },
	};
	const char *field = csv_find_column(job_csv_columns, text);

	for (size_t i = 0; i < ARRAY_SIZE(titles); i++)
		if (strcasecmp(text, titles[i][0]) == 0)
			field = titles[i][1];
	if (!field)
		return error_set(error, -EINVAL,
				 "--sort: \"%.64s\" is not cpu, time, peak, energy, gpu, or a "
				 "column of --csv",
				 text);
	json_put_text(request, "sort", field);
	return 0;
}

static int put_filters(json_t *request, const struct arguments *arguments, bool for_table,
		       struct error *error)
{
	const char *states = option_text(arguments, "state"),
		   *sort = option_text(arguments, "sort");
	int r = history_put_filters(request, arguments, for_table ? TABLE_ROWS : 0, error);

	if (r == 0 && states)
		r = put_states(request, states, error);
	if (r == 0 && sort)
		r = put_sort(request, sort, error);
	json_put_text(request, "name", option_text(arguments, "name"));
	json_put_text(request, "queue", option_text(arguments, "queue"));
	return r;
}

/* For the first job that had GPUs. The rows before it get empty cells. */
static void add_gpu_columns(struct table *table)
{
	const size_t width = ARRAY_SIZE(columns) - 1, wider = ARRAY_SIZE(columns_with_gpus) - 1;
	struct table wide = { .columns = columns_with_gpus };

	for (size_t row = 0; row < table->cell_count; row += width)
		for (size_t c = 0; c < wider; c++)
			table_add_text(&wide,
				       c < width ?
					       bytes_front(&table->text) + table->cells[row + c] :
					       NULL);
	table_free(table);
	*table = wide;
}

static void add_row(struct table *table, const json_t *job)
{
	AUTO_JSON json_t *efficiency = job_efficiency(job);

	if (job_gpu_count(job) && table->columns == columns)
		add_gpu_columns(table);
	table_add_text(table, job_label(job).text);
	table_add_text(table, job_title(job));
	table_add_text(table, json_get_text(job, "user"));
	table_add_text(table, json_get_text(job, "slurm_account"));
	table_add(table, "%s%s", job_state_cell(job).text, job_hides_oom_kills(job) ? ", oom" : "");
	table_add_text(table, field_count(job, "exit_code").text);
	table_add(table, "%.16s", field_date(job, "end_time").text);
	table_add_text(table, field_seconds(job, "elapsed_seconds").text);
	table_add(table, "%s%s", format_duration(json_get_u64(job, "cpu_ns")).text,
		  json_get_bool(job, "incomplete") ? "+" : "");
	table_add_text(table, field_percent(efficiency, "cpu").text);
	table_add_text(table, field_size(job, "anon_peak_bytes").text);
	table_add_text(table, field_percent(efficiency, "memory").text);
	table_add(table, "%s%s", json_get_bool(job, "energy_modelled") ? "~" : "",
		  format_joules(json_get_real(job, "energy_joules")).text);
	if (table->columns == columns)
		return;
	add_gpu_count(table, job);
	table_add_text(table, field_percent(job, "gpu_utilization").text);
	add_gpu_peak_and_energy(table, job);
}

/* A record is passed on as it came, since a million of them would take long to parse. */
static void list_job(struct listing *listing, const char *text, size_t length)
{
	AUTO_JSON json_t *job =
		listing->format == AS_JSON ? NULL : json_loadb(text, length, 0, NULL);

	if (listing->format == AS_JSON) {
		fputs(listing->count ? ",\n  " : "[\n  ", stdout);
		fwrite(text, 1, length, stdout);
	} else if (listing->format == AS_CSV) {
		if (listing->count == 0)
			csv_print_header(job_csv_columns);
		csv_print_row(job_csv_columns, job);
	} else {
		add_row(&listing->table, job);
		listing->incomplete |=
			json_get_bool(job, "incomplete") || json_get_bool(job, "gpu_incomplete");
		listing->oom |= job_hides_oom_kills(job);
		listing->guessed |= job_state_is_guess(job);
		listing->modelled |= json_get_bool(job, "energy_modelled");
	}
	listing->count++;
}

static void end_listing(struct listing *listing, const json_t *result)
{
	if (listing->format == AS_JSON)
		puts(listing->count ? "\n]" : "[]");
	if (listing->format == AS_CSV && listing->count == 0)
		csv_print_header(job_csv_columns);
	if (listing->format == AS_TABLE) {
		table_print(&listing->table, stdout);
		if (listing->guessed)
			puts(STATE_GUESS_NOTE);
		if (listing->oom)
			puts("oom after a state: one of the job's processes was killed for memory");
		if (listing->incomplete)
			puts("+ at least: some of the job's use was not measured");
		if (listing->modelled)
			puts("~ modelled, not measured");
		if (json_get_bool(result, "older"))
			printf(json_get_bool(result, "sorted") ?
				       "These are the first %zu; --limit all adds the rest.\n" :
				       "These are the latest %zu; --limit all adds the older "
				       "ones.\n",
			       listing->count);
	}
	history_print_warnings(result);
	if (listing->to_be_sorted && !json_get_bool(result, "sorted"))
		log_warning("the running agent is too old to sort; restart it");
}

static int receive_jobs(struct client *client, struct listing *listing, struct error *error)
{
	AUTO_JSON json_t *reply = NULL;
	const char *record;
	char *line = NULL;
	int r;

	while ((r = client_read_line(client, &line, error)) == 0 &&
	       (record = skip_prefix(line, LISTED_JOB)) && *record)
		list_job(listing, record, strlen(record) - 1);
	r = r ?: client_parse(line, &reply, error);
	if (r == 0)
		end_listing(listing, json_object_get(reply, "result"));
	return r;
}

static int run_history(const struct arguments *arguments)
{
	static char output_buffer[OUTPUT_BUFFER_BYTES];
	struct listing listing = { .table.columns = columns,
				   .to_be_sorted = option_given(arguments, "sort") };
	AUTO_CLIENT struct client client = CLIENT_UNCONNECTED;
	AUTO_JSON json_t *request = request_new("history");
	struct error error;
	int r;

	if (option_given(arguments, "backup"))
		return run_backup(arguments);
	if (option_given(arguments, "json") && option_given(arguments, "csv"))
		return usage_error(arguments, "give --json or --csv, not both");
	listing.format = option_given(arguments, "json") ? AS_JSON :
		option_given(arguments, "csv")		 ? AS_CSV :
							   AS_TABLE;
	if (listing.format != AS_TABLE)
		setvbuf(stdout, output_buffer, _IOFBF, sizeof(output_buffer));
	r = put_filters(request, arguments, listing.format == AS_TABLE, &error);
	r = r ?: history_connect(arguments, &client, &error);
	r = r ?: client_send(&client, request, -1, &error);
	r = r ?: receive_jobs(&client, &listing, &error);
	table_free(&listing.table);
	return r < 0 ? report_failure(r, &error) : EXIT_SUCCESS;
}

const struct command history_command = {
	.name = "history",
	.summary = "List finished jobs, in the order that they ended",
	.details = "WHEN is 2h (ago), today, yesterday, 2026-03-01 or 2026-03-01T14:30, in local time.\n"
		   "PEAK leaves out file cache. CPU-USE and MEM-USE are shares of the request.",
	.example = "ballast history --user alice --since 7d --state oom,failed --csv",
	.options = {
		{ "user", "USER", "only this user's, by name or uid" },
		{ "since", "WHEN", "only those that ended then or later" },
		{ "until", "WHEN", "only those that ended before then" },
		{ "state", "LIST", "completed, failed, oom, timeout, preempted, cancelled" },
		{ "name", "PATTERN", "only those with this name, in which * and ? match" },
		{ "queue", "QUEUE", "only those of this queue" },
		{ "sort", "FIELD", "largest first: cpu, time, peak, energy, gpu, or a column of --csv" },
		{ "limit", "N|all", "only the latest or first N (default: 50 in a table, else all)" },
		{ "backup", "FILE", "make a safe copy of the whole history, for root" },
		OPTION_DATABASE,
		{ "csv", NULL, "print CSV" },
		OPTION_JSON,
	},
	.run = run_history,
};
