// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "base/client.h"
#include "base/log.h"
#include "cli/jobs/options.h"

static int update(const struct arguments *arguments)
{
	AUTO_JSON json_t *request = request_new("update"), *record = NULL;
	size_t bare_size = json_object_size(request);
	int status;

	if (!put_limit_options(arguments, request))
		return EXIT_USAGE;
	if (option_given(arguments, "force"))
		json_put_bool(request, "force", true);
	if (json_object_size(request) == bare_size)
		return usage_error(arguments, "say what to change, such as --mem 2G");
	status = change_job(arguments, TAKE_PTR(request), &record);
	if (status == EXIT_SUCCESS && json_get_bool(record, "limits_pending"))
		log_info("the lower ceiling is pending until the job's use falls below it; --force "
			 "kills instead");
	return status;
}

const struct command update_command = {
	.name = "update",
	.operands = "JOB[.STEP]",
	.min_operands = 1,
	.max_operands = 1,
	.summary = "Change a job's limits, priority or name",
	.details = "A lower memory ceiling is approached by reclaim, and is pending until the job fits.\n"
		   "A value of 0 removes the request for --mem, --cpus, --time or --tasks-max.",
	.example = "ballast update 7 --mem 2G",
	.options = {
		JOB_LIMIT_OPTIONS,
		{ "force", NULL, "lower the ceiling at once, even if the kernel must kill" },
		OPTION_JSON,
	},
	.aliases = { JOB_LIMIT_ALIASES },
	.run = update,
};
