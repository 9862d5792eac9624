// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "command/command.h"

#include <assert.h>
#include <ctype.h>
#include <getopt.h>
#include <stdarg.h>

#include "base/helper.h"
#include "base/log.h"
#include "base/text.h"
#include "base/units.h"

#define HELP_COLUMN 24
#define KEEP_GOING (-1) /* in place of an exit status */

/* What getopt_long() returns, besides its errors. */
enum {
	FOUND_OPTION = 0,
	FOUND_OPERAND = 1,
};

static int find_option(const struct command *command, const char *name)
{
	for (int i = 0; command->options[i].name; i++)
		if (streq(command->options[i].name, name))
			return i;
	return -1;
}

static const struct option_alias *find_alias(const struct command *command, const char *spelling)
{
	for (const struct option_alias *alias = command->aliases; alias->name; alias++)
		if (streq(alias->spelling, spelling))
			return alias;
	return NULL;
}

static bool is_letter(const char *spelling)
{
	return strlen(spelling) == 1;
}

static void print_option(const struct command *command, const struct command_option *option)
{
	const struct option_alias *alias;
	int width = printf("  ");

	for (alias = command->aliases; alias->name; alias++)
		if (streq(alias->name, option->name) && is_letter(alias->spelling))
			width += printf("-%s, ", alias->spelling);
	width += printf("--%s %s", option->name, option->value ?: "");
	printf("%*s%s\n", MAX(HELP_COLUMN - width, 2), "", option->help);
	for (alias = command->aliases; alias->name; alias++) {
		if (!streq(alias->name, option->name) || is_letter(alias->spelling))
			continue;
		width = printf("  --%s %s", alias->spelling, option->value ?: "");
		printf("%*sthe same as --%s\n", MAX(HELP_COLUMN - width, 2), "", option->name);
	}
}

static void print_help(const struct command *command)
{
	printf("Usage: ballast %s%s%s%s\n\n%s.\n", command->name,
	       command->options[0].name ? " [OPTIONS]" : "", command->operands ? " " : "",
	       command->operands ?: "", command->summary);
	if (command->details)
		printf("\n%s\n", command->details);
	if (command->options[0].name)
		printf("\nOptions:\n");
	for (const struct command_option *option = command->options; option->name; option++)
		if (option->help)
			print_option(command, option);
	printf("\nExample:\n  %s\n", command->example);
}

int usage_error(const struct arguments *arguments, const char *format, ...)
{
	struct error error;
	va_list values;

	va_start(values, format);
	vsnprintf(error.text, sizeof(error.text), format, values);
	va_end(values);
	if (arguments->place)
		error_prefix(&error, "%s: ", arguments->place);
	log_error("%s (see ballast %s --help)", error.text, arguments->command->name);
	return EXIT_USAGE;
}

/* The long name or the letter in a word that starts with a dash. The caller frees it. */
static char *spelling_in(const char *word)
{
	const char *name = skip_prefix(word, "--");

	return name ? xasprintf("%.*s", (int)strcspn(name, "="), name) : xasprintf("%c", word[1]);
}

static int find_spelling(const struct command *command, const char *spelling)
{
	const struct option_alias *alias = find_alias(command, spelling);

	return find_option(command, alias ? alias->name : spelling);
}

/* One that is spelled nearly so, or else one with which the name starts; or NULL. */
static const char *nearest_option(const struct command *command, const char *name)
{
	const char *start = NULL;

	for (const struct command_option *known = command->options; known->name; known++) {
		if (text_distance(name, known->name) <= 2)
			return known->name;
		if (!start && skip_prefix(name, known->name))
			start = known->name;
	}
	for (const struct option_alias *alias = command->aliases; alias->name; alias++)
		if (!is_letter(alias->spelling) && text_distance(name, alias->spelling) <= 2)
			return alias->spelling;
	return start;
}

/* Says what is wrong with a word that starts with a dash. */
static int refuse_option(const struct arguments *arguments, const char *word)
{
	const struct command *command = arguments->command;
	AUTO_FREE char *name = xstrdup(skip_prefix(word, "--") ?: word);
	AUTO_FREE char *spelling = spelling_in(word);
	int index = find_spelling(command, spelling);
	const char *near;

	name[strcspn(name, "=")] = '\0';
	near = nearest_option(command, name);
	if (index >= 0 && is_letter(spelling) == (word[1] != '-'))
		return usage_error(arguments, "%.*s %s value", (int)strcspn(word, "="), word,
				   command->options[index].value ? "needs a" : "takes no");
	if (near)
		return usage_error(arguments, "unknown option %.64s; did you mean --%s?", word,
				   near);
	return usage_error(arguments, "unknown option %.64s", word);
}

/* The command's options, as getopt_long() takes them. */
struct option_lists {
	struct option names[2 * OPTIONS_LIMIT];
	char letters[2 * OPTIONS_LIMIT];
};

static struct option long_option(const char *name, const struct command_option *option)
{
	return (struct option){ name, option->value ? required_argument : no_argument, NULL,
				FOUND_OPTION };
}

static void list_options(const struct command *command, struct option_lists *ret)
{
	char *letter = stpcpy(ret->letters, "-");
	struct option *name = ret->names;

	for (const struct command_option *option = command->options; option->name; option++)
		*name++ = long_option(option->name, option);
	for (const struct option_alias *alias = command->aliases; alias->name; alias++) {
		const struct command_option *option =
			&command->options[find_option(command, alias->name)];

		if (is_letter(alias->spelling))
			letter = stpcpy(stpcpy(letter, alias->spelling), option->value ? ":" : "");
		else
			*name++ = long_option(alias->spelling, option);
	}
}

static void take_option(struct arguments *arguments, const char *spelling, const char *value)
{
	int index = find_spelling(arguments->command, spelling);

	arguments->given[index] = (struct given_option){ value ?: "", spelling, arguments->place };
	if (streq(arguments->command->options[index].name, arguments->command->list_option ?: ""))
		arguments->operands[arguments->operand_count++] = (char *)value;
}

/* Returns an exit status, or KEEP_GOING. `operands` has room for every word. */
static int read_words(struct arguments *arguments, int argc, char **argv)
{
	const struct command *command = arguments->command;
	struct option_lists lists = {};

	list_options(command, &lists);
	opterr = optind = 0;
	do {
		const char *word = argv[MAX(optind, 1)];
		int index, found = getopt_long(argc, argv, lists.letters, lists.names, &index);

		if (found < 0) {
			arguments->operands_follow_dashes = word != NULL;
			break;
		}
		if (found == FOUND_OPERAND) {
			arguments->operands[arguments->operand_count++] = optarg;
		} else if (!arguments->place && (streq(word, "--help") || streq(word, "-h"))) {
			print_help(command);
			return EXIT_SUCCESS;
		} else if (found == FOUND_OPTION &&
			   skip_prefix(word + 2, lists.names[index].name)) {
			take_option(arguments, lists.names[index].name, optarg);
		} else if (isalpha(found)) {
			take_option(arguments,
				    find_alias(command, (char[]){ (char)found, 0 })->spelling,
				    optarg);
		} else {
			/* An abbreviation too: the next new option could make it ambiguous. */
			return refuse_option(arguments, word);
		}
	} while (!(command->runs_program && arguments->operand_count));
	while (optind < argc)
		arguments->operands[arguments->operand_count++] = argv[optind++];
	return KEEP_GOING;
}

int command_main(const struct command *command, int argc, char **argv)
{
	AUTO_FREE char **operands = xcalloc(argc, sizeof(char *));
	struct arguments arguments = { .command = command, .words = argv, .operands = operands };
	int status = read_words(&arguments, argc, argv);

	if (status != KEEP_GOING)
		return status;
	if (arguments.operand_count < command->min_operands)
		return usage_error(&arguments, "%s needs %s", command->name, command->operands);
	if (!command->runs_program && arguments.operand_count > command->max_operands)
		return usage_error(&arguments, "unexpected argument \"%.64s\"",
				   operands[command->max_operands]);
	return command->run(&arguments);
}

bool arguments_read_line(struct arguments *arguments, const char *place, int count, char **words)
{
	AUTO_FREE char **operands = xcalloc(count, sizeof(char *));
	struct arguments line = { .command = arguments->command,
				  .place = place,
				  .operands = operands };
	int status;

	memcpy(line.given, arguments->given, sizeof(line.given));
	status = read_words(&line, count, words);
	if (status == KEEP_GOING && line.operand_count)
		status = usage_error(&line, "\"%.64s\" is not an option", operands[0]);
	memcpy(arguments->given, line.given, sizeof(line.given));
	return status == KEEP_GOING;
}

int option_index(const struct arguments *arguments, const char *name)
{
	int index = find_option(arguments->command, name);

	assert(index >= 0);
	return index;
}

const char *option_text(const struct arguments *arguments, const char *name)
{
	return arguments->given[option_index(arguments, name)].value;
}

bool option_report(const struct arguments *arguments, const char *name, const char *format, ...)
{
	const struct given_option *given = &arguments->given[option_index(arguments, name)];
	AUTO_FREE char *message = format_arguments(format);

	log_error("%s%s%s%s: %s", given->place ?: "", given->place ? ": " : "",
		  is_letter(given->spelling) ? "-" : "--", given->spelling, message);
	return false;
}

static bool accepted(const struct arguments *arguments, const char *name, int r,
		     const struct error *error)
{
	return r >= 0 || option_report(arguments, name, "%s", error->text);
}

bool option_size(const struct arguments *arguments, const char *name, uint64_t *bytes)
{
	const char *text = option_text(arguments, name);
	struct error error;

	return !text || accepted(arguments, name, parse_size(text, bytes, &error), &error);
}

bool option_duration(const struct arguments *arguments, const char *name, uint64_t *ns)
{
	const char *text = option_text(arguments, name);
	struct error error;

	return !text || accepted(arguments, name, parse_duration(text, ns, &error), &error);
}

bool option_integer(const struct arguments *arguments, const char *name, int64_t min, int64_t max,
		    int64_t *value)
{
	const char *text = option_text(arguments, name);
	struct error error;

	return !text ||
		accepted(arguments, name, parse_integer(text, min, max, value, &error), &error);
}

bool option_number(const struct arguments *arguments, const char *name, double min, double max,
		   double *value)
{
	const char *text = option_text(arguments, name);
	struct error error;

	return !text ||
		accepted(arguments, name, parse_number(text, min, max, value, &error), &error);
}

int report_failure(int r, const struct error *error)
{
	log_error("%s", error->text);
	return r == -EINVAL || r == -ERANGE ? EXIT_USAGE : EXIT_FAILURE;
}

int write_json(FILE *file, const json_t *value)
{
	json_dumpf(value, file, JSON_INDENT(2) | JSON_ENCODE_ANY | JSON_DIGITS);
	return fputc('\n', file) == EOF || fflush(file) != 0 ? -errno : 0;
}

void print_json(const json_t *value)
{
	write_json(stdout, value); /* main() reports a failure */
}

int finish_output(int status)
{
	if (fflush(stdout) == 0 && !ferror(stdout))
		return status;
	log_errno(-(errno ?: EIO), "cannot write the output");
	return EXIT_FAILURE;
}

int command_hand_over(const struct arguments *arguments, const char *helper)
{
	AUTO_FREE char *path = NULL;
	struct error error;
	int r = helper_find(helper, &path, &error);

	if (r < 0)
		return report_failure(r, &error);
	arguments->words[0] = "ballast"; /* its messages start with this */
	execv(path, arguments->words);
	log_errno(-errno, "cannot run %s", path);
	return EXIT_FAILURE;
}
