// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "cli/jobs/options.h"

static int cancel(const struct arguments *arguments)
{
	return change_job_state(arguments, "cancel", NULL);
}

const struct command cancel_command = {
	.name = "cancel",
	.operands = "JOB[.STEP]",
	.min_operands = 1,
	.max_operands = 1,
	.summary = "End a job",
	.details = "Its processes get SIGTERM, and after KillWait SIGKILL. This returns when they "
		   "are gone.",
	.example = "ballast cancel 7",
	.options = { OPTION_JSON },
	.run = cancel,
};
