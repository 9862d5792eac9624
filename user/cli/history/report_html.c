// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* A job's report as a page. */

#include <math.h>

#include "cli/history/html.h"
#include "cli/history/report.h"
#include "cli/jobs/record.h"

static void write_bar(double share, FILE *out)
{
	if (!isnan(share))
		fprintf(out, "<div class=bar><div style='width: %.0f%%'></div></div>",
			100 * fmin(share, 1));
}

static void write_facts(const struct report *report, FILE *out)
{
	fputs("<table>\n", out);
	for (size_t i = 0; i < report->fact_count; i++) {
		const struct report_fact *fact = &report->facts[i];

		fputs("<tr>", out);
		html_element(out, "th", "%s", fact->label);
		fputs("<td>", out);
		write_bar(fact->share, out);
		html_text(out, fact->text);
	}
	fputs("</table>\n", out);
}

static void write_slowdowns(const json_t *job, FILE *out)
{
	const json_t *list = json_object_get(job, "slowed_by"), *slowdown;
	const char *unknown = json_get_text(job, "slowed_by_unknown");
	size_t i;

	if (!json_array_size(list) && !unknown)
		return;
	fputs("<h2>What held it back</h2>\n<table>\n", out);
	json_array_foreach(list, i, slowdown) {
		fputs("<tr><th>Slowed by</th><td>", out);
		write_bar(json_get_real(slowdown, "share"), out);
		html_text(out, field_text(slowdown, "text"));
		if (field_is_set(slowdown, "advice"))
			html_element(out, "p", "Advice: %s.", field_text(slowdown, "advice"));
	}
	if (unknown) {
		fputs("<tr><th>Not known</th>", out);
		html_element(out, "td", "%s", unknown);
	}
	fputs("</table>\n", out);
}

static double x_of(const struct report *report, const json_t *point)
{
	return point ? 100 * json_get_real(point, "seconds") / report->seconds : 0;
}

static double y_of(const struct plot *plot, double value)
{
	return 100 - 100 * fmin(fmax(value, 0) / plot->top, 1);
}

static void write_curve(const struct report *report, const struct plot *plot, int curve, FILE *out)
{
	const json_t *point;
	size_t i;

	fprintf(out, "<path class=c%d d='M0 100", curve);
	json_array_foreach(report->series, i, point)
		fprintf(out, "V%.1fH%.2f",
			y_of(plot, json_get_real(point, plot->curves[curve].key)),
			x_of(report, point));
	fputs("V100Z'/>\n", out);
}

static void write_tooltips(const struct report *report, const struct plot *plot, FILE *out)
{
	const json_t *point, *before = NULL;
	size_t i;

	json_array_foreach(report->series, i, point) {
		double value = json_get_real(point, plot->curves[0].key);

		fprintf(out, "<rect x=%.2f width=%.2f height=100>", x_of(report, before),
			x_of(report, point) - x_of(report, before));
		html_element(out, "title", "until %s: %s", field_seconds(point, "seconds").text,
			     isnan(value) ? "not measured" : plot->format(value).text);
		fputs("</rect>", out);
		before = point;
	}
}

static void write_plot(const struct report *report, const struct plot *plot, FILE *out)
{
	html_element(out, "h2", "%s", plot->title);
	fputs("<p>", out);
	html_element(out, "span class=key", "%s", plot->curves[0].label);
	if (plot->curves[1].key)
		html_element(out, "span class='key c1'", "%s", plot->curves[1].label);
	if (!isnan(plot->request))
		html_element(out, "span class='key request'", "%s requested",
			     plot->format(plot->request).text);
	fputs("</p>\n<figure><div class=y>", out);
	for (int half = 2; half >= 0; half--)
		html_element(out, "span", "%s",
			     half ? plot->format(plot->top * half / 2).text : "0");
	fprintf(out,
		"</div>\n<svg viewBox='0 0 100 100' preserveAspectRatio=none role=img "
		"aria-label='%s over time'>\n<path class=grid d='M0 0H100M0 50H100M0 100H100'/>\n",
		plot->title);
	for (int curve = CURVES_LIMIT - 1; curve >= 0; curve--)
		if (plot->curves[curve].key)
			write_curve(report, plot, curve, out);
	if (!isnan(plot->request))
		fprintf(out, "<path class=request d='M0 %.1fH100'/>\n", y_of(plot, plot->request));
	write_tooltips(report, plot, out);
	fputs("</svg>\n<div class=x>", out);
	for (int quarter = 0; quarter <= 4; quarter++)
		html_element(out, "span", "%s",
			     quarter ? format_seconds(report->seconds * quarter / 4).text : "0");
	fputs("</div></figure>\n", out);
}

static void write_events(const json_t *events, FILE *out)
{
	const json_t *event;
	size_t i;

	if (json_array_size(events) == 0)
		return;
	fputs("<h2>What ballast did</h2>\n<table>\n", out);
	json_array_foreach(events, i, event) {
		fputs("<tr>", out);
		html_element(out, "th", "%s", field_date(event, "time").text);
		html_element(out, "td", "%s", field_text(event, "message"));
	}
	fputs("</table>\n", out);
}

void report_write_html(const struct report *report, FILE *out)
{
	const json_t *job = report->job;
	AUTO_FREE char *title = xasprintf("Job %s, %s", job_label(job).text, job_title(job));

	html_begin(out, title, "");
	html_element(out, "p", "of %s, in queue %s with priority %s", field_text(job, "user"),
		     field_text(job, "queue"), field_count(job, "priority").text);
	write_facts(report, out);
	write_slowdowns(job, out);
	if (report->suggestion) {
		html_element(out, "h2", "Next time");
		html_element(out, "code", "%s", report->suggestion);
	}
	for (size_t i = 0; i < report->reason_count; i++)
		html_element(out, "p", "%s: %s.", report->reasons[i].title,
			     report->reasons[i].text);
	for (size_t i = 0; i < report->plot_count; i++)
		write_plot(report, &report->plots[i], out);
	write_events(json_object_get(job, "events"), out);
	fputs("</html>\n", out);
}
