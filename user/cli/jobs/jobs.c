// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "cli/jobs/jobs.h"

#include <math.h>

#include "cli/jobs/record.h"
#include "command/view.h"

/* clang-format off */
#define JOB_COLUMNS \
	{ "ID", .right = true, .max_width = 24 }, \
	{ "NAME", .max_width = 24 }, \
	{ "USER", .max_width = 16, .spare = 2 }, \
	{ "ACCOUNT", .max_width = 16, .spare = 9, .optional = true }, \
	{ "QUEUE", .max_width = 16, .spare = 9 }, \
	{ "PRIO", .right = true, .spare = 7 }, \
	{ "STATE", .spare = 1 }, \
	{ "TIME", .right = true, .spare = 5 }, \
	{ "CPUS", .right = true }, \
	{ "CPU-TIME", .right = true, .spare = 8 }, \
	{ "MEMORY", .right = true }, \
	{ "LIMIT", .right = true }, \
	{ "USE", .right = true, .spare = 3 }, \
	{ "PEAK", .right = true, .spare = 6 }, \
	{ "SWAP", .right = true, .spare = 4 }
/* clang-format on */

static const struct table_column plain_columns[] = { JOB_COLUMNS, {} };
static const struct table_column columns_with_gpus[] = {
	JOB_COLUMNS,
	{ "GPUS", .right = true, .spare = 2 },
	{ "GPU-USE", .right = true, .spare = 2 },
	{ "GPU-MEM", .right = true, .spare = 3 },
	{ "GPU-PEAK", .right = true, .spare = 8 },
	{ "GPU-ENERGY", .right = true, .spare = 9 },
	{},
};

const struct table_column *job_columns(const json_t *jobs)
{
	const json_t *job;
	size_t i;

	json_array_foreach(jobs, i, job)
		if (job_gpu_count(job))
			return columns_with_gpus;
	return plain_columns;
}

static uint64_t memory_limit_bytes(const json_t *job)
{
	const json_t *limits = json_object_get(job, "limits");

	return MIN(json_get_u64(limits, "memory_high"), json_get_u64(limits, "memory_max"));
}

double job_memory_use(const json_t *job)
{
	uint64_t limit_bytes = memory_limit_bytes(job);

	if (limit_bytes == NO_VALUE || limit_bytes == 0)
		return NAN;
	return json_get_real(job, "anon_bytes") / (double)limit_bytes;
}

/* An array's row stands for its tasks that wait, as in 12_[6-99%8]. */
static char *row_id(const json_t *job)
{
	const json_t *array = json_object_get(job, "array");

	if (!job_is_array(job))
		return xstrdup(job_label(job).text);
	return xasprintf("%s_[%s%s%s]", job_label(job).text,
			 json_get_text(array, "waiting_indexes") ?: field_text(array, "indexes"),
			 field_is_set(array, "limit") ? "%" : "",
			 field_is_set(array, "limit") ? field_count(array, "limit").text : "");
}

static bool hides_oom_kill(const json_t *job)
{
	return json_get_int(job, "oom_kills") && streq(field_text(job, "state"), "completed");
}

const char *job_row_state(const json_t *job)
{
	return json_get_int(json_object_get(job, "array"), "waiting") ? "waiting" :
									field_text(job, "state");
}

/* With its position in the queue, the warning that it is under, or a kill that it survived. */
static void add_state(struct table *table, const json_t *job)
{
	if (json_get_int(job, "place"))
		table_add(table, "%s #%s", job_row_state(job), field_count(job, "place").text);
	else if (hides_oom_kill(job))
		table_add(table, "%s, oom", job_state_cell(job).text);
	else if (job_is_over(job) && !job_is_array(job))
		table_add_text(table, job_state_cell(job).text);
	else
		table_add(table, "%s%s", job_row_state(job),
			  json_get_bool(job, "warned") ? ", warned" : "");
}

void add_gpu_count(struct table *table, const json_t *job)
{
	if (job_gpu_count(job))
		table_add(table, "%zu", job_gpu_count(job));
	else
		table_add_text(table, NULL);
}

void add_gpu_peak_and_energy(struct table *table, const json_t *job)
{
	table_add_text(table, field_size(job, "gpu_memory_peak_bytes").text);
	table_add(table, "%s%s", field_energy(job, "gpu_energy_joules").text,
		  json_get_bool(job, "gpu_incomplete") && field_is_set(job, "gpu_energy_joules") ?
			  "+" :
			  "");
}

void add_job_row(struct table *table, const json_t *job)
{
	AUTO_FREE char *id = row_id(job);

	table_add_text(table, id);
	table_add_text(table, job_title(job));
	table_add_text(table, json_get_text(job, "user"));
	table_add_text(table, json_get_text(job, "slurm_account"));
	table_add_text(table, json_get_text(job, "queue"));
	table_add_text(table, field_count(job, "priority").text);
	add_state(table, job);
	table_add_text(table, field_seconds(job, "elapsed_seconds").text);
	table_add_text(table, field_real(job, "cpu_load").text);
	table_add(table, "%s%s", format_duration(json_get_u64(job, "cpu_ns")).text,
		  json_get_bool(job, "incomplete") ? "+" : "");
	table_add_text(table, field_size(job, "anon_bytes").text);
	table_add(table, "%s%s", format_size(memory_limit_bytes(job)).text,
		  json_get_bool(job, "limits_pending") ? "*" : "");
	if (isnan(job_memory_use(job)))
		table_add_text(table, NULL);
	else
		table_add(table, "%.0f%%", 100 * job_memory_use(job));
	table_add_text(table, field_size(job, "anon_peak_bytes").text);
	table_add_text(table, field_size(job, "swap_bytes").text);
	if (table->columns == plain_columns)
		return;
	add_gpu_count(table, job);
	table_add_text(table, field_percent(job, "gpu_load").text);
	table_add_text(table, field_size(job, "gpu_memory_bytes").text);
	add_gpu_peak_and_energy(table, job);
}

char *describe_wait(const json_t *job)
{
	if (!job_wait_reason(job))
		return NULL;
	return xasprintf("%s %s %s", job_is_array(job) ? "Array" : "Job", job_label(job).text,
			 job_wait_reason(job));
}

/* Below the table, where a sentence has room and no column moves. */
static void print_waits(const json_t *jobs)
{
	const json_t *job;
	bool first = true;
	size_t i;

	json_array_foreach(jobs, i, job) {
		AUTO_FREE char *text = describe_wait(job);

		if (!text)
			continue;
		if (first)
			putchar('\n');
		first = false;
		print_hanging(text);
	}
}

static void print_jobs(const json_t *jobs)
{
	AUTO_TABLE struct table table = { .columns = job_columns(jobs) };
	bool pending = false, incomplete = false, oom = false, guessed = false;
	const json_t *job;
	size_t i;

	json_array_foreach(jobs, i, job) {
		add_job_row(&table, job);
		pending |= json_get_bool(job, "limits_pending");
		incomplete |=
			json_get_bool(job, "incomplete") || json_get_bool(job, "gpu_incomplete");
		oom |= hides_oom_kill(job);
		guessed |= job_state_is_guess(job);
	}
	table_print(&table, stdout);
	if (pending)
		puts("* pending: the job still uses more than its new limit");
	if (incomplete)
		puts("+ at least: some of the job's use was not measured");
	if (guessed)
		puts(STATE_GUESS_NOTE);
	if (oom)
		puts("completed, oom: it exited with 0, but one of its processes was killed for "
		     "memory");
	print_waits(jobs);
}

static int run_jobs(const struct arguments *arguments)
{
	json_t *request = request_new("jobs");

	json_put_bool(request, "all", option_given(arguments, "all"));
	return view_request(arguments, request, print_jobs);
}

const struct command jobs_command = {
	.name = "jobs",
	.summary = "List the jobs, with their use and their limits",
	.details =
		"CPUS is the present load. MEMORY and PEAK leave out file cache.\n"
		"A narrow terminal gets fewer columns. 12_5 is a task of array 12, and 12_[6-99%8] "
		"its\n"
		"waiting tasks, of which 8 may run at once. Below the table is why each job waits.",
	.example = "ballast jobs --all",
	.options = { { "all", NULL, "finished jobs too" }, OPTION_JSON },
	.run = run_jobs,
};
