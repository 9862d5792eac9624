/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* What the files that put a report together share. */

#include <math.h>

#include "cli/history/report.h"

/* report_slowdowns.c. Adds `slowed_by` and `slowed_by_unknown` to the job. */
void report_add_slowdowns(struct report *report, json_t *job);

/* report_advice.c, after that. Adds `suggested`. */
void report_add_suggestion(struct report *report, json_t *job);

/* report_plots.c */
void report_add_plots(struct report *report, const json_t *job);

static inline bool is_login(const json_t *job)
{
	return streq(field_text(job, "source"), "user");
}

static inline bool is_slurms(const json_t *job)
{
	return streq(field_text(job, "source"), "slurm");
}

static inline double number_at(const json_t *job, const char *path)
{
	const json_t *value = json_at(job, path);

	return json_is_number(value) ? json_number_value(value) : NAN;
}

static inline double mean_cpus(const json_t *job)
{
	double seconds = number_at(job, "elapsed_seconds");

	return seconds > 0 ? number_at(job, "cpu_ns") / NS_PER_SEC / seconds : NAN;
}

static inline uint64_t amount_or_zero(const json_t *job, const char *key)
{
	return MAX(json_get_int(job, key), 0);
}

static inline struct short_text format_cpus(double cpus)
{
	struct short_text result;

	snprintf(result.text, sizeof(result.text), "%g", round(cpus * 100) / 100);
	return result;
}
