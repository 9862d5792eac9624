// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Hostlists, against an expansion that makes one name at a time. */

#include "config/hostlist.h"
#include "fuzz/fuzz.h"

#define COMPARED_NAMES 500
#define VISITED_RUNS 2000

struct tally {
	uint64_t names, runs;
	FILE *expanded; /* NULL if the list is too long to compare */
};

static int visit(const struct name_run *run, void *context, struct error *error)
{
	struct tally *tally = context;

	check(run->count > 0 && strlen(run->pattern) <= HOSTLIST_NAME_LIMIT_BYTES);
	tally->names += run->count;
	for (uint64_t i = 0; tally->expanded && i < run->count; i++)
		fprintf(tally->expanded, "%s,", name_format(run->pattern, run->first + i).text);
	return ++tally->runs > VISITED_RUNS ? error_set(error, -ECANCELED, "enough") : 0;
}

/* Writes the names of the item at `text`, each after the prefix. Returns the item's end. */
/* NOLINTNEXTLINE(misc-no-recursion) */
static const char *expand_item(FILE *out, const char *prefix, const char *text)
{
	int literal = (int)strcspn(text, "[,");
	char *at = (char *)text + literal;
	const char *end = at;

	if (*at != '[') {
		fprintf(out, "%s%.*s,", prefix, literal, text);
		return end;
	}
	while (*at != ']') {
		int width = (int)strspn(at + 1, "0123456789");
		uint64_t first = strtoull(at + 1, &at, 10);
		uint64_t last = *at == '-' ? strtoull(at + 1, &at, 10) : first;

		for (uint64_t number = first; number <= last; number++) {
			AUTO_FREE char *longer =
				xasprintf("%s%.*s%0*" PRIu64, prefix, literal, text, width, number);

			end = expand_item(out, longer, strchr(at, ']') + 1);
		}
	}
	return end;
}

static void compare_names(const char *text)
{
	AUTO_FREE char *walked = NULL, *expected = NULL;
	size_t walked_size, expected_size;
	struct tally tally = { .expanded = text_stream(&walked, &walked_size) };
	FILE *out = text_stream(&expected, &expected_size);
	struct error error;

	check(hostlist_walk(text, visit, &tally, &error) == 0);
	do
		text = expand_item(out, "", text);
	while (*text++);
	fclose(tally.expanded);
	fclose(out);
	check(streq(walked, expected));
}

void fuzz_one(char *text, size_t size)
{
	struct tally tally = {};
	struct error error;
	uint64_t count;
	bool sound = accepted(&error, hostlist_count(text, &count, &error));
	bool walked = accepted(&error, hostlist_walk(text, visit, &tally, &error));

	if (!sound) {
		check(!walked && tally.runs == 0);
		return;
	}
	check(count >= 1 && count <= HOSTLIST_NAMES_LIMIT);
	check(walked ? tally.names == count : tally.runs > VISITED_RUNS && tally.names <= count);
	if (count <= COMPARED_NAMES)
		compare_names(text);
}
