// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "cli/node/gpus.h"

#include "command/view.h"

const struct table_column gpu_columns[] = {
	{ "GPU", .right = true },
	{ "NAME", .max_width = 28, .spare = 2 },
	{ .title = "STATE" },
	{ "JOB", .right = true },
	{ "USER", .max_width = 16, .spare = 1 },
	{ "USE", .right = true },
	{ "MEMORY", .right = true },
	{ "TOTAL", .right = true },
	{ "POWER", .right = true },
	{ "LIMIT", .right = true, .spare = 3 },
	{ "ENERGY", .right = true, .spare = 4 },
	{ "UUID", .spare = 5 },
	{},
};

void add_gpu_row(struct table *table, const json_t *gpu)
{
	table_add_text(table, field_count(gpu, "index").text);
	table_add_text(table, json_get_text(gpu, "name"));
	table_add_text(table, json_get_text(gpu, "state"));
	table_add_text(table, field_job(gpu, "job").text);
	table_add_text(table, json_get_text(gpu, "user"));
	table_add_text(table, field_percent(gpu, "utilization").text);
	table_add_text(table, field_size(gpu, "memory_bytes").text);
	table_add_text(table, field_size(gpu, "memory_total_bytes").text);
	table_add_text(table, format_watts(json_get_real(gpu, "watts")).text);
	table_add_text(table, format_watts(json_get_real(gpu, "limit_watts")).text);
	table_add_text(table, field_energy(gpu, "energy_joules").text);
	table_add_text(table, json_get_text(gpu, "uuid"));
}

static void print_states(FILE *out, const json_t *gpus)
{
	static const char *const states[] = {
		"allocated", "free", "stray", "mig", "lost", "unknown"
	};
	const char *separator = ":";

	for (size_t s = 0; s < ARRAY_SIZE(states); s++) {
		size_t count = 0;

		for (size_t i = 0; i < json_array_size(gpus); i++)
			count += streq(field_text(json_array_get(gpus, i), "state"), states[s]);
		if (count) {
			fprintf(out, "%s %zu %s", separator, count, states[s]);
			separator = ",";
		}
	}
}

/* Over the GPUs that give `known`. *ret_count is how many those are. */
static double sum_of(const json_t *gpus, const char *key, const char *known, size_t *ret_count)
{
	const json_t *gpu;
	double sum = 0;
	size_t i;

	*ret_count = 0;
	json_array_foreach(gpus, i, gpu) {
		if (field_is_set(gpu, key) && field_is_set(gpu, known)) {
			sum += json_get_real(gpu, key);
			++*ret_count;
		}
	}
	return sum;
}

static void print_figures(FILE *out, const json_t *gpus)
{
	size_t loads, memories, powers, count = json_array_size(gpus);
	double load = sum_of(gpus, "utilization", "utilization", &loads);
	double bytes = sum_of(gpus, "memory_bytes", "memory_total_bytes", &memories);
	double total_bytes = sum_of(gpus, "memory_total_bytes", "memory_bytes", &memories);
	double watts = sum_of(gpus, "watts", "watts", &powers);

	if (loads)
		fprintf(out, "; %.0f%% busy", 100 * load / (double)loads);
	if (memories)
		fprintf(out, "; %s of %s", format_size((uint64_t)bytes).text,
			format_size((uint64_t)total_bytes).text);
	if (powers)
		fprintf(out, "; %s%s", powers < count ? "over " : "", format_watts(watts).text);
}

char *summarise_gpus(const json_t *gpus)
{
	char *text = NULL;
	size_t size;
	FILE *out;

	if (!json_array_size(gpus))
		return NULL;
	out = text_stream(&text, &size);
	fprintf(out, "%zu", json_array_size(gpus));
	print_states(out, gpus);
	print_figures(out, gpus);
	fclose(out);
	return text;
}

char *explain_gpu(const json_t *gpu)
{
	static const char *const phrases[][2] = {
		{ "lost", " is lost, and is given to no job" },
		{ "unknown", " has no figures now" },
		{ "mig", " is divided by MIG" },
	};
	const char *note = json_get_text(gpu, "note"), *phrase = NULL;

	for (size_t i = 0; i < ARRAY_SIZE(phrases); i++)
		if (streq(field_text(gpu, "state"), phrases[i][0]))
			phrase = phrases[i][1];
	if (!phrase && !note)
		return NULL;
	return xasprintf("GPU %s%s%s%s", field_count(gpu, "index").text, phrase ?: "",
			 note ? ": " : "", note ?: "");
}

/* PrivateData and hidepid hide some of it, and one that has just ended has no name. */
static char *name_process(const json_t *process)
{
	if (field_is_set(process, "comm"))
		return xasprintf("pid %s (%s) of %s", field_count(process, "pid").text,
				 field_text(process, "comm"), field_text(process, "user"));
	if (field_is_set(process, "pid"))
		return xasprintf("pid %s", field_count(process, "pid").text);
	return xasprintf("a process of %s", json_get_text(process, "user") ?: "another user");
}

static char *describe_stray(const json_t *gpu, const json_t *process)
{
	AUTO_FREE char *who = name_process(process);
	char *text = xasprintf("GPU %s is used outside any allocation by %s",
			       field_count(gpu, "index").text, who);

	if (field_is_set(process, "job"))
		REPLACE_PTR(text, xasprintf("%s, in job %s", text, field_job(process, "job").text));
	if (field_is_set(process, "memory_bytes"))
		REPLACE_PTR(
			text,
			xasprintf("%s, with %s", text, field_size(process, "memory_bytes").text));
	return text;
}

/* Takes over the text, which may be NULL. */
static void print_remark(char *text, bool *is_first)
{
	if (!text)
		return;
	if (*is_first)
		putchar('\n');
	*is_first = false;
	print_hanging(text);
	free(text);
}

static void print_gpus(const json_t *gpus)
{
	AUTO_TABLE struct table table = { .columns = gpu_columns };
	const json_t *gpu, *process;
	bool is_first = true;
	size_t i, j;

	if (!json_array_size(gpus)) {
		puts("The agent sees no GPU on this node. If there is one, ballast doctor says "
		     "why.");
		return;
	}
	json_array_foreach(gpus, i, gpu)
		add_gpu_row(&table, gpu);
	table_print(&table, stdout);
	json_array_foreach(gpus, i, gpu) {
		print_remark(explain_gpu(gpu), &is_first);
		json_array_foreach(json_object_get(gpu, "processes"), j, process)
			if (json_get_bool(process, "stray"))
				print_remark(describe_stray(gpu, process), &is_first);
	}
}

static int run_gpus(const struct arguments *arguments)
{
	return view_request(arguments, request_new("gpus"), print_gpus);
}

const struct command gpus_command = {
	.name = "gpus",
	.summary = "List the GPUs, with their jobs and their use",
	.details = "STATE is free, allocated, stray (in use outside any allocation), lost, mig or "
		   "unknown.\n"
		   "USE is the part of the time for which it was busy, and ENERGY counts from the "
		   "agent's\n"
		   "start. Below the table are the stray processes, and why a figure is missing.",
	.example = "ballast gpus",
	.options = { OPTION_JSON },
	.run = run_gpus,
};
