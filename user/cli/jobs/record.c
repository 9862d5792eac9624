// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "cli/jobs/record.h"

#include "base/log.h"
#include "command/view.h"

json_t *job_request_new(const char *op, const char *reference)
{
	json_t *request = request_new(op);

	json_put_text(request, "job", reference);
	return request;
}

int job_call(const char *op, const char *reference, json_t **ret, struct error *error)
{
	AUTO_CLIENT struct client client = CLIENT_UNCONNECTED;
	AUTO_JSON json_t *request = job_request_new(op, reference);

	return client_call(&client, request, ret, error);
}

struct short_text job_label(const json_t *job)
{
	struct short_text label = field_count(job, "id");

	if (field_is_set(job, "array_task_id"))
		snprintf(label.text, sizeof(label.text), "%" PRId64 "_%" PRId64,
			 json_get_int(job, "array_job_id"), json_get_int(job, "array_task_id"));
	return label;
}

bool job_is_array(const json_t *job)
{
	return field_is_set(job, "array");
}

bool job_is_over(const json_t *job)
{
	const char *state = field_text(job, "state");

	return !streq(state, "waiting") && !streq(state, "running") && !streq(state, "suspended");
}

const char *job_wait_reason(const json_t *job)
{
	if (streq(field_text(job, "state"), "waiting") ||
	    json_get_int(json_object_get(job, "array"), "waiting"))
		return json_get_text(job, "waits_for") ?: json_get_text(job, "reason") ?: "waits";
	return json_get_text(job, "waits_for");
}

void explain_job_end(const json_t *job)
{
	const json_t *array = json_object_get(job, "array");
	const char *reason = json_get_text(job, "reason");
	AUTO_FREE char *code = xasprintf(", exit code %s", field_count(job, "exit_code").text);

	if (!job_is_over(job) || streq(field_text(job, "state"), "completed"))
		return;
	if (reason && skip_prefix(reason, "exited with status "))
		reason = NULL; /* the exit code says it */
	log_error("job %s (%s): %s%s%s%s", job_label(job).text, field_text(job, "name"),
		  field_text(job, "state"), field_is_set(job, "exit_code") ? code : "",
		  reason ? ": " : "", reason ?: "");
	if (json_get_int(array, "failed") > 1)
		log_error("the tasks that did not complete are %s",
			  field_text(array, "failed_indexes"));
}

size_t job_gpu_count(const json_t *job)
{
	return json_array_size(json_object_get(job, "gpus")) ?:
		(size_t)MAX(json_get_int(json_object_get(job, "request"), "gpus"), 0);
}

struct short_text format_gpus(size_t count)
{
	struct short_text result;

	snprintf(result.text, sizeof(result.text), "%zu GPU%s", count, count == 1 ? "" : "s");
	return result;
}
