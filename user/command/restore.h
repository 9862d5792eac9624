/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* `ballast restore`, as both ballast and the program that carries it out know it. */

#include "command/command.h"
#include "protocol.h"

/* clang-format off */
#define RESTORE_COMMAND(function) { \
	.name = "restore", \
	.summary = "Put back what an agent changed, after it crashed", \
	.details = "Frequencies, power limits, quotas and CPU sets return to their original values, and\n" \
		   "frozen jobs thaw. Memory ceilings stay, and jobs run on. It needs root, and refuses\n" \
		   "while the agent runs.", \
	.example = "sudo ballast restore", \
	.options = { \
		{ "unpin", NULL, "also remove the BPF pins, which ends all counting" }, \
		{ "user-ceilings", NULL, "also lift the memory ceilings of [users]" }, \
		{ "state-dir", "DIR", "the agent's data (default " STATE_DIRECTORY ")" }, \
		OPTION_JSON, \
	}, \
	.run = (function), \
}
/* clang-format on */
