// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "base/client.h"
#include "base/job_name.h"
#include "base/log.h"
#include "base/process.h"
#include "base/units.h"
#include "cli/jobs/options.h"
#include "cli/run/supervise.h"

static bool build_request(const struct arguments *arguments, json_t *request)
{
	const char *time = option_text(arguments, "time");
	AUTO_FREE char *name = job_name_for(basename(arguments->operands[0]));
	AUTO_FREE char *directory = getcwd(NULL, 0);

	json_put_text(request, "name", name);
	request_put_command(request, arguments->operands, directory);
	put_text_option(arguments, "job", request, "job");
	if (!put_limit_options(arguments, request) || !put_start_options(arguments, request))
		return false;
	if (time && is_bare_number(time) && isatty(STDERR_FILENO))
		log_info("--time %s is %s seconds; for minutes, as in Slurm, write %sm", time, time,
			 time);
	return true;
}

static int run(const struct arguments *arguments)
{
	const char *report_path = option_text(arguments, "report");
	AUTO_JSON json_t *request = request_new("run");
	AUTO_FCLOSE FILE *report = NULL;

	if (!build_request(arguments, request))
		return EXIT_USAGE;
	occupy_standard_descriptors();
	/* Opened first, so that a bad path costs no hours of work. */
	if (report_path && !(report = fopen(report_path, "we"))) {
		log_errno(-errno, "--report: cannot write %s", report_path);
		return EXIT_RUN_FAILED;
	}
	return supervise_command(request, arguments->operands, report);
}

const struct command run_command = {
	.name = "run",
	.operands = "-- COMMAND...",
	.min_operands = 1,
	.runs_program = true,
	.summary = "Run a command as a job, within limits",
	.details = "The command runs as you, with your terminal, environment and signals. Inside a job, or\n"
		   "with --job, it becomes a step of that job. The exit status is the command's (128 + the\n"
		   "signal if it was killed), 125 if ballast itself fails, or 75 if --no-wait would have to wait.",
	.example = "ballast run --mem 200M --time 10m -- make",
	.options = {
		JOB_LIMIT_OPTIONS,
		JOB_START_OPTIONS,
		{ "job", "JOB", "run as a step of this job" },
		{ "report", "FILE", "write the final job record there, as JSON" },
	},
	.aliases = { JOB_LIMIT_ALIASES },
	.run = run,
};
