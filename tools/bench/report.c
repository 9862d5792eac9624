// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* A line for each figure, and at the end one table of those that have a target. */

#include <math.h>
#include <stdarg.h>

#include "bench.h"

#define FAILED "FAILED"

static const char *const verdict_names[] = {
	[TARGET_MET] = "met",
	[TARGET_MISSED] = "MISSED",
	[TARGET_INCONCLUSIVE] = "inconclusive",
};

void heading(struct bench *bench, const char *format, ...)
{
	va_list values;

	va_start(values, format);
	REPLACE_PTR(bench->heading, xvasprintf(format, values));
	va_end(values);
	printf("\n%s\n", bench->heading);
}

/* In a file, since each part is a process of its own, and some are in other guests. */
static void keep_result(const struct bench *bench, const char *what, const char *figure,
			const char *target, const char *verdict)
{
	if (fprintf(bench->results, "%s\t%s\t%s\t%s\t%s\n", bench->heading, what, figure, target,
		    verdict) < 0 ||
	    fflush(bench->results) != 0)
		die("cannot keep the results: %s", strerror(errno));
}

static void report_figure(struct bench *bench, const char *what, double value, const char *interval,
			  struct confidence confidence, double target)
{
	AUTO_FREE char *figure = xasprintf("%9.5g%s", value, interval);
	AUTO_FREE char *most = xasprintf("%g", target);
	const char *verdict = verdict_names[judge_target(confidence, target)];

	printf("  %-44s %s", what, figure);
	if (target != NO_TARGET) {
		printf("  at most %s: %s", most, verdict);
		keep_result(bench, what, figure, most, verdict);
	}
	putchar('\n');
}

void report(struct bench *bench, const char *what, const struct samples *samples, double target)
{
	struct confidence confidence = samples_confidence(samples);
	AUTO_FREE char *interval = isinf(confidence.low) ?
		xasprintf("  (an interval takes %d rounds)", FEWEST_SAMPLES) :
		xasprintf("  (%.5g to %.5g)", confidence.low, confidence.high);

	report_figure(bench, what, samples_median(samples), interval, confidence, target);
}

void report_one(struct bench *bench, const char *what, double value, double target)
{
	report_figure(bench, what, value, "", (struct confidence){ value, value }, target);
}

void report_failure(struct bench *bench, const char *part)
{
	heading(bench, "The part \"%s\" failed", part);
	keep_result(bench, "its output says why", "", "", FAILED);
}

bool print_summary(FILE *results)
{
	static const char row[] = "  %-44s %-36s %8s  %s\n";
	unsigned counts[ARRAY_SIZE(verdict_names)] = {}, failures = 0;
	AUTO_FREE char *line = NULL, *last_heading = xstrdup("");
	size_t size = 0;

	puts("\nAll the targets");
	printf(row, "", "   MEDIAN  (95% INTERVAL)", "AT MOST", "VERDICT");
	rewind(results);
	while (getline(&line, &size, results) > 0) {
		char *rest = line, *fields[5];

		for (size_t i = 0; i < ARRAY_SIZE(fields); i++)
			fields[i] = strsep(&rest, "\t\n") ?: "";
		if (!streq(fields[0], last_heading))
			puts(REPLACE_PTR(last_heading, xstrdup(fields[0])));
		printf(row, fields[1], fields[2], fields[3], fields[4]);
		for (size_t i = 0; i < ARRAY_SIZE(counts); i++)
			counts[i] += streq(fields[4], verdict_names[i]);
		failures += streq(fields[4], FAILED);
	}
	printf("\nMet: %u. Missed: %u. Inconclusive: %u. Parts that failed: %u.\n",
	       counts[TARGET_MET], counts[TARGET_MISSED], counts[TARGET_INCONCLUSIVE], failures);
	return failures == 0;
}
