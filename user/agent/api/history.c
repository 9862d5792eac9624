// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Requests about jobs that may be long over. ballast-history answers on the client's own socket. */

#include "agent/api/handlers.h"
#include "history/event_log.h"
#include "history/usage_entry.h"

#define SAVE_PATIENCE_NS (10 * NS_PER_SEC)

static int hand_over(struct call *call, const json_t *request, const char *key, json_t *value)
{
	AUTO_JSON json_t *message = call_message_for_helper(call, request);
	int fd = connection_detach(call->connection);

	if (fd < 0)
		return error_errno(&call->error, fd, "cannot hand the request to history");
	if (value)
		json_object_set(message, key, value);
	if (!connection_sees_commands(call->connection))
		json_put_bool(message, "hides_commands", true);
	history_hand_over(call->agent->history, message, fd);
	return CALL_ANSWERED;
}

int handle_history(struct call *call)
{
	return history_check(call->agent->history, &call->error) ?:
		hand_over(call, call->request, "known", NULL);
}

int handle_usage(struct call *call)
{
	double now_seconds = (double)realtime_ns() / NS_PER_SEC;
	AUTO_JSON json_t *running = json_array();
	int r = history_check(call->agent->history, &call->error);

	if (r < 0)
		return r;
	sample_jobs(call->agent);
	for_each_job(job, call->agent) {
		AUTO_JSON json_t *record = NULL;

		if (!group_is_active(&job->group) ||
		    !connection_may_see(call->connection, job->uid))
			continue;
		record = record_of(call->agent, &job->group);
		json_array_append_new(running, usage_entry(record, now_seconds));
	}
	return hand_over(call, call->request, "running", running);
}

/* With an outline, that is the job which the reference means, and the answer if history lacks it.
 */
static int ask_history(struct call *call, json_t *outline)
{
	AUTO_JSON json_t *request = json_copy((json_t *)call->request);
	AUTO_FREE char *id = xasprintf("%" PRIu64, json_get_u64(outline, "id"));

	if (outline)
		json_put_text(request, "job", id);
	if (streq(json_get_text(request, "op"), "wait"))
		json_put_text(request, "op", "show");
	return hand_over(call, request, "outline", outline);
}

/* For a job that the agent does not have: r is that refusal, which stands without history. */
static int history_show(struct call *call, int r)
{
	struct error why_not;
	int available = history_check(call->agent->history, &why_not);

	if (r != -ENOENT || !history_is_on(call->agent))
		return r;
	if (available == 0)
		return ask_history(call, NULL);
	error_format(&call->error, "%s (%s)", call->error.text, why_not.text);
	return r;
}

/* A task that was cancelled before its turn came has nothing more there. */
static bool may_be_in_history(const struct call *call, const json_t *outline)
{
	const char *state = json_get_text(outline, "state");
	bool is_task = json_get_u64(outline, "array_task_id") != NO_VALUE;
	bool ran = json_get_u64(outline, "exit_code") != NO_VALUE;

	return !json_object_get(outline, "array") && !streq(state, "waiting") &&
		(!is_task || ran || !streq(state, "cancelled")) &&
		history_check(call->agent->history, &(struct error){}) == 0;
}

static int show_target(struct call *call, const struct target *target)
{
	struct agent *agent = call->agent;

	if (target->job) {
		sample_job(agent, target->job);
		call->result = connection_filter(call->connection, job_details(agent, target->job));
		return 0;
	}
	call->result = connection_filter(call->connection,
					 submission_record(agent, target->submission, target->id));
	json_object_set_new(call->result, "steps", json_array());
	json_object_set_new(call->result, "events", event_log_of_job(agent->events, target->id));
	return may_be_in_history(call, call->result) ? ask_history(call, call->result) : 0;
}

static int show_or_wait(struct call *call, bool waits)
{
	AUTO_TARGET struct target target = {};
	int r = call_target(call, false, &target);

	if (r != 0)
		return target.id ? r : history_show(call, r);
	if (!call->connection->was_parked && spool_end_is_unsaved(call->agent, target.id)) {
		call->retry_ns = call->connection->asked_ns + SAVE_PATIENCE_NS;
		return CALL_ANSWERED;
	}
	if (!waits || target_progress(&target).over)
		return show_target(call, &target);
	call->connection->awaited =
		(struct awaited){ target.id, WHOLE_JOB, target.job ? NO_VALUE : 0,
				  .until_over = true, .patient = true };
	return CALL_ANSWERED;
}

int handle_show(struct call *call)
{
	return show_or_wait(call, false);
}

int handle_wait(struct call *call)
{
	return show_or_wait(call, true);
}

int handle_report(struct call *call)
{
	struct error why_not;
	int r = handle_show(call);

	if (r != 0)
		return r;
	if (json_object_get(call->result, "array"))
		return call_visible_job(call, &(struct job *){ NULL });
	if (history_check(call->agent->history, &why_not) == 0)
		return hand_over(call, call->request, "known", call->result);
	json_put_text(call->result, "series_missing", why_not.text);
	return 0;
}
