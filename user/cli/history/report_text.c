// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <langinfo.h>

#include "base/text.h"
#include <math.h>

#include "cli/history/report.h"
#include "cli/jobs/record.h"

#define PLOT_ROWS 6
#define MARGIN 10
#define WIDEST 120

struct glyphs {
	const char *eighths[8]; /* from one to eight, of the first curve */
	const char *second, *request, *axis, *tick, *corner, *floor;
};

static const struct glyphs blocks = {
	{ "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█" }, "░", "╌", "│", "┤", "└", "─"
};
static const struct glyphs ascii = {
	{ "_", "_", "_", "=", "=", "=", "#", "#" }, ":", "-", "|", "+", "+", "-"
};

/* The highest value of the points that reach into that column, so that no spike falls between. */
static double column_value(const struct report *report, const char *key, int column, int width)
{
	double from = report->seconds * column / width, to = report->seconds * (column + 1) / width;
	double value = NAN;
	const json_t *point;
	size_t i;

	json_array_foreach(report->series, i, point) {
		double end = json_get_real(point, "seconds");

		if (key && end > from)
			value = fmax(value, json_get_real(point, key));
		if (end >= to)
			break;
	}
	return value;
}

/* `first` and `second` are in rows; row 0 is at the bottom. */
static const char *cell(const struct glyphs *glyphs, int row, double first, double second,
			bool is_request_row)
{
	double eighths = round((first - row) * 8);

	if (eighths >= 4 || (eighths >= 1 && !(second - row >= 1)))
		return glyphs->eighths[(int)fmin(eighths, 8) - 1];
	if (second - row >= 0.5)
		return glyphs->second;
	return is_request_row ? glyphs->request : " ";
}

static void print_legend(const struct plot *plot, const struct glyphs *glyphs)
{
	printf("\n%-*s %s %s", MARGIN, plot->title, glyphs->eighths[7], plot->curves[0].label);
	if (plot->curves[1].key)
		printf("  %s %s", glyphs->second, plot->curves[1].label);
	if (!isnan(plot->request))
		printf("  %s %s requested", glyphs->request, plot->format(plot->request).text);
	putchar('\n');
}

static void print_plot(const struct report *report, const struct plot *plot,
		       const struct glyphs *glyphs, int width)
{
	double rows[CURVES_LIMIT][WIDEST], scale = PLOT_ROWS / plot->top;
	struct short_text end = format_seconds(report->seconds);

	for (int c = 0; c < CURVES_LIMIT; c++)
		for (int x = 0; x < width; x++)
			rows[c][x] = scale * column_value(report, plot->curves[c].key, x, width);
	print_legend(plot, glyphs);
	for (int row = PLOT_ROWS - 1; row >= 0; row--) {
		bool labelled = (row + 1) % (PLOT_ROWS / 2) == 0;
		bool requested = fmin(ceil(plot->request * scale - 0.01), PLOT_ROWS) == row + 1;

		printf("%*s %s", MARGIN - 1, labelled ? plot->format((row + 1) / scale).text : "",
		       labelled ? glyphs->tick : glyphs->axis);
		for (int x = 0; x < width; x++)
			fputs(cell(glyphs, row, rows[0][x], rows[1][x],
				   requested && !isnan(plot->request)),
			      stdout);
		putchar('\n');
	}
	printf("%*s%s", MARGIN, "", glyphs->corner);
	for (int x = 0; x < width; x++)
		fputs(glyphs->floor, stdout);
	printf("\n%*s0%*s\n", MARGIN + 1, "", width - 1, end.text);
}

static int plot_width(void)
{
	int columns = (int)terminal_width(stdout) ?: 80;

	return CLAMP(columns - MARGIN - 2, 16, WIDEST);
}

static const struct glyphs *glyphs_for_locale(void)
{
	text_use_locale();
	return streq(nl_langinfo(CODESET), "UTF-8") ? &blocks : &ascii;
}

static void print_slowdowns(const json_t *job)
{
	const json_t *list = json_object_get(job, "slowed_by"), *slowdown;
	const char *unknown = json_get_text(job, "slowed_by_unknown");
	size_t i;

	if (json_array_size(list) || unknown)
		putchar('\n');
	json_array_foreach(list, i, slowdown) {
		print_field("Slowed by", "%s", field_text(slowdown, "text"));
		if (field_is_set(slowdown, "advice"))
			print_field("  advice", "%s", field_text(slowdown, "advice"));
	}
	if (unknown)
		print_field("Not known", "%s", unknown);
}

void report_print(const struct report *report)
{
	const struct glyphs *glyphs = glyphs_for_locale();
	const json_t *job = report->job;

	print_field("Job", "%s, %s, of %s", job_label(job).text, job_title(job),
		    field_text(job, "user"));
	for (size_t i = 0; i < report->fact_count; i++)
		print_field(report->facts[i].label, "%s", report->facts[i].text);
	print_slowdowns(job);
	for (size_t i = 0; i < report->plot_count; i++)
		print_plot(report, &report->plots[i], glyphs, plot_width());
	if (!report->suggestion && !report->reason_count)
		return;
	putchar('\n');
	print_field("Next time", "%s", report->suggestion ?: "-");
	for (size_t i = 0; i < report->reason_count; i++)
		print_field(report->reasons[i].label, "%s", report->reasons[i].text);
}
