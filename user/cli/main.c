// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* ballast: finds the command that its first words name. */

#include "base/log.h"
#include "base/text.h"
#include "command/command.h"
#include "version.h"

#define HEADING(text)
#define COMMAND(name) extern const struct command name##_command;
#include "cli/commands.h"
#undef HEADING
#undef COMMAND

static const struct entry {
	const char *heading;
	const struct command *command;
} entries[] = {
#define HEADING(text) { .heading = (text) },
#define COMMAND(name) { .command = &name##_command },
#include "cli/commands.h"
};

static void print_command(FILE *out, const struct command *command)
{
	fprintf(out, "  %-17s%s\n", command->name, command->summary);
}

static void print_overview(FILE *out)
{
	fprintf(out, "Usage: ballast COMMAND [OPTIONS]\n");
	for (size_t i = 0; i < ARRAY_SIZE(entries); i++) {
		if (entries[i].command)
			print_command(out, entries[i].command);
		else
			fprintf(out, "\n%s:\n", entries[i].heading);
	}
	fprintf(out, "\nEach command has --help. Example:\n  ballast run --mem 200M -- make\n");
}

static const struct command *find_command(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(entries); i++)
		if (entries[i].command && streq(entries[i].command->name, name))
			return entries[i].command;
	return NULL;
}

/* Lists the commands under a first word such as "plan". Returns whether there are any. */
static bool print_family(FILE *out, const char *word)
{
	const struct command *first = NULL;

	for (size_t i = 0; i < ARRAY_SIZE(entries); i++) {
		const struct command *command = entries[i].command;
		const char *rest = command ? skip_prefix(command->name, word) : NULL;

		if (!rest || *rest != ' ')
			continue;
		if (!first) {
			first = command;
			fprintf(out, "Usage: ballast %s COMMAND [OPTIONS]\n\n", word);
		}
		print_command(out, command);
	}
	if (first)
		fprintf(out, "\nExample:\n  %s\n", first->example);
	return first != NULL;
}

static int unknown_command(const char *word)
{
	for (size_t i = 0; i < ARRAY_SIZE(entries); i++) {
		if (entries[i].command && text_distance(word, entries[i].command->name) <= 2) {
			log_error("unknown command \"%.64s\"; did you mean %s?", word,
				  entries[i].command->name);
			return EXIT_USAGE;
		}
	}
	log_error("unknown command \"%.64s\" (see ballast --help)", word);
	return EXIT_USAGE;
}

static bool asks_for_help(const char *word)
{
	return word && (streq(word, "--help") || streq(word, "-h") || streq(word, "help"));
}

static int dispatch(int count, char **words)
{
	AUTO_FREE char *two_words = count > 1 ? xasprintf("%s %s", words[0], words[1]) : NULL;
	const struct command *command = two_words ? find_command(two_words) : NULL;

	if (command)
		return command_main(command, count - 1, words + 1);
	if (count == 0 || asks_for_help(words[0])) {
		print_overview(count ? stdout : stderr);
		return count ? EXIT_SUCCESS : EXIT_USAGE;
	}
	if (streq(words[0], "--version")) {
		puts("ballast " BALLAST_VERSION);
		return EXIT_SUCCESS;
	}
	command = find_command(words[0]);
	if (command)
		return command_main(command, count, words);
	if (print_family(asks_for_help(words[1]) ? stdout : stderr, words[0]))
		return asks_for_help(words[1]) ? EXIT_SUCCESS : EXIT_USAGE;
	return unknown_command(words[0]);
}

int main(int argc, char **argv)
{
	return finish_output(dispatch(argc - 1, argv + 1));
}
