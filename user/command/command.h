/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* A command is a table entry, which gives both its option parsing and its --help. */

#include "base/error.h"
#include "base/json.h"
#include "base/units.h"

#define EXIT_WOULD_WAIT 75
#define EXIT_RUN_FAILED 125 /* ballast run itself, not its command */
#define OPTIONS_LIMIT 40

struct command_option {
	const char *name;
	const char *value; /* how the help names its value; NULL for a flag */
	const char *help;
};

/* Another spelling of an option. A list of them ends with an empty one. */
struct option_alias {
	const char *spelling; /* a letter, or a long name */
	const char *name;
};

#define OPTION_JSON                        \
	{                                  \
		"json", NULL, "print JSON" \
	}

struct arguments {
	const struct command *command;
	const char *values[OPTIONS_LIMIT];
	const char *aliases[OPTIONS_LIMIT]; /* the spelling of those that were given by an alias */
	char **words; /* as command_main() got them */
	char **operands; /* ends with NULL */
	int operand_count;
};

struct command {
	const char *name; /* one word or two: "jobs", "plan memory" */
	const char *operands; /* as the help shows them */
	int min_operands, max_operands;
	bool runs_program; /* options end at the first operand, and any number may follow */
	const char *summary;
	const char *details; /* optional */
	const char *example;
	struct command_option options[OPTIONS_LIMIT];
	struct option_alias aliases[OPTIONS_LIMIT];
	int (*run)(const struct arguments *arguments); /* returns the exit status */
};

/* Runs the command or prints its help, once in a process. argv[0] is its name's last word. */
int command_main(const struct command *command, int argc, char **argv);

/* The option's text, "" for a flag that is given, or NULL. */
const char *option_text(const struct arguments *arguments, const char *name);

static inline bool option_given(const struct arguments *arguments, const char *name)
{
	return option_text(arguments, name) != NULL;
}

/* The option as it was typed, such as --cpus or -c. */
struct short_text option_spelling(const struct arguments *arguments, const char *name);

/* These leave *value alone if the option is absent. On a bad one they say why and return false. */
bool option_size(const struct arguments *arguments, const char *name, uint64_t *bytes);
bool option_duration(const struct arguments *arguments, const char *name, uint64_t *ns);
bool option_integer(const struct arguments *arguments, const char *name, int64_t min, int64_t max,
		    int64_t *value);
bool option_number(const struct arguments *arguments, const char *name, double min, double max,
		   double *value);

/* Says what is wrong and where the help is. Returns EXIT_USAGE. */
int usage_error(const struct arguments *arguments, const char *format, ...) PRINTF_LIKE(2);

/* Prints the error. Returns EXIT_USAGE if r is -EINVAL or -ERANGE, and EXIT_FAILURE otherwise. */
int report_failure(int r, const struct error *error);

int write_json(FILE *file, const json_t *value); /* indented, and flushed */
void print_json(const json_t *value);

/* Ends main(): the status, or a failure if standard output could not be written. */
int finish_output(int status);
