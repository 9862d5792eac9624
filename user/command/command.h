/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* A command is a table entry, which gives both its option parsing and its --help. */

#include "base/error.h"
#include "base/json.h"

#define EXIT_WOULD_WAIT 75
#define OPTIONS_LIMIT 56

struct command_option {
	const char *name;
	const char *value; /* how the help names its value; NULL for a flag */
	const char *help; /* NULL: the help leaves it out */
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

struct given_option {
	const char *value; /* "" for a flag; NULL if it is absent */
	const char *spelling; /* the letter or the long name that was used */
	const char *place; /* FILE:LINE, or NULL for the command line */
};

struct arguments {
	const struct command *command;
	struct given_option given[OPTIONS_LIMIT];
	const char *place; /* of the words that are being read */
	char **words; /* as command_main() got them */
	char **operands; /* ends with NULL */
	int operand_count;
	bool operands_follow_dashes;
};

struct command {
	const char *name; /* one word or two: "jobs", "plan memory" */
	const char *operands; /* as the help shows them */
	int min_operands, max_operands;
	bool runs_program; /* options end at the first operand, and any number may follow */
	const char *list_option; /* each of whose values is added to the operands; optional */
	const char *summary;
	const char *details; /* optional */
	const char *example;
	struct command_option options[OPTIONS_LIMIT];
	struct option_alias aliases[OPTIONS_LIMIT];
	int (*run)(const struct arguments *arguments); /* returns the exit status */
};

/* Runs the command or prints its help, once in a process. argv[0] is its name's last word. */
int command_main(const struct command *command, int argc, char **argv);

/* Reads more options, from a line of a file. On a bad one it says why and returns false. */
bool arguments_read_line(struct arguments *arguments, const char *place, int count, char **words);

/* Where the option of that name is in `given`. */
int option_index(const struct arguments *arguments, const char *name);

/* The option's text, "" for a flag that is given, or NULL. */
const char *option_text(const struct arguments *arguments, const char *name);

static inline bool option_given(const struct arguments *arguments, const char *name)
{
	return option_text(arguments, name) != NULL;
}

/* Says something of a given option, after its place and spelling. Returns false. */
bool option_report(const struct arguments *arguments, const char *name, const char *format, ...)
	PRINTF_LIKE(3);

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

/* Becomes the helper program that does this command. Returns only with an exit status. */
int command_hand_over(const struct arguments *arguments, const char *helper);

/* Ends main(): the status, or a failure if standard output could not be written. */
int finish_output(int status);
