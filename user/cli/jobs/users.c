// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "command/view.h"

static void print_users(const json_t *jobs)
{
	static const struct table_column columns[] = {
		{ "USER", .max_width = 16 }, { "CPUS", .right = true },
		{ "MEMORY", .right = true }, { "PEAK", .right = true, .spare = 2 },
		{ "TASKS", .right = true },  { "LIMITS", .spare = 1 },
		{ .title = "NOTE" },	     {},
	};
	AUTO_TABLE struct table table = { .columns = columns };
	const json_t *job;
	size_t i;

	json_array_foreach(jobs, i, job) {
		table_add_text(&table, json_get_text(job, "user"));
		table_add_text(&table, field_real(job, "cpu_load").text);
		table_add_text(&table, field_size(job, "anon_bytes").text);
		table_add_text(&table, field_size(job, "anon_peak_bytes").text);
		table_add_text(&table, field_count(job, "tasks").text);
		table_add_text(&table, json_get_text(job, "limits_reason"));
		table_add_text(&table, json_get_text(job, "reason"));
	}
	table_print(&table, stdout);
}

static int run_users(const struct arguments *arguments)
{
	json_t *request = request_new("jobs");

	json_put_text(request, "source", "user");
	return view_request(arguments, request, print_users);
}

const struct command users_command = {
	.name = "users",
	.summary = "List who is logged in, and whom a limit hits or would hit",
	.details = "MEMORY and PEAK leave out file cache. It needs systemd, whose user slices "
		   "these are.",
	.example = "ballast users",
	.options = { OPTION_JSON },
	.run = run_users,
};
