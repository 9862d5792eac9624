// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The commands are ballast-cluster's, so that `ballast run` does not wait for libcurl to load. */

#include "base/log.h"
#include "command/command.h"

static int hand_over(const struct arguments *arguments)
{
	AUTO_FREE char **words = xcalloc(arguments->operand_count + 3, sizeof(char *));
	AUTO_FREE char *self = realpath("/proc/self/exe", NULL);
	AUTO_FREE char *beside = xasprintf("%s-cluster", self ?: "ballast");

	words[0] = "ballast";
	words[1] = "help";
	memcpy(words + 1, arguments->operands, arguments->operand_count * sizeof(char *));
	execvp(beside, words);
	execvp("ballast-cluster", words);
	log_errno(-errno,
		  "cannot run ballast-cluster, which belongs beside ballast or on the PATH");
	return EXIT_FAILURE;
}

const struct command cluster_command = {
	.name = "cluster",
	.operands = "COMMAND",
	.runs_program = true,
	.summary = "Set and show one power budget for many nodes",
	.details = "The commands are status, cap, reserve, unreserve, declare, admit and roles.\n"
		   "Each has --help.",
	.example = "sudo ballast cluster cap 120kW",
	.run = hand_over,
};
