/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* `ballast top` has the help, and ballast-top the same options and the work. */

#include "command/command.h"

#define TOP_COMMAND(function)                                                                     \
	{                                                                                         \
		.name = "top", .summary = "Watch the CPUs, the jobs and their tasks",             \
		.details = "Keys:\n"                                                              \
			   "  up, down  select a job, to see its tasks or why it waits (also j, " \
			   "k, PgUp, "                                                            \
			   "PgDn)\n"                                                              \
			   "  s         sort by CPU, memory, GPU use or id\n"                     \
			   "  a         finished jobs too\n"                                      \
			   "  n         the whole node's tasks\n"                                 \
			   "  c         only the CPUs, each with its frequency\n"                 \
			   "  q         quit\n"                                                   \
			   "Where space is short, each CPU or GPU is one character: its load in " \
			   "tenths, "                                                             \
			   "or # if "                                                             \
			   "full.",                                                               \
		.example = "ballast top --interval 500ms",                                        \
		.options = { { "interval", "TIME", "between updates (default 1s)" },              \
			     { "time", "TIME", "quit after this long" } },                        \
		.run = (function),                                                                \
	}
