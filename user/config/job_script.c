// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "config/job_script.h"

#include <ctype.h>

#include "base/units.h"

#define BOM "\xef\xbb\xbf"
#define BLANKS " \t\r\v\f"

static char *with_unix_line_ends(const char *bytes, size_t size)
{
	bool only_returns = !memchr(bytes, '\n', size);
	char *text = xmalloc(size + 1), *out = text;

	for (size_t i = 0; i < size; i++) {
		while (bytes[i] == '\n' && out > text && out[-1] == '\r')
			out--;
		*out++ = (char)(bytes[i] == '\r' && only_returns ? '\n' : bytes[i]);
	}
	*out = '\0';
	return text;
}

/* Reads one word into `word`. As in sbatch, an unquoted # starts a comment even inside one. */
static int scan_word(const char **line, char *word, struct error *error)
{
	const char *next = *line;
	char quote = '\0';

	for (; *next && (quote || !strchr(BLANKS "#", *next)); next++) {
		if (*next == '\\' && !next[1])
			return error_set(
				error, -EINVAL,
				"a backslash does not continue a directive; start another");
		if (*next == '\\')
			*word++ = *++next;
		else if (*next == quote)
			quote = '\0';
		else if (!quote && (*next == '"' || *next == '\''))
			quote = *next;
		else
			*word++ = *next;
	}
	if (quote)
		return error_set(error, -EINVAL, "a %c is not closed", quote);
	*word = '\0';
	*line = next;
	return 0;
}

static int split_words(const char *line, struct directive *directive, struct error *error)
{
	AUTO_FREE char *word = NULL;

	if (strlen(line) > DIRECTIVE_LIMIT_BYTES)
		return error_set(error, -EINVAL, "a directive may be %s long",
				 format_size(DIRECTIVE_LIMIT_BYTES).text);
	word = xmalloc(strlen(line) + 1);
	for (line += strspn(line, BLANKS); *line && *line != '#'; line += strspn(line, BLANKS)) {
		int r = scan_word(&line, word, error);

		if (r < 0)
			return r;
		ARRAY_APPEND(directive->words, directive->word_count, xstrdup(word));
	}
	directive->words = array_grow(directive->words, directive->word_count, sizeof(char *));
	directive->words[directive->word_count] = NULL;
	return 0;
}

/* The word with which the line starts, if it is that one. "#SBATCH--mem" is accepted by sbatch. */
static bool starts_with(const char *line, const char *word)
{
	const char *rest = skip_prefix(line, word);

	return rest && !isalnum((unsigned char)*rest) && *rest != '_';
}

static const char *keyword_of(const char *line)
{
	if (starts_with(line, "#SBATCH"))
		return "#SBATCH";
	return starts_with(line, "#BALLAST") ? "#BALLAST" : NULL;
}

static int add_directive(struct job_script *script, const char *line, const char *name,
			 unsigned number, struct error *error)
{
	const char *keyword = keyword_of(line);
	struct directive directive = { .for_slurm = streq(keyword, "#SBATCH"),
				       .place = xasprintf("%s:%u", name, number) };
	int r;

	ARRAY_APPEND(directive.words, directive.word_count, xstrdup(keyword));
	r = split_words(line + strlen(keyword), &directive, error);
	ARRAY_APPEND(script->directives, script->directive_count, directive);
	script->for_slurm |= directive.for_slurm;
	if (script->directive_count > DIRECTIVES_LIMIT)
		r = error_set(error, -EINVAL, "a script may have %d directives", DIRECTIVES_LIMIT);
	if (r < 0)
		error_prefix(error, "%s: ", directive.place);
	return r;
}

/* Why a line that was probably meant as a directive is not one, or NULL. */
static const char *why_not_read(const char *line, bool after_command)
{
	if (keyword_of(line + strspn(line, BLANKS)))
		return after_command ? "directives after the first command are ignored" :
				       "a directive that is indented is ignored";
	if (!after_command && (starts_with(line, "#PBS") || starts_with(line, "#BSUB")))
		return "#PBS and #BSUB lines are ignored";
	return NULL;
}

static int read_directives(struct job_script *script, const char *name, char *lines,
			   struct error *error)
{
	bool after_command = false;

	for (unsigned number = 1; lines; number++) {
		const char *line = strsep(&lines, "\n"), *why;
		char first = line[strspn(line, BLANKS)];
		int r = 0;

		if (!after_command && keyword_of(line))
			r = add_directive(script, line, name, number, error);
		else if (!script->note && (why = why_not_read(line, after_command)))
			script->note = xasprintf("%s:%u: %s", name, number, why);
		if (r < 0)
			return r;
		after_command |= first && first != '#';
	}
	return 0;
}

int job_script_parse(const char *name, const char *bytes, size_t size, struct job_script *ret,
		     struct error *error)
{
	size_t skipped =
		size >= strlen(BOM) && memcmp(bytes, BOM, strlen(BOM)) == 0 ? strlen(BOM) : 0;
	AUTO_FREE char *text = NULL;

	*ret = (struct job_script){};
	if (memchr(bytes, '\0', size))
		return error_set(
			error, -EINVAL,
			"%s has NUL bytes, so it is not a script, or is in UTF-16; save it as "
			"UTF-8",
			name);
	text = with_unix_line_ends(bytes + skipped, size - skipped);
	ret->text = xstrdup(text + strspn(text, BLANKS "\n"));
	if (!*ret->text)
		return error_set(error, -EINVAL, "%s is empty", name);
	if (!skip_prefix(ret->text, "#!"))
		return error_set(
			error, -EINVAL,
			"%s:1: a script starts with #! and its interpreter, as in #!/bin/bash",
			name);
	return read_directives(ret, name, text, error);
}

void job_script_clear(struct job_script *script)
{
	for (size_t i = 0; i < script->directive_count; i++) {
		for (size_t word = 0; word < script->directives[i].word_count; word++)
			free(script->directives[i].words[word]);
		free(script->directives[i].words);
		free(script->directives[i].place);
	}
	free(script->directives);
	free(script->text);
	free(script->note);
	*script = (struct job_script){};
}
