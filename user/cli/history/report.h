/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* One job's report, put together once and then drawn for a terminal or as a page. */

#include "command/view.h"
#include "policy/slowdown.h"

#define PLOTS_LIMIT 6
#define CURVES_LIMIT 2
#define REASONS_LIMIT 3

struct curve {
	const char *key; /* in each point of the series; NULL: there is no such curve */
	const char *label;
};

struct plot {
	const char *title;
	struct short_text (*format)(double value);
	struct curve curves[CURVES_LIMIT]; /* the second includes the first */
	double request; /* NAN: none */
	double top; /* of the scale */
};

struct report_fact {
	const char *label;
	char *text;
	double share; /* of the request, or NAN */
};

struct report_reason {
	const char *label, *title; /* in a terminal, and on a page */
	const char *text;
};

struct report {
	const json_t *job, *series;
	double seconds; /* that the series spans */
	struct report_fact *facts;
	size_t fact_count;
	struct job_course course;
	struct slowdowns slowdowns; /* their words are in the job's `slowed_by` */
	char *suggestion; /* as options of `ballast run`, or NULL */
	struct report_reason reasons[REASONS_LIMIT]; /* for it, or for its lack */
	size_t reason_count;
	struct plot plots[PLOTS_LIMIT];
	size_t plot_count;
};

/* `cpu`, `memory`, `time` and `gpu`: use as a share of the request, or null. */
json_t *job_efficiency(const json_t *job);

/* Whether it lost a process to the OOM killer, and its state does not say so. */
bool job_hides_oom_kills(const json_t *job);

/* Adds `efficiency`, `slowed_by` and `suggested` to the job, which must outlast the report. */
void report_build(json_t *job, struct report *ret);
void report_clear(struct report *report);

/* So that the top of a scale, and half of it, are round numbers. */
double round_top(double value, bool binary);

void report_print(const struct report *report);
void report_write_html(const struct report *report, FILE *out);

static inline struct short_text format_seconds(double seconds)
{
	return format_duration((uint64_t)(seconds * NS_PER_SEC));
}
