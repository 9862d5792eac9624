/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* Finds out whether a script is being submitted, reads it, and takes its directives as options. */

#include "command/command.h"
#include "config/sbatch.h"

struct submitted_script {
	const char *name; /* as it was typed; NULL if a command is submitted */
	struct job_script parsed;
	struct sbatch_settings settings; /* options point into these two */
};

/*
 * Adds the script's options to those of the command line, which win. #BALLAST wins over #SBATCH.
 * Returns an exit status, having said what failed. Clear *ret in any case.
 */
int script_load(struct arguments *arguments, struct submitted_script *ret);
void script_clear(struct submitted_script *script);
