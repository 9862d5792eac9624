// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* --cpu-freq. */

#include <ctype.h>

#include "fuzz/fuzz.h"
#include "policy/frequency_request.h"

static char *format_value(struct frequency_value value)
{
	static const char *const names[] = { NULL, "low", "medium", "highm1", "high" };

	if (value.name != FREQUENCY_NUMBER)
		return xstrdup(names[value.name]);
	check(value.khz >= 1 && value.khz <= KHZ_LIMIT);
	return xasprintf("%" PRIu64, value.khz);
}

static char *format_request(const struct frequency_request *request)
{
	AUTO_FREE char *from = format_value(request->from);
	AUTO_FREE char *to = format_value(request->to);

	return xasprintf("%s-%s%s%s", from, to, request->governor ? ":" : "",
			 request->governor ?: "");
}

static void check_reads_as(const char *text, const char *canonical)
{
	struct frequency_request request;
	AUTO_FREE char *again = NULL;
	struct error error;

	check(frequency_request_parse(text, &request, &error) == 0);
	again = format_request(&request);
	check(streq(again, canonical));
}

/* A number takes the slowest step that is fast enough, or else the fastest. */
static void check_step(struct frequency_value value, const uint64_t *table, size_t count,
		       size_t step)
{
	check(step < count);
	if (value.name != FREQUENCY_NUMBER)
		return;
	check(table[step] >= value.khz || step == count - 1);
	check(step == 0 || table[step - 1] < value.khz);
}

void fuzz_one(char *text, size_t size)
{
	static const uint64_t table[] = { 800000, 1200000, 2000000, 2400000, 2401000 };
	struct frequency_request request;
	AUTO_FREE char *canonical = NULL;
	struct frequency_range range;
	struct error error;

	if (!accepted(&error, frequency_request_parse(text, &request, &error)))
		return;
	canonical = format_request(&request);
	check_reads_as(canonical, canonical);
	for (char *at = text; *at; at++)
		*at = (char)toupper((unsigned char)*at);
	check_reads_as(text, canonical);

	for (size_t count = 1; count <= ARRAY_SIZE(table); count++) {
		if (!accepted(&error,
			      frequency_request_resolve(&request, table, count, &range, &error))) {
			check(count > 1);
			continue;
		}
		check(range.slowest <= range.fastest);
		check_step(request.from, table, count, range.slowest);
		check_step(request.to, table, count, range.fastest);
	}
}
