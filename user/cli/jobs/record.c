// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "cli/jobs/record.h"

#include "base/job_name.h"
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

	if (field_is_set(job, "slurm_job_id"))
		snprintf(label.text, sizeof(label.text), "%.31s",
			 slurm_label(json_get_u64(job, "slurm_job_id"),
				     json_get_u64(job, "slurm_array_job_id"),
				     json_get_u64(job, "slurm_array_task_id"), NULL)
				 .text);
	else if (field_is_set(job, "array_task_id"))
		snprintf(label.text, sizeof(label.text), "%" PRId64 "_%" PRId64,
			 json_get_int(job, "array_job_id"), json_get_int(job, "array_task_id"));
	return label;
}

const char *job_title(const json_t *job)
{
	return json_get_text(job, "slurm_job_name") ?: field_text(job, "name");
}

static bool has_ended_in_slurm(const json_t *job)
{
	return streq(field_text(job, "source"), "slurm") && job_is_over(job);
}

/* A step has its job's `slurm_state`, which is not its own. */
static const char *slurm_state_of(const json_t *job)
{
	return field_is_set(job, "step") ? NULL : json_get_text(job, "slurm_state");
}

bool job_state_is_guess(const json_t *job)
{
	return has_ended_in_slurm(job) && !field_is_set(job, "step") && !slurm_state_of(job);
}

/* `state` has no value for "unknown", and says `completed` where nothing is known to have failed.
 */
static const char *known_state(const json_t *job)
{
	const char *state = field_text(job, "state");
	bool has_no_evidence = !slurm_state_of(job) && !field_is_set(job, "exit_code");

	return has_ended_in_slurm(job) && has_no_evidence && streq(state, "completed") ? "unknown" :
											 state;
}

struct short_text job_state_cell(const json_t *job)
{
	const char *slurms = slurm_state_of(job);
	/* Slurm does not see a kill at a ceiling that is not its own. */
	bool adds_oom = slurms && streq(known_state(job), "oom") && !streq(slurms, "OUT_OF_MEMORY");
	struct short_text cell;

	snprintf(cell.text, sizeof(cell.text), "%s%s", slurms ?: known_state(job),
		 job_state_is_guess(job) ? "?" :
			 adds_oom	 ? ", oom" :
					   "");
	return cell;
}

char *job_state_text(const json_t *job)
{
	if (slurm_state_of(job))
		return xasprintf("%s (Slurm: %s)", known_state(job), slurm_state_of(job));
	return xasprintf("%s%s", known_state(job),
			 job_state_is_guess(job) ? " (as far as this node can tell)" : "");
}

char *job_slurm_text(const json_t *job)
{
	char *text;

	if (!field_is_set(job, "slurm_job_id"))
		return NULL;
	text = xasprintf("account %s, partition %s, QOS %s", field_text(job, "slurm_account"),
			 field_text(job, "slurm_partition"), field_text(job, "slurm_qos"));
	if (field_is_set(job, "slurm_cluster"))
		REPLACE_PTR(text,
			    xasprintf("%s, cluster %s", text, field_text(job, "slurm_cluster")));
	if (field_is_set(job, "slurm_array_task_id"))
		REPLACE_PTR(text,
			    xasprintf("%s; also called slurm-%s", text,
				      field_count(job, "slurm_job_id").text));
	if (field_is_set(job, "slurm_het_job_id"))
		REPLACE_PTR(text,
			    xasprintf("%s; part of the heterogeneous job slurm-%s", text,
				      field_count(job, "slurm_het_job_id").text));
	if (json_get_int(job, "slurm_restart_count"))
		REPLACE_PTR(text,
			    xasprintf("%s; run %" PRIu64 " of a requeued job", text,
				      json_get_u64(job, "slurm_restart_count") + 1));
	return text;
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
	AUTO_FREE char *state = job_state_text(job);

	if (!job_is_over(job) ||
	    (streq(field_text(job, "state"), "completed") && !job_state_is_guess(job)))
		return;
	if (reason && skip_prefix(reason, "exited with status "))
		reason = NULL; /* the exit code says it */
	log_error("job %s (%s): %s%s%s%s", job_label(job).text, job_title(job), state,
		  field_is_set(job, "exit_code") ? code : "", reason ? ": " : "", reason ?: "");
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
