// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* ballast-cluster: the daemon, and the commands that `ballast cluster` hands over to it. */

#include <curl/curl.h>

#include "base/log.h"
#include "command/command.h"
#include "version.h"

extern const struct command status_command, cap_command, reserve_command, unreserve_command,
	declare_command, admit_command, roles_command, serve_command;

static const struct command *const commands[] = {
	&status_command,  &cap_command,	  &reserve_command, &unreserve_command,
	&declare_command, &admit_command, &roles_command,   &serve_command,
};

static const char *last_word(const struct command *command)
{
	return strchr(command->name, ' ') + 1;
}

static int print_overview(void)
{
	printf("Usage: ballast cluster COMMAND [OPTIONS]\n       ballast-cluster [OPTIONS]\n\n");
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
		printf("  %-12s%s\n", last_word(commands[i]), commands[i]->summary);
	printf("\nEach command has --help. Example:\n  %s\n", cap_command.example);
	return EXIT_SUCCESS;
}

static int dispatch(int argc, char **argv)
{
	const char *first = argc > 1 ? argv[1] : "-";

	if (streq(first, "--help") || streq(first, "-h") || streq(first, "help"))
		return print_overview();
	if (streq(first, "--version"))
		return puts("ballast-cluster " BALLAST_VERSION) < 0;
	if (first[0] == '-')
		return command_main(&serve_command, argc, argv);
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
		if (streq(first, last_word(commands[i])))
			return command_main(commands[i], argc - 1, argv + 1);
	log_error("unknown command \"cluster %.64s\" (see ballast cluster --help)", first);
	return EXIT_USAGE;
}

int main(int argc, char **argv)
{
	int status;

	curl_global_init(CURL_GLOBAL_DEFAULT);
	status = dispatch(argc, argv);
	curl_global_cleanup();
	return finish_output(status);
}
