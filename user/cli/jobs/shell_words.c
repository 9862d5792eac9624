// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "cli/jobs/shell_words.h"

#include "base/text.h"

#define PLAIN_CHARACTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_-+=./,:@%"

static void put_single_quoted(FILE *out, const char *word)
{
	fputc('\'', out);
	for (; *word; word++) {
		if (*word == '\'')
			fputs("'\\'", out);
		fputc(*word, out);
	}
	fputc('\'', out);
}

/* In $'…', the \xNN of printable text is the byte again. */
static void put_escaped(FILE *out, const char *word)
{
	AUTO_FREE char *doubled = xcalloc(2 * strlen(word) + 1, 1);
	AUTO_FREE char *printable = NULL;

	for (char *end = doubled; *word; *end++ = *word++)
		if (*word == '\'' || *word == '\\')
			*end++ = '\\';
	printable = text_printable(doubled);
	fprintf(out, "$'%s'", printable);
}

static void put_word(FILE *out, const char *word, bool first)
{
	AUTO_FREE char *printable = text_printable(word);
	bool is_assignment = first && strchr(word, '=');

	if (!streq(printable, word))
		put_escaped(out, word);
	else if (!*word || word[strspn(word, PLAIN_CHARACTERS)] || is_assignment)
		put_single_quoted(out, word);
	else
		fputs(word, out);
}

char *shell_words(const json_t *words)
{
	char *line = NULL;
	const json_t *word;
	size_t size, i;
	FILE *out = text_stream(&line, &size);

	json_array_foreach(words, i, word) {
		if (i > 0)
			fputc(' ', out);
		put_word(out, json_string_value(word) ?: "", i == 0);
	}
	fclose(out);
	return line;
}
