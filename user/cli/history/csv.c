// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <time.h>

#include "base/text.h"
#include "cli/history/history.h"

/* Columns are only ever added, at the end. */
const char *const job_csv_columns[] = {
	"id",
	"name",
	"user",
	"uid",
	"source",
	"queue",
	"priority",
	"state",
	"exit_code",
	"submit_time",
	"start_time",
	"end_time",
	"elapsed_seconds",
	"request.mem_bytes",
	"request.cpus",
	"request.cpu_freq",
	"request.time_seconds",
	"cpu_ns",
	"processes",
	"memory_peak_bytes",
	"anon_peak_bytes",
	"swap_peak_bytes",
	"oom_kills",
	"energy_joules",
	"energy_modelled",
	"suspensions",
	"throttled_seconds",
	"limits.memory_max",
	"limits.memory_high",
	"limits.swap_max",
	"incomplete",
	"reason",
	"slurm_job_id",
	"slurm_partition",
	"hugetlb_peak_bytes",
	"request.gpus",
	"gpus",
	"gpus_used",
	"gpu_seconds",
	"gpu_utilization",
	"gpu_memory_peak_bytes",
	"gpu_energy_joules",
	"gpu_incomplete",
	"gpu_damaged",
	"read_bytes",
	"written_bytes",
	"io_incomplete",
	"cpu_wait_seconds",
	"memory_wait_seconds",
	"io_wait_seconds",
	"slurm_qos",
	"slurm_account",
	"slurm_job_name",
	"slurm_array_job_id",
	"slurm_array_task_id",
	"slurm_het_job_id",
	"slurm_het_job_offset",
	"slurm_restart_count",
	"slurm_cluster",
	"slurm_state",
	"own_cpu_ns",
	"power_capped_seconds",
	"held_back.cpu_quota_seconds",
	"held_back.shared_quota_seconds",
	"held_back.power_frequency_seconds",
	"held_back.power_quota_seconds",
	"held_back.power_gpu_seconds",
	"held_back.power_freeze_seconds",
	"held_back.owner_seconds",
	"held_back.administrator_seconds",
	"held_back.preemption_seconds",
	"held_back.guard_seconds",
	"held_back.memory_seconds",
	"held_back.io_seconds",
	"held_back.crowding_seconds",
	"held_back.full_node_seconds",
	"held_back.capped_khz",
	"held_back.uncapped_khz",
	"held_back.incomplete",
	NULL,
};

static void end_cell(const char *const *columns, size_t column)
{
	putchar(columns[column + 1] ? ',' : '\n');
}

/* The caller frees it. */
static char *title_of(const char *column)
{
	char *title = xstrdup(column), *dot = strchr(title, '.');

	if (dot)
		*dot = '_';
	return title;
}

void csv_print_header(const char *const *columns)
{
	for (size_t i = 0; columns[i]; i++) {
		AUTO_FREE char *title = title_of(columns[i]);

		fputs(title, stdout);
		end_cell(columns, i);
	}
}

const char *csv_find_column(const char *const *columns, const char *title)
{
	for (; *columns; columns++) {
		AUTO_FREE char *known = title_of(*columns);

		if (strcasecmp(title, known) == 0 || strcasecmp(title, *columns) == 0)
			break;
	}
	return *columns;
}

static void print_text(const char *text)
{
	AUTO_FREE char *printable = text_printable(text);
	/* A spreadsheet would run it as a formula, quoted or not. */
	bool formula = strspn(printable + strspn(printable, " "), "=+-@") > 0;
	bool quoted = formula || strpbrk(printable, ",;\" ");

	fputs(formula ? "\"'" : quoted ? "\"" : "", stdout);
	for (const char *c = printable; *c; c++) {
		if (*c == '"')
			putchar('"');
		putchar(*c);
	}
	fputs(quoted ? "\"" : "", stdout);
}

static void print_time(double seconds)
{
	char text[32];
	struct tm utc;

	if (seconds >= 0 && seconds < 1e12 && gmtime_r(&(time_t){ (time_t)seconds }, &utc) &&
	    strftime(text, sizeof(text), "%FT%TZ", &utc))
		fputs(text, stdout);
}

void csv_print_row(const char *const *columns, const json_t *record)
{
	for (size_t i = 0; columns[i]; i++) {
		const json_t *value = json_at(record, columns[i]);

		if (json_is_string(value))
			print_text(json_string_value(value));
		else if (json_is_array(value))
			printf("%zu", json_array_size(value));
		else if (json_is_boolean(value))
			fputs(json_is_true(value) ? "true" : "false", stdout);
		else if (json_is_number(value) && streq(strrchr(columns[i], '_') ?: "", "_time"))
			print_time(json_number_value(value));
		else if (json_is_integer(value))
			printf("%lld", json_integer_value(value));
		else if (json_is_real(value))
			printf("%.15g", json_real_value(value));
		end_cell(columns, i);
	}
}
