// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "cli/jobs/options.h"

static int resume(const struct arguments *arguments)
{
	return change_job_state(arguments, "resume", NULL);
}

const struct command resume_command = {
	.name = "resume",
	.operands = "JOB[.STEP]",
	.min_operands = 1,
	.max_operands = 1,
	.summary = "Let a suspended job run again",
	.details = "Only root resumes what root suspended. A preempted job resumes by itself.",
	.example = "ballast resume 7",
	.options = { OPTION_JSON },
	.run = resume,
};
