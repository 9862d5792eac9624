// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "cli/top/frame_view.h"

#include <math.h>

#include "cli/jobs/jobs.h"
#include "cli/jobs/record.h"
#include "cli/node/gpus.h"
#include "cli/power/power.h"
#include "command/view.h"

static char *describe_load(const json_t *status)
{
	AUTO_FREE char *cpus = describe_cpus(status);

	return xasprintf("%s; load average %s", cpus, field_real(status, "load_average").text);
}

static char *describe_pressure(const json_t *status)
{
	const json_t *pressure = json_object_get(status, "pressure");

	if (!field_is_set(pressure, "cpu"))
		return NULL;
	return xasprintf(
		"for CPU %s of the time, memory %s (all tasks %s), I/O %s (%s)",
		field_percent(pressure, "cpu").text, field_percent(pressure, "memory").text,
		field_percent(pressure, "memory_full").text, field_percent(pressure, "io").text,
		field_percent(pressure, "io_full").text);
}

static char *describe_watts(const json_t *status)
{
	double peak = json_get_real(json_object_get(status, "power"), "peak_watts");
	char *text = describe_power(status);

	if (text && !isnan(peak))
		REPLACE_PTR(text, xasprintf("peak %s, mean %s", format_watts(peak).text, text));
	return text;
}

const struct summary_line frame_summary_lines[] = {
	{ "Jobs", describe_jobs },
	{ "CPUs", describe_load },
	{ "Memory", describe_memory },
	{ "Waits", describe_pressure },
	{ "GPUs", describe_gpus },
	{ "Power", describe_watts },
	{},
};

const struct table_column frame_process_columns[] = {
	{ "PID", .right = true },
	{ "COMMAND", .max_width = 20 },
	{ "USER", .max_width = 16, .spare = 1 },
	{ "JOB", .right = true, .spare = 3 },
	{ "ENDED", .right = true },
	{ "CPUS", .right = true },
	{ "CPU-TIME", .right = true, .spare = 4 },
	{ "RSS", .right = true },
	{ "ANON", .right = true, .spare = 5 },
	{ "SWAP", .right = true, .spare = 2 },
	{},
};

void add_frame_process_row(struct table *table, const json_t *process)
{
	const struct short_text uid = field_count(process, "uid");

	table_add_text(table, field_count(process, "pid").text);
	table_add_text(table, json_get_text(process, "comm"));
	table_add_text(table, json_get_text(process, "user") ?: uid.text);
	table_add_text(table, field_job(process, "job").text);
	table_add(table, "%s",
		  json_get_int(process, "ended") ? field_count(process, "ended").text : "-");
	table_add_text(table, field_real(process, "cpu_load").text);
	table_add_text(table, field_seconds(process, "cpu_seconds").text);
	table_add_text(table, field_size(process, "rss_bytes").text);
	table_add_text(table, field_size(process, "anon_bytes").text);
	table_add_text(table, field_size(process, "swap_bytes").text);
}

char *describe_frame_processes(const struct top *top)
{
	const json_t *frame = top->replay->frame, *job = top_focus(top);

	if (job)
		return xasprintf("Top processes of job %s, %s", job_label(job).text,
				 job_title(job));
	if (!field_is_set(frame, "other_cpu_load"))
		return xstrdup("Your top processes");
	return xasprintf("Top processes of the node; the others used %s CPUs",
			 field_real(frame, "other_cpu_load").text);
}

static struct short_text field_rate(const json_t *job, const char *key)
{
	double bytes = json_get_real(job, key);

	return format_size(bytes >= 0 && bytes < 1e18 ? (uint64_t)bytes : NO_VALUE);
}

char *describe_job_rates(const json_t *job)
{
	AUTO_FREE char *watts =
		xasprintf("; %s%s", json_get_bool(job, "energy_modelled") ? "~" : "",
			  format_watts(json_get_real(job, "watts")).text);

	return xasprintf("Read %s/s, wrote %s/s; waited for CPU %s, memory %s, I/O %s%s",
			 field_rate(job, "read_bytes_per_second").text,
			 field_rate(job, "written_bytes_per_second").text,
			 field_percent(job, "cpu_wait").text,
			 field_percent(job, "memory_wait").text, field_percent(job, "io_wait").text,
			 field_is_set(job, "watts") ? watts : "");
}

char *describe_frame_event(const json_t *event)
{
	const struct short_text date = field_date(event, "time");

	return xasprintf("%s  %-10s %s", strchr(date.text, ' ') ? strchr(date.text, ' ') + 1 : "-",
			 field_text(event, "type"), field_text(event, "message"));
}

static void print_table(const struct table_column *columns, const json_t *records,
			void (*add_row)(struct table *table, const json_t *record))
{
	AUTO_TABLE struct table table = { .columns = columns };

	for (size_t i = 0; i < json_array_size(records); i++)
		add_row(&table, json_array_get(records, i));
	if (!json_array_size(records))
		return;
	putchar('\n');
	table_print(&table, stdout);
}

static void print_texts(const char *label, const json_t *texts)
{
	for (size_t i = 0; i < json_array_size(texts); i++)
		print_field(label, "%s", json_string_value(json_array_get(texts, i)) ?: "-");
}

static bool has_guessed_state(const json_t *jobs)
{
	for (size_t i = 0; i < json_array_size(jobs); i++)
		if (job_state_is_guess(json_array_get(jobs, i)))
			return true;
	return false;
}

void print_frame(const struct top *top)
{
	const json_t *events = json_object_get(top->replay->frame, "events");
	AUTO_FREE char *title = replay_title(top->replay);
	AUTO_JSON json_t *notes = replay_notes(top->replay);

	print_field("Recorded", "%s", title);
	print_texts("Note", notes);
	for (const struct summary_line *line = frame_summary_lines; line->label; line++) {
		AUTO_FREE char *text = line->describe(top->status);

		if (text)
			print_field(line->label, "%s", text);
	}
	print_texts("Warning", json_object_get(top->status, "warnings"));
	print_table(gpu_columns, json_object_get(top->status, "gpus"), add_gpu_row);
	print_table(job_columns(top->jobs), top->jobs, add_job_row);
	if (has_guessed_state(top->jobs))
		puts(STATE_GUESS_NOTE);
	print_table(frame_process_columns, top->tasks, add_frame_process_row);
	if (json_array_size(events))
		putchar('\n');
	if (json_get_bool(top->replay->frame, "events_partial"))
		puts("Only the latest events follow; ballast events --since has them all.");
	for (size_t i = 0; i < json_array_size(events); i++)
		print_event(json_array_get(events, i));
}
