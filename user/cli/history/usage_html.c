// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The sums as a page, for someone who does not run the node. */

#include <math.h>
#include <time.h>

#include "cli/history/html.h"
#include "cli/history/report.h"
#include "cli/history/usage.h"

#define BARS_LIMIT 15
#define DAY_SECONDS 86400

static const char style[] =
	"<style>\n"
	"body { max-width: 68rem } * { print-color-adjust: exact; -webkit-print-color-adjust: "
	"exact }\n"
	".tiles { display: flex; flex-wrap: wrap; gap: .8rem; margin: 1.2rem 0 }\n"
	".tiles div { flex: 1 0 auto; padding: .7rem 1rem; border: 1px solid var(--line); "
	"border-radius: .4rem }\n"
	".tiles b { font-size: 1.3rem; white-space: nowrap }\n"
	".bars { display: grid; grid-template-columns: fit-content(30%) 1fr auto; gap: .3rem "
	".8rem;\n"
	"  align-items: center; margin-top: .6rem; break-inside: avoid }\n"
	".bars > span:nth-child(3n + 1) { white-space: nowrap; overflow: hidden; text-overflow: "
	"ellipsis }\n"
	".bars > span:nth-child(3n) { color: var(--soft); text-align: right; white-space: nowrap "
	"}\n"
	".bars div { display: flex; height: 1rem } .bars i { background: var(--first) }\n"
	".bars i + i { background: var(--second) }\n"
	"figure { grid-template-columns: 5rem 1fr }\n"
	".wide { overflow-x: auto; margin-bottom: .8rem } .wide table { font-size: .85rem }\n"
	".wide td, .wide th + th { text-align: right; white-space: nowrap; font-variant-numeric: "
	"tabular-nums }\n"
	".wide th { white-space: normal !important; overflow-wrap: normal; vertical-align: bottom "
	"}\n"
	".wide td:first-child { text-align: left; white-space: normal; min-width: 6rem }\n"
	".wide tr:last-child { font-weight: 600 }\n"
	"@media (max-width: 30rem) {\n"
	"  .bars { grid-template-columns: fit-content(30%) minmax(35%, 1fr) auto }\n"
	"  .bars > span:nth-child(3n) { white-space: normal; overflow-wrap: normal;\n"
	"    font-size: .8rem } }\n"
	/* Paper does not scroll. */
	"@media print { .wide { overflow: visible } .wide table { font-size: .7rem }\n"
	"  .wide td, .wide th { padding-right: .4rem; white-space: normal;\n"
	"    overflow-wrap: normal } }\n"
	"</style>\n";

/* What is drawn: a use, and what was left idle beside it. */
static const struct measure {
	const char *title, *field, *idle;
	bool includes_idle;
} measures[] = {
	{ "CPU time", "cpu_ns", "idle_cpu_ns", false },
	{ "GPU time", "gpu_seconds", "idle_gpu_seconds", true },
	{ "Energy", "energy_joules", NULL, false },
};

static double idle_of(const struct measure *measure, const json_t *sum)
{
	return measure->idle ? fmax(json_get_real(sum, measure->idle), 0) : 0;
}

static double used_of(const struct measure *measure, const json_t *sum)
{
	return fmax(json_get_real(sum, measure->field) -
			    (measure->includes_idle ? idle_of(measure, sum) : 0),
		    0);
}

static double highest_of(const struct measure *measure, const json_t *sums)
{
	double highest = 0;

	for (size_t i = 0; i < json_array_size(sums); i++)
		highest = fmax(highest,
			       used_of(measure, json_array_get(sums, i)) +
				       idle_of(measure, json_array_get(sums, i)));
	return highest;
}

/* The caller frees it. */
static char *describe(const struct usage_view *view, const struct measure *measure,
		      const json_t *sum)
{
	struct short_text used = usage_amount(view, measure->field, used_of(measure, sum));

	if (idle_of(measure, sum) > 0)
		return xasprintf("%s, and %s idle", used.text,
				 usage_amount(view, measure->field, idle_of(measure, sum)).text);
	return xasprintf("%s%s", !measure->idle && json_get_bool(sum, "energy_modelled") ? "~" : "",
			 used.text);
}

static void write_heading(const struct usage_view *view, const struct measure *measure,
			  const char *by, FILE *out)
{
	html_element(out, "h2", "%s by %s", measure->title, by);
	if (idle_of(measure, view->total) > 0)
		fputs("<p><span class=key>used</span><span class='key c1'>asked for and left "
		      "idle</span></p>\n",
		      out);
	else if (!measure->idle && json_get_bool(view->total, "energy_modelled"))
		html_element(out, "p", "Some or all of it is modelled, not measured.");
}

static int compare_sums(const void *left, const void *right, void *context)
{
	const json_t *a = *(json_t *const *)left, *b = *(json_t *const *)right;

	return COMPARE(used_of(context, b) + idle_of(context, b), used_of(context, a) + idle_of(context, a)) ?:
		strcmp(usage_key(a), usage_key(b));
}

static void write_bars(const struct usage_view *view, const struct measure *measure, FILE *out)
{
	size_t count = json_array_size(view->sums);
	AUTO_FREE json_t **sums = xcalloc(count + 1, sizeof(json_t *));
	double top = highest_of(measure, view->sums);

	for (size_t i = 0; i < count; i++)
		sums[i] = json_array_get(view->sums, i);
	qsort_r(sums, count, sizeof(json_t *), compare_sums, (void *)measure);
	while (count && used_of(measure, sums[count - 1]) + idle_of(measure, sums[count - 1]) == 0)
		count--;
	write_heading(view, measure, view->by, out);
	fputs("<div class=bars>\n", out);
	for (size_t i = 0; i < MIN(count, BARS_LIMIT); i++) {
		AUTO_FREE char *text = describe(view, measure, sums[i]);

		html_element(out, "span", "%s", usage_key(sums[i]));
		fprintf(out,
			"<div><i style='width: %.2f%%'></i><i style='width: %.2f%%'></i></div>",
			100 * used_of(measure, sums[i]) / top,
			100 * idle_of(measure, sums[i]) / top);
		html_element(out, "span", "%s", text);
	}
	fputs("</div>\n", out);
	if (count > BARS_LIMIT)
		html_element(out, "p", "The largest %d; the table below has more.", BARS_LIMIT);
}

static double day_number(const json_t *day)
{
	struct tm date = {};

	strptime(usage_key(day), "%F", &date);
	return (double)timegm(&date) / DAY_SECONDS;
}

/* So that the top of the scale is round in the unit of its label. */
static double scale_top(const struct usage_view *view, const struct measure *measure)
{
	double unit = usage_unit(view, measure->field);

	return round_top(highest_of(measure, view->days) / unit, false) * unit;
}

static void write_days(const struct usage_view *view, const struct measure *measure, FILE *out)
{
	const json_t *first = json_array_get(view->days, 0), *day;
	const json_t *last = json_array_get(view->days, json_array_size(view->days) - 1);
	double top = scale_top(view, measure),
	       width = 100 / (day_number(last) - day_number(first) + 1);
	size_t i;

	write_heading(view, measure, "day", out);
	fputs("<figure><div class=y>", out);
	for (int half = 2; half >= 0; half--)
		html_element(out, "span", "%s",
			     usage_amount(view, measure->field, top * half / 2).text);
	fprintf(out,
		"</div>\n<svg viewBox='0 0 100 100' preserveAspectRatio=none role=img "
		"aria-label='%s by day'>\n"
		"<path class=grid d='M0 0H100M0 50H100M0 100H100'/>\n",
		measure->title);
	json_array_foreach(view->days, i, day) {
		double x = (day_number(day) - day_number(first)) * width,
		       used = 100 * used_of(measure, day) / top;
		AUTO_FREE char *text = describe(view, measure, day);

		for (int curve = 1; curve >= 0; curve--)
			fprintf(out, "<path class=c%d d='M%.3f 100v-%.2fh%.3fV100Z'/>", curve,
				x + width / 10, used + 100 * curve * idle_of(measure, day) / top,
				width * 0.8);
		fprintf(out, "<rect x=%.3f width=%.3f height=100>", x, width);
		html_element(out, "title", "%s: %s", usage_key(day), text);
		fputs("</rect>", out);
	}
	fputs("</svg>\n<div class=x>", out);
	html_element(out, "span", "%s", usage_key(first));
	html_element(out, "span", "%s", usage_key(last));
	fputs("</div></figure>\n", out);
}

static void write_tiles(const struct usage_view *view, FILE *out)
{
	static const char *const fields[] = { "jobs",
					      "cpu_ns",
					      "idle_cpu_ns",
					      "gpu_seconds",
					      "idle_gpu_seconds",
					      "energy_joules",
					      "gpu_energy_joules" };

	fputs("<div class=tiles>\n", out);
	for (size_t i = 0; i < ARRAY_SIZE(fields); i++) {
		const struct usage_column *column = usage_columns;
		AUTO_FREE char *cell = NULL;

		while (!streq(column->field, fields[i]))
			column++;
		if (!usage_column_is_shown(view, column) || !field_is_set(view->total, fields[i]))
			continue;
		cell = usage_cell(view, column, view->total);
		fputs("<div>", out);
		html_element(out, "p", "%s", column->heading);
		html_element(out, "b", "%s", cell);
		fputs("</div>\n", out);
	}
	fputs("</div>\n", out);
}

static void write_row(const struct usage_view *view, const char *key, const json_t *sum, FILE *out)
{
	fputs("<tr>", out);
	html_element(out, sum ? "td" : "th", "%s", key);
	for (const struct usage_column *column = usage_columns; column->title; column++) {
		AUTO_FREE char *cell =
			sum ? usage_cell(view, column, sum) : xstrdup(column->heading);

		if (usage_column_is_shown(view, column))
			html_element(out, sum ? "td" : "th", "%s", cell);
	}
}

static void write_table(const struct usage_view *view, FILE *out)
{
	const json_t *sum;
	size_t i;

	html_element(out, "h2", "All figures by %s", view->by);
	fputs("<div class=wide><table>\n", out);
	write_row(view, "", NULL, out);
	json_array_foreach(view->sums, i, sum)
		write_row(view, usage_key(sum), sum, out);
	write_row(view, "Total", view->total, out);
	fputs("</table></div>\n", out);
	html_element(
		out, "p",
		"Idle is what jobs asked for and did not use: CPU time, memory above a job's peak, "
		"and GPU time without work. Its share of all that was asked for is in brackets.");
}

void usage_write_html(const struct usage_view *view, FILE *out)
{
	AUTO_FREE char *title = xasprintf("Usage by %s", view->by), *period = usage_period(view);
	AUTO_JSON json_t *notes = usage_notes(view);

	html_begin(out, title, style);
	html_element(out, "p", "%s", view->total ? period : "No job ran in that time.");
	if (view->total)
		write_tiles(view, out);
	for (const struct measure *measure = measures; measure < measures + ARRAY_SIZE(measures);
	     measure++) {
		if (!streq(view->by, "day") && highest_of(measure, view->sums) > 0)
			write_bars(view, measure, out);
		if (highest_of(measure, view->days) > 0 &&
		    (json_array_size(view->days) > 1 || streq(view->by, "day")))
			write_days(view, measure, out);
	}
	if (view->total)
		write_table(view, out);
	json_array_extend(notes, json_object_get(view->result, "warnings"));
	for (size_t i = 0; i < json_array_size(notes); i++)
		html_element(out, "p", "%s", json_string_value(json_array_get(notes, i)) ?: "");
	fputs("</html>\n", out);
}
