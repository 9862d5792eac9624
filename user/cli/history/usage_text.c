// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <ctype.h>
#include <math.h>

#include "cli/history/usage.h"

#define HOUR_SECONDS 3600.0
#define KWH_JOULES 3.6e6

const struct usage_column usage_columns[] = {
	{ "JOBS", "Jobs", "jobs", NULL, 0, false },
	{ "LOGINS", "Logins", "logins", NULL, 6, true },
	{ "CPU", "CPU time", "cpu_ns", NULL, 0, false },
	{ "CPU-ASKED", "CPU asked for", "requested_cpu_ns", NULL, 5, false },
	{ "CPU-IDLE", "CPU left idle", "idle_cpu_ns", "requested_cpu_ns", 1, false },
	{ "MEM-IDLE", "Memory left idle", "idle_mem_byte_seconds", "requested_mem_byte_seconds", 4,
	  false },
	{ "GPU", "GPU time", "gpu_seconds", NULL, 0, true },
	{ "GPU-IDLE", "GPU left idle", "idle_gpu_seconds", "gpu_seconds", 2, true },
	{ "ENERGY", "Energy", "energy_joules", NULL, 0, false },
	{ "GPU-ENERGY", "GPU energy", "gpu_energy_joules", NULL, 7, true },
	{ "OLD-LOGINS", "Older logins", "unsplit_login_cpu_ns", NULL, 3, true },
	{},
};

bool usage_column_is_shown(const struct usage_view *view, const struct usage_column *column)
{
	return !column->is_optional ||
		json_get_real(view->total, column->whole ?: column->field) > 0;
}

static bool ends_with(const char *text, const char *ending)
{
	return strlen(text) >= strlen(ending) &&
		streq(text + strlen(text) - strlen(ending), ending);
}

static struct short_text with_unit(double value, const char *unit)
{
	struct short_text result;

	snprintf(result.text, sizeof(result.text), "%.*f%s",
		 value == 0 || value >= 1000 ? 0 :
			 value >= 1	     ? 1 :
					       2,
		 value, unit);
	return result;
}

/* Hours are what people budget in, but a trial of a few seconds would be all zeroes in them. */
static bool counts_in_hours(const struct usage_view *view)
{
	double cpu_ns = fmax(json_get_real(view->total, "cpu_ns"),
			     json_get_real(view->total, "requested_cpu_ns"));

	return fmax(cpu_ns / NS_PER_SEC, json_get_real(view->total, "gpu_seconds")) >=
		10 * HOUR_SECONDS;
}

double usage_unit(const struct usage_view *view, const char *field)
{
	double seconds = counts_in_hours(view) ? HOUR_SECONDS : 1;

	if (ends_with(field, "_joules"))
		return json_get_real(view->total, "energy_joules") >= KWH_JOULES ? KWH_JOULES : 1;
	if (ends_with(field, "_byte_seconds"))
		return seconds * GIB;
	return ends_with(field, "_ns")	     ? seconds * NS_PER_SEC :
		ends_with(field, "_seconds") ? seconds :
					       0;
}

struct short_text usage_amount(const struct usage_view *view, const char *field, double value)
{
	double unit = usage_unit(view, field);
	struct short_text count;

	if (isnan(value))
		return (struct short_text){ "-" };
	if (ends_with(field, "_joules"))
		return unit == 1 ? format_joules(value) : with_unit(value / unit, " kWh");
	if (ends_with(field, "_byte_seconds"))
		return with_unit(value / unit, counts_in_hours(view) ? " GiBh" : " GiBs");
	if (unit > 0)
		return counts_in_hours(view) ?
			with_unit(value / unit, " h") :
			format_duration((uint64_t)(fmin(value / unit, 1e9) * NS_PER_SEC));
	snprintf(count.text, sizeof(count.text), "%.0f", value);
	return count;
}

char *usage_cell(const struct usage_view *view, const struct usage_column *column,
		 const json_t *sum)
{
	double value = json_get_real(sum, column->field);
	struct short_text amount = usage_amount(view, column->field, value);
	bool is_energy = streq(column->field, "energy_joules") && !isnan(value);
	bool is_low = is_energy ?
		json_get_bool(sum, "energy_incomplete") :
		streq(column->field, "cpu_ns") && json_get_bool(sum, "incomplete");

	if (column->whole && value >= 0 && json_get_real(sum, column->whole) > 0)
		return xasprintf("%s (%.0f%%)", amount.text,
				 100 * value / json_get_real(sum, column->whole));
	return xasprintf("%s%s%s", is_energy && json_get_bool(sum, "energy_modelled") ? "~" : "",
			 amount.text, is_low ? "+" : "");
}

const char *usage_key(const json_t *sum)
{
	return json_get_text(sum, "key") ?: "(none)";
}

char *usage_period(const struct usage_view *view)
{
	const json_t *nodes = json_object_get(view->result, "nodes");
	AUTO_FREE char *where = json_array_size(nodes) == 1 ?
		xstrdup(json_string_value(json_array_get(nodes, 0)) ?: "-") :
		xasprintf("%zu nodes", json_array_size(nodes));
	AUTO_JSON json_t *period = json_object();

	json_put_real(period, "from",
		      isnan(view->since) ? json_get_real(view->result, "first_time") : view->since);
	json_put_real(period, "to",
		      isnan(view->until) ? json_get_real(view->result, "last_time") : view->until);
	return xasprintf("From %.16s to %.16s, on %s%s%s.", field_date(period, "from").text,
			 field_date(period, "to").text, where, view->user ? ", for " : "",
			 view->user ?: "");
}

json_t *usage_notes(const struct usage_view *view)
{
	const json_t *total = view->total;
	json_t *notes = json_array();

	if (json_get_bool(view->result, "only_own"))
		json_add_text(notes,
			      "These are your own jobs; this node keeps other users' private.");
	if (json_get_bool(view->result, "more"))
		json_add_text(
			notes,
			"These are the first %zu, and the total is of all; --limit all adds the "
			"rest.",
			json_array_size(view->sums));
	if (json_get_bool(total, "incomplete") ||
	    (json_get_bool(total, "energy_incomplete") && field_is_set(total, "energy_joules")))
		json_add_text(notes, "+ at least: some of the use was not measured.");
	if (json_get_bool(total, "energy_modelled"))
		json_add_text(notes, "~ modelled, not measured: up to %s of the total.",
			      usage_amount(view, "modelled_joules",
					   json_get_real(total, "modelled_joules"))
				      .text);
	if (json_get_real(total, "unsplit_login_cpu_ns") > 0)
		json_add_text(
			notes,
			"The CPU time of older logins includes that of the jobs inside them, so "
			"it is shown apart.");
	return notes;
}

static void add_row(struct table *table, const struct usage_view *view, const char *key,
		    const json_t *sum)
{
	table_add_text(table, key);
	for (const struct usage_column *column = usage_columns; column->title; column++) {
		AUTO_FREE char *cell = usage_cell(view, column, sum);

		if (usage_column_is_shown(view, column))
			table_add_text(table, cell);
	}
}

void usage_print_table(const struct usage_view *view)
{
	AUTO_FREE char *title = xstrdup(view->by), *period = usage_period(view);
	struct table_column columns[ARRAY_SIZE(usage_columns) + 1] = { { title, .max_width = 32 } };
	AUTO_TABLE struct table table = { .columns = columns };
	AUTO_JSON json_t *notes = usage_notes(view);
	size_t count = 1, i;
	json_t *each;

	for (char *c = title; *c; c++)
		*c = (char)toupper(*c);
	for (const struct usage_column *column = usage_columns; column->title; column++)
		if (usage_column_is_shown(view, column))
			columns[count++] = (struct table_column){
				column->title, .right = true,
				.spare = streq(column->field, view->sort ?: "") ? 0 : column->spare
			};
	json_array_foreach(view->sums, i, each)
		add_row(&table, view, usage_key(each), each);
	if (view->total) {
		add_row(&table, view, "(total)", view->total);
		table_print(&table, stdout);
		putchar('\n');
		print_hanging(period);
	} else {
		puts("No job ran in that time.");
	}
	json_array_foreach(notes, i, each)
		print_hanging(json_string_value(each));
}
