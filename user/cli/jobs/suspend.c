// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "cli/jobs/options.h"

static int suspend(const struct arguments *arguments)
{
	return change_job_state(arguments, "suspend", "suspended");
}

const struct command suspend_command = {
	.name = "suspend",
	.operands = "JOB[.STEP]",
	.min_operands = 1,
	.max_operands = 1,
	.summary = "Freeze a job until it is resumed",
	.details = "It keeps its memory, and the time does not count against its --time.",
	.example = "ballast suspend 7",
	.options = { OPTION_JSON },
	.run = suspend,
};
