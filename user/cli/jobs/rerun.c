// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "cli/jobs/record.h"
#include "command/view.h"

static void print_id(const json_t *job)
{
	puts(field_count(job, "id").text);
}

/* In the words of submit, and of sbatch. */
static void print_submission(const json_t *job)
{
	printf("Submitted batch job %s\n", field_count(job, "id").text);
}

static int run_rerun(const struct arguments *arguments)
{
	bool parsable = option_given(arguments, "parsable");

	if (parsable && option_given(arguments, "json"))
		return usage_error(arguments, "give --parsable or --json, not both");
	return view_request(arguments, job_request_new("rerun", arguments->operands[0]),
			    parsable ? print_id : print_submission);
}

const struct command rerun_command = {
	.name = "rerun",
	.operands = "JOB",
	.min_operands = 1,
	.max_operands = 1,
	.summary = "Submit a job again",
	.details = "The new job has the same command or script, directory, environment and "
		   "request. JOB\n"
		   "may be an array, or one task as in 12_5. It has no dependency or begin time.",
	.example = "ballast rerun 12_5",
	.options = { { "parsable", NULL, "print only the new job's id" }, OPTION_JSON },
	.run = run_rerun,
};
