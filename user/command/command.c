// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "command/command.h"

#include <assert.h>
#include <ctype.h>
#include <getopt.h>
#include <stdarg.h>

#include "base/log.h"
#include "base/text.h"

#define HELP_COLUMN 24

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

/* Says what is wrong with a word that starts with a dash. */
static int refuse_option(const struct arguments *arguments, const char *word)
{
	const struct command *command = arguments->command;
	AUTO_FREE char *name = xstrdup(skip_prefix(word, "--") ?: word);
	AUTO_FREE char *spelling = spelling_in(word);
	int index = find_spelling(command, spelling);

	name[strcspn(name, "=")] = '\0';
	if (index >= 0 && is_letter(spelling) == (word[1] != '-'))
		return usage_error(arguments, "%.*s %s value", (int)strcspn(word, "="), word,
				   command->options[index].value ? "needs a" : "takes no");
	for (const struct command_option *known = command->options; known->name; known++)
		if (text_distance(name, known->name) <= 2 || skip_prefix(name, known->name))
			return usage_error(arguments, "unknown option %.64s; did you mean --%s?",
					   word, known->name);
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
	const struct option_alias *alias = find_alias(arguments->command, spelling);
	int index = find_spelling(arguments->command, spelling);

	arguments->values[index] = value ?: "";
	arguments->aliases[index] = alias ? alias->spelling : NULL;
}

int command_main(const struct command *command, int argc, char **argv)
{
	AUTO_FREE char **operands = xcalloc(argc, sizeof(char *));
	struct arguments arguments = { .command = command, .words = argv, .operands = operands };
	struct option_lists lists = {};

	list_options(command, &lists);
	opterr = 0;
	while (optind < argc && !(command->runs_program && arguments.operand_count)) {
		const char *word = argv[optind];
		int index, found = getopt_long(argc, argv, lists.letters, lists.names, &index);

		if (found < 0)
			break;
		if (found == FOUND_OPERAND) {
			operands[arguments.operand_count++] = optarg;
		} else if (streq(word, "--help") || streq(word, "-h")) {
			print_help(command);
			return EXIT_SUCCESS;
		} else if (found == FOUND_OPTION &&
			   skip_prefix(word + 2, lists.names[index].name)) {
			take_option(&arguments, lists.names[index].name, optarg);
		} else if (isalpha(found)) {
			take_option(&arguments, (char[]){ (char)found, '\0' }, optarg);
		} else {
			/* An abbreviation too: the next new option could make it ambiguous. */
			return refuse_option(&arguments, word);
		}
	}
	while (optind < argc)
		operands[arguments.operand_count++] = argv[optind++];
	if (arguments.operand_count < command->min_operands)
		return usage_error(&arguments, "%s needs %s", command->name, command->operands);
	if (!command->runs_program && arguments.operand_count > command->max_operands)
		return usage_error(&arguments, "unexpected argument \"%.64s\"",
				   operands[command->max_operands]);
	return command->run(&arguments);
}

const char *option_text(const struct arguments *arguments, const char *name)
{
	int index = find_option(arguments->command, name);

	assert(index >= 0);
	return arguments->values[index];
}

struct short_text option_spelling(const struct arguments *arguments, const char *name)
{
	const char *spelling = arguments->aliases[find_option(arguments->command, name)] ?: name;
	struct short_text typed;

	snprintf(typed.text, sizeof(typed.text), "%s%s", is_letter(spelling) ? "-" : "--",
		 spelling);
	return typed;
}

static bool accepted(const struct arguments *arguments, const char *name, int r,
		     const struct error *error)
{
	if (r < 0)
		log_error("%s: %s", option_spelling(arguments, name).text, error->text);
	return r >= 0;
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
