// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "base/output_name.h"

#include <ctype.h>

#define WIDTH_LIMIT 10
#define SLURMS_NO_TASK UINT64_C(4294967294) /* what sbatch writes for %a outside an array */

/* Returns whether the letter is a pattern's. */
static bool print_pattern(FILE *out, char letter, int width, const struct output_facts *facts)
{
	bool in_array = facts->array_job != NO_VALUE;

	if (letter == 'j' || letter == 'J')
		fprintf(out, "%0*" PRIu64, width, facts->job);
	else if (letter == 'A')
		fprintf(out, "%0*" PRIu64, width, in_array ? facts->array_job : facts->job);
	else if (letter == 'a')
		fprintf(out, "%0*" PRIu64, width, in_array ? facts->array_task : SLURMS_NO_TASK);
	else if (letter == 'b')
		fprintf(out, "%0*" PRIu64, width,
			(in_array ? facts->array_task : SLURMS_NO_TASK) % 10);
	else if (letter == 'n' || letter == 't')
		fprintf(out, "%0*d", width, 0);
	else if (letter == 'x' || letter == 'u')
		fputs(letter == 'x' ? facts->name : facts->user, out);
	else if (letter == 'N')
		fprintf(out, "%.*s", (int)strcspn(facts->node, "."), facts->node);
	else if (letter == 's' || letter == '%')
		fputs(letter == 's' ? "batch" : "%", out);
	else
		return false;
	return true;
}

char *output_name(const char *pattern, const char *directory, const struct output_facts *facts)
{
	bool literal = strchr(pattern, '\\') != NULL; /* Slurm's rule, which also drops it */
	char *path = NULL;
	size_t size;
	FILE *out = text_stream(&path, &size);

	if (*pattern != '/')
		fprintf(out, "%s/", streq(directory, "/") ? "" : directory);
	for (const char *next = pattern; *next && ftell(out) < PATH_MAX; next++) {
		const char *letter = next + 1;
		int width = 0;

		for (; *next == '%' && isdigit((unsigned char)*letter); letter++)
			width = MIN(10 * width + (*letter - '0'), WIDTH_LIMIT);
		if (*next == '%' && !literal && print_pattern(out, *letter, width, facts))
			next = letter;
		else if (*next != '\\')
			fputc(*next, out);
	}
	fclose(out);
	return path;
}
