// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* What a launcher is told as its job starts. See docs/reference/protocol.md. */

#include "agent/api/handlers.h"

static json_t *array_facts(const struct array *array)
{
	if (!array->tasks)
		return json_null();
	return json_pack("{s:I, s:I, s:I, s:I}", "tasks", (json_int_t)array->tasks, "first",
			 (json_int_t)array_index_at(array, 0), "last",
			 (json_int_t)array_index_at(array, array->tasks - 1), "step",
			 (json_int_t)(array->range_count == 1 ? array->ranges[0].step : 1));
}

/* The launcher names the files from the same facts, so the record has the names that they get. */
void launch_put_cue(struct agent *agent, struct job *job, json_t *message)
{
	const struct submission *submission = job->batch.submission;
	AUTO_FREE char *payload = spool_payload_path(agent, submission_id(submission));
	AUTO_FREE char *script = spool_script_path(agent, job->id);

	submission_name_files(submission, job, owner_name(agent->node, job).text,
			      agent->node->name);
	json_put_text(message, "payload_file", payload);
	json_put_text(message, "script_file", script);
	json_put_text(message, "node", agent->node->name);
	json_object_set_new(message, "credentials", credentials_to_json(&submission->credentials));
	json_object_set_new(message, "array", array_facts(&submission->array));
	json_object_set_new(message, "job", group_record(agent, &job->group));
}
