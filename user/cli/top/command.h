/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* `ballast top` has the help, and ballast-top the same options and the work. */

#include "cli/node/recording.h"

/* clang-format off */
#define TOP_DETAILS \
	"Keys:\n" \
	"  up, down  select a job, to see its tasks or why it waits (also j, k, PgUp, PgDn)\n" \
	"  s         sort by CPU, memory, GPU use or id\n" \
	"  a         finished jobs too\n" \
	"  n         the whole node's tasks\n" \
	"  c         only the CPUs, each with its frequency\n" \
	"  q         quit\n" \
	"Where space is short, each CPU or GPU is one character: its load in tenths, or # if full.\n" \
	"\n" \
	"With --at it shows a frame of the node's recording, and has these keys too:\n" \
	"  left, right  the frame before or after (also h, l)\n" \
	"  - +          ten minutes back or on; [ ] an hour; { } a day\n" \
	"  Home, End    the first or the latest frame\n" \
	"  g            go to a time\n" \
	"  e            only the frame's events\n" \
	"ENDED counts the processes of that name and user that ended in the frame.\n" \
	"With --json or no terminal it prints the frame, and exits 1 if there is none for WHEN.\n" \
	WHEN_HELP

#define TOP_COMMAND(function) { \
	.name = "top", \
	.summary = "Watch the CPUs, the jobs and their tasks, now or in the past", \
	.details = TOP_DETAILS, \
	.example = "ballast top --at 03:00", \
	.options = { \
		{ "interval", "TIME", "between updates (default 1s)" }, \
		{ "time", "TIME", "quit after this long" }, \
		{ "at", "WHEN", "show what was recorded then" }, \
		OPTION_RECORDING, \
		{ "json", NULL, "with --at, print the frame as JSON" }, \
	}, \
	.run = (function), \
}
/* clang-format on */
