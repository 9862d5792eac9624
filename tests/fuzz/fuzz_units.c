// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Sizes, durations, watts, numbers, CPU lists and moments. */

#include <math.h>

#include "base/cpumask.h"
#include "base/moment.h"
#include "base/units.h"
#include "fuzz/fuzz.h"

#define NOW 1772375405

/* A zone with summer time, spelt out so that no file is needed. */
void fuzz_setup(void)
{
	setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3", 1);
	tzset();
}

static bool is_near(double shown, double value, double share)
{
	return fabs(shown - value) <= value * share;
}

/* 0 is "no limit" in many places, so nothing else may round to it. */
static bool says_zero(const char *text)
{
	return !strpbrk(text, "123456789");
}

static void try_size(const char *text)
{
	AUTO_FREE char *exact = NULL;
	uint64_t bytes, again;
	struct error error;

	if (!accepted(&error, parse_size(text, &bytes, &error)))
		return;
	check(bytes <= SIZE_LIMIT_BYTES);
	check((bytes == 0) == says_zero(text));
	exact = xasprintf("%" PRIu64 "B", bytes);
	check(parse_size(exact, &again, &error) == 0 && again == bytes);
	check(parse_size(format_size(bytes).text, &again, &error) == 0);
	check(is_near((double)again, (double)bytes, 0.051));
}

static void try_duration(const char *text)
{
	AUTO_FREE char *exact = NULL;
	struct error error;
	uint64_t ns, again;

	if (!accepted(&error, parse_duration(text, &ns, &error)) || ns == NO_VALUE)
		return;
	check(ns <= DURATION_LIMIT_NS && (ns == 0) == says_zero(text));
	exact = xasprintf("%" PRIu64 ".%09" PRIu64, ns / NS_PER_SEC, ns % NS_PER_SEC);
	check(parse_duration(exact, &again, &error) == 0 && again == ns);
	check(!streq(format_duration(ns).text, "-"));
}

static void try_watts(const char *text)
{
	struct error error;
	double watts;

	if (!accepted(&error, parse_watts(text, &watts, &error)))
		return;
	check(watts >= 0 && watts <= WATTS_LIMIT && (watts == 0) == says_zero(text));
	check(fabs(strtod(format_watts(watts).text, NULL) - watts) <= 0.051 + watts * 1e-14);
}

/* libc is the second opinion. */
static void try_numbers(const char *text)
{
	struct error error;
	int64_t integer;
	double number;
	bool boolean;

	if (accepted(&error, parse_integer(text, -1000, INT64_C(1) << 40, &integer, &error)))
		check(integer >= -1000 && integer <= INT64_C(1) << 40 &&
		      (double)integer == strtod(text, NULL));
	if (accepted(&error, parse_number(text, -1000, 1e12, &number, &error)))
		check(number >= -1000 && number <= 1e12 &&
		      fabs(number - strtod(text, NULL)) <= 1e-15 * MAX(fabs(number), 1));
	if (accepted(&error, parse_boolean(text, &boolean, &error)))
		check(boolean == (strchr("yYtTuU1", *text) != NULL));
}

static void try_cpu_list(const char *text)
{
	AUTO_FREE char *list = NULL;
	struct cpumask mask, again;

	if (cpumask_parse(text, &mask) < 0)
		return;
	list = cpumask_format(&mask);
	check(cpumask_parse(list, &again) == 0 && cpumask_equal(&mask, &again));
	check((cpumask_count(&mask) > 0) == (strpbrk(text, "0123456789") != NULL));
}

static void try_moment(const char *text)
{
	double seconds, again;
	struct error error;
	char in_utc[32];
	struct tm date;

	if (!accepted(&error, parse_moment(text, NOW, &seconds, &error)))
		return;
	check(fabs(seconds) <= 1e12);
	check(gmtime_r(&(time_t){ (time_t)floor(seconds) }, &date));
	if (date.tm_year < 1000 - 1900 || date.tm_year > 9999 - 1900)
		return;
	strftime(in_utc, sizeof(in_utc), "%FT%TZ", &date);
	check(parse_moment(in_utc, NOW, &again, &error) == 0 && again == floor(seconds));
}

static void try_coming_moment(const char *text)
{
	struct error error;
	time_t moment;

	if (!accepted(&error, parse_coming_moment(text, NOW, NOW, &moment, &error)))
		return;
	check(moment <= NOW + (time_t)(DURATION_LIMIT_NS / NS_PER_SEC));
	if (strchr(text, ':') &&
	    strspn(text, "0123456789") == strcspn(text, ":")) /* a time of day */
		check(moment >= NOW && moment <= NOW + 25 * 3600);
}

void fuzz_one(char *text, size_t size)
{
	try_size(text);
	try_duration(text);
	try_watts(text);
	try_numbers(text);
	try_cpu_list(text);
	try_moment(text);
	try_coming_moment(text);
}
