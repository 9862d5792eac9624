// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "config/spelling.h"

#include <ctype.h>

#include "base/text.h"

#define COMPARED_BYTES 64 /* a distance takes time with the product of the lengths */
#define SHORTEST_GUESS 3 /* "on" is not a way to write "no" */

static bool has_two_letters_swapped(const char *a, const char *b)
{
	while (*a && tolower((unsigned char)*a) == tolower((unsigned char)*b))
		a++, b++;
	return a[0] && a[1] && b[0] && b[1] && strncasecmp(a, b + 1, 1) == 0 &&
		strncasecmp(a + 1, b, 1) == 0 && strcasecmp(a + 2, b + 2) == 0;
}

static bool is_cut_short(const char *given, const char *known)
{
	return strlen(given) >= SHORTEST_GUESS && strncasecmp(given, known, strlen(given)) == 0;
}

void spelling_consider(struct spelling *spelling, const char *known)
{
	char given[COMPARED_BYTES + 1];
	size_t distance;

	snprintf(given, sizeof(given), "%.*s", COMPARED_BYTES, spelling->given);
	distance = text_distance(given, known);
	if (distance > 1 && (has_two_letters_swapped(given, known) || is_cut_short(given, known)))
		distance = 1;
	if (spelling->nearest && distance >= spelling->distance)
		return;
	spelling->nearest = known;
	spelling->distance = distance;
}

const char *spelling_likely(const struct spelling *spelling)
{
	if (!spelling->nearest || strnlen(spelling->given, SHORTEST_GUESS) < SHORTEST_GUESS ||
	    spelling->distance > MAX(strlen(spelling->nearest) / 3, (size_t)1))
		return NULL;
	return spelling->nearest;
}

const char *spelling_likely_among(const char *given, const char *const *words)
{
	struct spelling spelling = { .given = given };

	for (; *words; words++)
		spelling_consider(&spelling, *words);
	return spelling_likely(&spelling);
}

void error_suggest(struct error *error, const char *word)
{
	if (word)
		error_format(error, "%s; did you mean %s?", error->text, word);
}
