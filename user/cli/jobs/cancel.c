// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <limits.h>

#include "cli/jobs/options.h"
#include "cli/jobs/record.h"
#include "command/view.h"

struct target {
	char **operand;
	bool waits;
	int64_t id;
};

/*
 * Those that wait go first, and the newest of them, so that none starts because a job before it in
 * the queue, or one that it depends on, has just been cancelled.
 */
static int compare_targets(const void *left, const void *right)
{
	const struct target *a = left, *b = right;

	return COMPARE(b->waits, a->waits) ?:
		COMPARE(b->id, a->id)	   ?:
					     COMPARE(a->operand, b->operand);
}

/* What cannot be found is reported when its turn comes. */
static struct target find_target(char **operand)
{
	AUTO_JSON json_t *job = NULL;
	struct error ignored;

	job_call("show", *operand, &job, &ignored);
	return (struct target){ operand, job_wait_reason(job) != NULL, json_get_int(job, "id") };
}

static int cancel_several(const struct arguments *arguments)
{
	size_t count = arguments->operand_count;
	AUTO_FREE struct target *targets = xcalloc(count, sizeof(*targets));
	AUTO_JSON json_t *records = json_array();
	int status = EXIT_SUCCESS;

	for (size_t i = 0; i < count; i++) {
		targets[i] = find_target(&arguments->operands[i]);
		json_array_append_new(records, json_null());
	}
	qsort(targets, count, sizeof(*targets), compare_targets);
	for (size_t i = 0; i < count; i++) {
		const struct arguments one = { .command = arguments->command,
					       .operands = targets[i].operand };
		json_t *record = NULL;
		int result = change_job(&one, request_new("cancel"), &record);

		json_array_set_new(records, targets[i].operand - arguments->operands, record);
		status = status ?: result;
	}
	if (option_given(arguments, "json"))
		print_json(records);
	return status;
}

static int cancel(const struct arguments *arguments)
{
	if (arguments->operand_count > 1)
		return cancel_several(arguments);
	return change_job_state(arguments, "cancel", NULL);
}

const struct command cancel_command = {
	.name = "cancel",
	.operands = "JOB[.STEP]...",
	.min_operands = 1,
	.max_operands = INT_MAX,
	.summary = "End jobs",
	.details = "Their processes get SIGTERM, and after KillWait SIGKILL. This returns when "
		   "they are gone.\n"
		   "JOB may be an array, or one task as in 12_5. If one JOB is refused, the others "
		   "still end.",
	.example = "ballast cancel 7 12_5",
	.options = { { "json", NULL, "print the record, or an array of them for several" } },
	.run = cancel,
};
