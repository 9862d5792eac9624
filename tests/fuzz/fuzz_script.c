// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Job scripts and their #SBATCH lines. */

#include "config/sbatch.h"
#include "fuzz/fuzz.h"

static void compare(const struct job_script *a, const struct job_script *b)
{
	check(streq(a->text, b->text) && a->directive_count == b->directive_count);
	for (size_t i = 0; i < a->directive_count; i++) {
		check(streq(a->directives[i].place, b->directives[i].place));
		check(a->directives[i].word_count == b->directives[i].word_count);
		for (size_t word = 0; word < a->directives[i].word_count; word++)
			check(streq(a->directives[i].words[word], b->directives[i].words[word]));
	}
}

static void try_as_windows_saves_it(const char *text, const struct job_script *clean)
{
	CLEANUP(job_script_clear) struct job_script script = {};
	AUTO_FREE char *saved = NULL;
	struct error error;
	size_t size;
	FILE *out = text_stream(&saved, &size);

	fputs(skip_prefix(text, "\xef\xbb\xbf") ? "" : "\xef\xbb\xbf", out);
	for (; *text; text++)
		fprintf(out, "%s%c", *text == '\n' ? "\r" : "", *text);
	fclose(out);
	check(job_script_parse("a", saved, size, &script, &error) == 0);
	compare(&script, clean);
}

void fuzz_one(char *text, size_t size)
{
	CLEANUP(sbatch_settings_clear) struct sbatch_settings settings = {};
	CLEANUP(job_script_clear) struct job_script script = {};
	struct error error;

	if (!accepted(&error, job_script_parse("a", text, size, &script, &error))) {
		check(error.text[0] == 'a');
		return;
	}
	check(skip_prefix(script.text, "#!") && !strstr(script.text, "\r\n"));
	try_as_windows_saves_it(text, &script);
	for (size_t i = 0; i < script.directive_count; i++) {
		const struct directive *line = &script.directives[i];

		check(!line->words[line->word_count]);
		if (line->for_slurm && !accepted(&error, sbatch_translate(line, &settings, &error)))
			check(skip_prefix(error.text, line->place));
	}
	for (size_t i = 0; i < settings.count; i++)
		check(!settings.items[i].option == !settings.items[i].value);
}
