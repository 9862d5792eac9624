// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The report as one page, which has no script and loads nothing. */

#include <math.h>

#include "base/text.h"
#include "cli/history/report.h"
#include "cli/jobs/record.h"

/* A plot is drawn in percent, and stretched to fit; its labels are HTML, and keep their size. */
static const char head[] =
	"<!DOCTYPE html>\n<html lang=en>\n<meta charset=utf-8>\n"
	"<meta name=viewport content='width=device-width, initial-scale=1'>\n"
	"<meta http-equiv=Content-Security-Policy "
	"content=\"default-src 'none'; style-src 'unsafe-inline'\">\n"
	"<style>\n"
	":root { color-scheme: light dark; --ink: #1b2430; --soft: #596575; --line: #dce1e8;\n"
	"  --paper: #fff; --first: #2f6fd0; --second: #b9cfee; --request: #b8440e }\n"
	"@media (prefers-color-scheme: dark) { :root { --ink: #e6eaf0; --soft: #9aa6b6;\n"
	"  --line: #333c49; --paper: #14181f; --first: #5b9bf5; --second: #2f486b;\n"
	"  --request: #ff9c66 } }\n"
	"body { font: 15px/1.5 system-ui, sans-serif; color: var(--ink); background: "
	"var(--paper);\n"
	"  max-width: 56rem; margin: 2rem auto; padding: 0 1rem; overflow-wrap: anywhere }\n"
	"h1 { font-size: 1.6rem; margin: 0 } h2 { font-size: 1.05rem; margin: 1.8rem 0 .3rem }\n"
	"p { margin: .2rem 0; color: var(--soft) } code { font-size: 1.25rem; color: var(--ink) }\n"
	"table { border-collapse: collapse; width: 100%; margin-top: .8rem }\n"
	"th, td { text-align: left; vertical-align: top; padding: .35rem .8rem .35rem 0;\n"
	"  border-top: 1px solid var(--line) }\n"
	"th { color: var(--soft); font-weight: 500; white-space: nowrap }\n"
	".bar { float: right; width: 25%; height: .6rem; margin: .45rem 0 0 1rem;\n"
	"  background: var(--line) }\n"
	".bar div { height: 100%; background: var(--first) }\n"
	".key { white-space: nowrap; margin-right: 1rem; display: inline-block }\n"
	".key::before { content: ''; display: inline-block; width: .9rem; height: .6rem;\n"
	"  margin-right: .35rem; background: var(--first) }\n"
	".key.c1::before { background: var(--second) }\n"
	".key.request::before { height: .2rem; background: none;\n"
	"  border-top: 2px dashed var(--request) }\n"
	"figure { display: grid; grid-template: 10rem auto / 3.6rem 1fr; margin: .9rem 0 0;\n"
	"  font-size: .8rem; color: var(--soft); break-inside: avoid }\n"
	".x, .y { display: flex; justify-content: space-between } .x { grid-column: 2 }\n"
	".x span { flex: 2; text-align: center } .x :first-child { flex: 1; text-align: left }\n"
	".x :last-child { flex: 1; text-align: right }\n"
	".y { flex-direction: column; text-align: right; margin: -.6rem .5rem -.6rem 0 }\n"
	"svg { width: 100%; height: 100%; overflow: visible }\n"
	"svg * { vector-effect: non-scaling-stroke }\n"
	"path.c0 { fill: var(--first) } path.c1 { fill: var(--second) }\n"
	"path.grid { stroke: var(--line) }\n"
	"path.request { stroke: var(--request); stroke-width: 2; stroke-dasharray: 6 4 }\n"
	"rect { fill: var(--ink); opacity: 0 } rect:hover { opacity: .15 }\n"
	"</style>\n";

static void put_text(FILE *out, const char *text)
{
	AUTO_FREE char *printable = text_printable(text);

	for (const char *c = printable; *c; c++) {
		if (strchr("<>&\"'", *c))
			fprintf(out, "&#%d;", *c);
		else
			fputc(*c, out);
	}
}

/* Everything that the format gives is escaped. */
static PRINTF_LIKE(3) void element(FILE *out, const char *tag, const char *format, ...)
{
	AUTO_FREE char *text = NULL;
	va_list values;

	va_start(values, format);
	text = xvasprintf(format, values);
	va_end(values);
	fprintf(out, "<%s>", tag);
	put_text(out, text);
	fprintf(out, "</%.*s>\n", (int)strcspn(tag, " "), tag);
}

static void write_facts(const struct report *report, FILE *out)
{
	fputs("<table>\n", out);
	for (size_t i = 0; i < report->fact_count; i++) {
		const struct report_fact *fact = &report->facts[i];

		fputs("<tr>", out);
		element(out, "th", "%s", fact->label);
		fputs("<td>", out);
		if (!isnan(fact->share))
			fprintf(out, "<div class=bar><div style='width: %.0f%%'></div></div>",
				100 * fmin(fact->share, 1));
		put_text(out, fact->text);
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
		element(out, "title", "until %s: %s", field_seconds(point, "seconds").text,
			isnan(value) ? "not measured" : plot->format(value).text);
		fputs("</rect>", out);
		before = point;
	}
}

static void write_plot(const struct report *report, const struct plot *plot, FILE *out)
{
	element(out, "h2", "%s", plot->title);
	fputs("<p>", out);
	element(out, "span class=key", "%s", plot->curves[0].label);
	if (plot->curves[1].key)
		element(out, "span class='key c1'", "%s", plot->curves[1].label);
	if (!isnan(plot->request))
		element(out, "span class='key request'", "%s requested",
			plot->format(plot->request).text);
	fputs("</p>\n<figure><div class=y>", out);
	for (int half = 2; half >= 0; half--)
		element(out, "span", "%s", half ? plot->format(plot->top * half / 2).text : "0");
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
		element(out, "span", "%s",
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
		element(out, "th", "%s", field_date(event, "time").text);
		element(out, "td", "%s", field_text(event, "message"));
	}
	fputs("</table>\n", out);
}

void report_write_html(const struct report *report, FILE *out)
{
	const json_t *job = report->job;
	AUTO_FREE char *title =
		xasprintf("Job %s, %s", job_label(job).text, field_text(job, "name"));

	fputs(head, out);
	element(out, "title", "%s", title);
	element(out, "h1", "%s", title);
	element(out, "p", "of %s, in queue %s with priority %s", field_text(job, "user"),
		field_text(job, "queue"), field_count(job, "priority").text);
	write_facts(report, out);
	if (report->suggestion) {
		element(out, "h2", "Next time");
		element(out, "code", "%s", report->suggestion);
	}
	for (size_t i = 0; i < report->reason_count; i++)
		element(out, "p", "%s: %s.", report->reasons[i].title, report->reasons[i].text);
	for (size_t i = 0; i < report->plot_count; i++)
		write_plot(report, &report->plots[i], out);
	write_events(json_object_get(job, "events"), out);
	fputs("</html>\n", out);
}
