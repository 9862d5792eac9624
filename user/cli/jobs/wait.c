// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "cli/jobs/wait.h"

#include <limits.h>

#include "base/log.h"
#include "cli/jobs/waiter.h"
#include "command/view.h"

/* A job that is cancelled or out of time may well handle its SIGTERM, and exit with 0. */
static int exit_status_of(const json_t *job)
{
	int64_t code = json_get_int(job, "exit_code");

	if (streq(field_text(job, "state"), "completed"))
		return EXIT_SUCCESS;
	if (code > 0 && code <= UCHAR_MAX)
		return (int)code;
	return field_is_set(job, "start_time") ? EXIT_FAILURE : EXIT_RUN_FAILED;
}

static int wait_for_one(json_t *job, json_t *records, struct error *error)
{
	AUTO_WAITER struct waiter waiter = WAITER_FOR(job);
	int r;

	while ((r = waiter_wait(&waiter, -1, error)) == 0)
		continue;
	if (r < 0)
		return r;
	/* Only the record of a job that was over from the start has these. */
	json_object_del(waiter.job, "steps");
	json_object_del(waiter.job, "events");
	json_array_append(records, waiter.job);
	explain_job_end(waiter.job);
	return exit_status_of(waiter.job);
}

/* All are looked up first, so that a mistake shows at once and each name means today's job. */
static int collect_ends(char *const *references, json_t *records, struct error *error)
{
	AUTO_JSON json_t *jobs = json_array();
	int status = EXIT_SUCCESS;
	json_t *job;
	size_t i;

	for (; *references; references++) {
		int r = find_job_patiently(*references, &job, error);

		if (r < 0)
			return r;
		json_array_append_new(jobs, job);
	}
	json_array_foreach(jobs, i, job) {
		int r = wait_for_one(job, records, error);

		if (r < 0)
			return r;
		status = status ?: r;
	}
	return status;
}

/* Leaves no records if it cannot wait. */
static int wait_and_collect(char *const *references, json_t *records)
{
	struct error error;
	int r = collect_ends(references, records, &error);

	if (r >= 0)
		return r;
	log_error("%s", error.text);
	json_array_clear(records);
	return EXIT_RUN_FAILED;
}

int wait_for_jobs(char *const *references, json_t **ret_last_record)
{
	AUTO_JSON json_t *records = json_array();
	int status = wait_and_collect(references, records);

	if (ret_last_record)
		*ret_last_record =
			json_incref(json_array_get(records, json_array_size(records) - 1));
	return status;
}

static int run_wait(const struct arguments *arguments)
{
	AUTO_JSON json_t *records = json_array();
	int status = wait_and_collect(arguments->operands, records);

	if (option_given(arguments, "json") && json_array_size(records))
		print_json(arguments->operand_count > 1 ? records : json_array_get(records, 0));
	return status;
}

const struct command wait_command = {
	.name = "wait",
	.operands = "JOB...",
	.min_operands = 1,
	.max_operands = INT_MAX,
	.summary = "Wait until jobs are over, and exit as they did",
	.details = "JOB may be an array, or one task as in 12_5. The exit status is that of the "
		   "first JOB\n"
		   "that did not complete: its exit code, 1 if that is 0 or unknown, or 125 if it "
		   "never\n"
		   "started or ballast itself fails. Ctrl-C leaves the jobs alone.",
	.example = "ballast wait train && ballast logs train",
	.options = { { "json", NULL, "print the final record, or an array of them for several" } },
	.run = run_wait,
};
