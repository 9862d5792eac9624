// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "cli/submit/script.h"

#include <elf.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/log.h"
#include "base/payload.h"
#include "base/units.h"

#define STANDARD_INPUT "/dev/stdin"

/* Each pair says one thing in two ways, so a script's one gives way to the command line's other. */
static const char *const rivals[][2] = {
	{ "mem", "mem-per-cpu" },
	{ "cpus", "cpus-per-task" },
	{ "cpus", "exclusive" },
	{ "queue", "partition" },
	{ "priority", "nice" },
	{ "requeue", "no-requeue" },
	{ "json", "parsable" },
	{ "mem", "mem-per-gpu" },
	{ "mem-per-cpu", "mem-per-gpu" },
	{ "cpus", "cpus-per-gpu" },
	{ "cpus-per-task", "cpus-per-gpu" },
};

/* These may stand together, and give way together. */
static const char *const gpu_counts[] = { "gpus", "gres", "gpus-per-node", "gpus-per-task" };

static bool has_no_rivals(const struct arguments *arguments)
{
	for (size_t i = 0; i < ARRAY_SIZE(rivals); i++)
		if (option_given(arguments, rivals[i][0]) && option_given(arguments, rivals[i][1]))
			return option_report(arguments, rivals[i][1], "give either this or --%s",
					     rivals[i][0]);
	return true;
}

static bool add_weaker(struct arguments *arguments, struct arguments *weaker)
{
	for (size_t i = 0; i < ARRAY_SIZE(rivals); i++)
		for (int side = 0; side < 2; side++)
			if (option_given(arguments, rivals[i][side]))
				weaker->given[option_index(weaker, rivals[i][!side])].value = NULL;
	for (size_t i = 0; i < ARRAY_SIZE(gpu_counts); i++)
		for (size_t j = 0; j < ARRAY_SIZE(gpu_counts); j++)
			if (option_given(arguments, gpu_counts[i]))
				weaker->given[option_index(weaker, gpu_counts[j])].value = NULL;
	for (size_t i = 0; i < OPTIONS_LIMIT; i++)
		if (!arguments->given[i].value)
			arguments->given[i] = weaker->given[i];
	return has_no_rivals(arguments);
}

static bool read_sbatch_line(const struct directive *directive, struct sbatch_settings *settings,
			     struct arguments *into, FILE *notes)
{
	size_t first = settings->count;
	struct error error;

	if (sbatch_translate(directive, settings, &error) < 0) {
		log_error("%s", error.text);
		return false;
	}
	for (size_t i = first; i < settings->count; i++) {
		const struct sbatch_setting *setting = &settings->items[i];

		if (setting->option)
			into->given[option_index(into, setting->option)] =
				(struct given_option){ setting->value, setting->name,
						       directive->place };
		if (setting->note)
			fprintf(notes, "%s: --%s%s: %s%c", directive->place, setting->name,
				setting->option ? "" : " is ignored", setting->note, '\0');
	}
	return true;
}

static bool take_directives(struct arguments *arguments, struct submitted_script *script)
{
	struct arguments ours = { .command = arguments->command }, slurms = ours;
	AUTO_FREE char *notes = NULL; /* each ends with a NUL; a later line may say --quiet */
	size_t size;
	FILE *out = text_stream(&notes, &size);
	bool good = true;

	for (size_t i = 0; good && i < script->parsed.directive_count; i++) {
		const struct directive *line = &script->parsed.directives[i];

		good = line->for_slurm ?
			read_sbatch_line(line, &script->settings, &slurms, out) :
			arguments_read_line(&ours, line->place, (int)line->word_count, line->words);
	}
	if (script->parsed.note)
		fprintf(out, "%s%c", script->parsed.note, '\0');
	fclose(out);
	if (good && option_given(&ours, "wrap"))
		return option_report(&ours, "wrap", "it is for the command line");
	if (!good || !add_weaker(arguments, &ours) || !add_weaker(arguments, &slurms))
		return false;
	for (size_t at = 0; at < size && !option_given(arguments, "quiet");
	     at += strlen(notes + at) + 1)
		log_info("%s", notes + at);
	return true;
}

static int read_script(const char *path, struct job_script *ret, struct error *error)
{
	AUTO_FREE char *bytes = NULL;
	size_t size = 0;
	int r = file_read(path, SCRIPT_LIMIT_BYTES, &bytes, &size);

	if (r == -EFBIG)
		return error_set(error, -EINVAL, "%s is over %s, the limit for a script", path,
				 format_size(SCRIPT_LIMIT_BYTES).text);
	if (r < 0)
		return error_errno(error, r, "cannot read the script %s", path);
	return job_script_parse(path, bytes, size, ret, error);
}

/* Not by its path: after su, a pipe may belong to another user, and a socket cannot be opened. */
static int read_standard_input(struct job_script *ret, struct error *error)
{
	AUTO_FREE char *bytes = xmalloc(SCRIPT_LIMIT_BYTES + 1);
	size_t size = fread(bytes, 1, SCRIPT_LIMIT_BYTES + 1, stdin);

	if (ferror(stdin))
		return error_errno(error, -errno, "cannot read the script from standard input");
	if (size > SCRIPT_LIMIT_BYTES)
		return error_set(error, -EINVAL,
				 "standard input is over %s, the limit for a script",
				 format_size(SCRIPT_LIMIT_BYTES).text);
	return job_script_parse("standard input", bytes, size, ret, error);
}

static bool file_starts_with(const char *path, const char *magic)
{
	char head[SELFMAG] = {};
	struct stat status;

	return host.files->peek(path, &status, head, sizeof(head)) > 0 &&
		strncmp(head, magic, strlen(magic)) == 0;
}

/* Without the dashes, what is plainly no script is still taken for a command. */
static bool names_a_command(const struct arguments *arguments)
{
	const char *word = arguments->operands[0];

	return arguments->operands_follow_dashes || file_starts_with(word, ELFMAG) ||
		(!strchr(word, '/') && !streq(word, "-") && !path_exists(word));
}

static void note_unread_directives(const struct arguments *arguments)
{
	CLEANUP(job_script_clear) struct job_script script = {};
	const char *path = arguments->operands[0];
	struct error error;

	if (!option_given(arguments, "quiet") && file_starts_with(path, "#!") &&
	    read_script(path, &script, &error) == 0 && script.directive_count)
		log_info("%s: directives are ignored in a command; leave out the -- to have them "
			 "read",
			 script.directives[0].place);
}

static bool input_is_redirected(void)
{
	struct stat status;

	return fstat(STDIN_FILENO, &status) == 0 &&
		(S_ISREG(status.st_mode) || S_ISFIFO(status.st_mode));
}

int script_load(struct arguments *arguments, struct submitted_script *ret)
{
	const char *wrapped = option_text(arguments, "wrap"), *path = arguments->operands[0];
	struct error error;
	int r = 0;

	*ret = (struct submitted_script){};
	if (!has_no_rivals(arguments))
		return EXIT_USAGE;
	if (wrapped && path)
		return usage_error(arguments, "--wrap takes the whole command as one quoted word");
	if (wrapped) {
		ret->name = "wrap";
		ret->parsed.text = xasprintf("#!/bin/sh\n%s\n", wrapped);
	} else if (!path && (arguments->operands_follow_dashes || !input_is_redirected())) {
		return usage_error(arguments, "submit needs a script, or -- and a command");
	} else if (path && names_a_command(arguments)) {
		note_unread_directives(arguments);
	} else if (!path || streq(path, "-") || streq(path, STANDARD_INPUT)) {
		ret->name = "script";
		r = read_standard_input(&ret->parsed, &error);
	} else {
		ret->name = path;
		r = read_script(path, &ret->parsed, &error);
	}
	if (r < 0)
		return report_failure(-EINVAL, &error);
	return take_directives(arguments, ret) ? EXIT_SUCCESS : EXIT_USAGE;
}

void script_clear(struct submitted_script *script)
{
	job_script_clear(&script->parsed);
	sbatch_settings_clear(&script->settings);
}
