// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The records of what is not a job: an array, and a task that has no job yet or any more. */

#include "agent/report/report.h"

#define RANGES_SHOWN 32

static void put_no_figures(json_t *record)
{
	const size_t usage = offsetof(struct group, usage);

	for (const struct field *field = job_fields; field->type; field++)
		if (field->shown && (field->type == FIELD_AMOUNT || field->type == FIELD_TIME) &&
		    field->holder == IN_GROUP && field->offset - usage < sizeof(struct usage))
			json_put_text(record, field->shown, NULL);
	json_put_text(record, "elapsed_seconds", NULL);
}

static void put_mark(json_t *record, struct mark mark, const char *reason)
{
	json_put_text(record, "state", job_state_names[mark.state]);
	json_put_u64(record, "exit_code", mark_exit_code(mark));
	json_put_text(record, "reason", reason);
	put_no_figures(record);
}

/* Its waiting tasks wait for what the first of them does. */
static void put_wait(json_t *record, struct agent *agent, const struct submission *submission)
{
	const char *why = submission->waits_for;
	AUTO_JSON json_t *first = NULL;

	for_each_task(task, submission) {
		if (why || task->group.cgroup || group_is_ending(&task->group))
			continue;
		json_decref(first);
		first = group_record(agent, &task->group);
		json_object_set(record, "place", json_object_get(first, "place"));
		why = json_get_text(first, "waits_for");
	}
	json_put_text(record, "reason", why);
	json_put_text(record, "waits_for", why);
}

static void put_indexes(json_t *object, const char *key, const struct submission *submission,
			enum job_state least, enum job_state most)
{
	CLEANUP(array_clear) struct array chosen = {};
	AUTO_FREE char *text = NULL;

	for_each_run(run, &submission->marks)
		if (run->mark.state >= least && run->mark.state <= most &&
		    chosen.range_count <= RANGES_SHOWN)
			array_append_part(&chosen, &submission->array, run->first, run->count);
	text = array_format(&chosen, RANGES_SHOWN);
	json_put_text(object, key, *text ? text : NULL);
}

static json_t *array_counts(const struct submission *submission)
{
	const struct marks *marks = &submission->marks;
	json_t *counts = json_object();

	put_indexes(counts, "indexes", submission, STATE_WAITING, STATE_CANCELLED);
	json_put_u64(counts, "tasks", submission->array.tasks);
	json_put_u64(counts, "limit", submission->array.limit ?: NO_VALUE);
	json_put_u64(counts, "waiting", marks->waiting);
	json_put_u64(counts, "running", marks->running);
	json_put_u64(counts, "completed", marks->completed);
	json_put_u64(counts, "failed", marks->failed);
	put_indexes(counts, "waiting_indexes", submission, STATE_WAITING, STATE_WAITING);
	put_indexes(counts, "failed_indexes", submission, STATE_FAILED, STATE_CANCELLED);
	return counts;
}

static void put_outcome(json_t *record, const struct submission *submission)
{
	const struct mark_run *first = submission->marks.runs;
	AUTO_FREE char *reason = NULL;

	while (submission->marks.failed && first->mark.state == STATE_COMPLETED)
		first++;
	if (submission->marks.failed)
		reason = xasprintf(
			"%" PRIu64 " of its %" PRIu64 " tasks did not complete; the first, "
			"%" PRIu64 "_%u, ended as %s",
			submission->marks.failed, submission->array.tasks,
			submission_id(submission), array_index_at(&submission->array, first->first),
			job_state_names[first->mark.state]);
	put_mark(record, first->mark, submission->model->group.reason ?: reason);
}

static json_t *array_record(struct agent *agent, const struct submission *submission)
{
	const struct marks *marks = &submission->marks;
	json_t *record = record_of(agent, &submission->model->group);
	bool started = marks->running || marks->completed ||
		submission->model->group.start_time_ns != NO_VALUE;

	if (submission_is_over(submission))
		put_outcome(record, submission);
	else
		put_mark(record, mark_of(started ? STATE_RUNNING : STATE_WAITING, NO_VALUE), NULL);
	if (marks->waiting)
		put_wait(record, agent, submission);
	json_object_set_new(record, "array", array_counts(submission));
	return record;
}

static json_t *task_record(struct agent *agent, const struct submission *submission,
			   uint64_t position)
{
	struct job *job = submission_make_job(submission, position, &agent->node->boot_id);
	struct mark mark = marks_get(&submission->marks, position);
	const char *reason = mark.state == STATE_COMPLETED ? NULL : submission->model->group.reason;
	json_t *record;

	submission_name_files(submission, job, owner_name(agent->node, job).text,
			      agent->node->name);
	record = record_of(agent, &job->group);
	job_free(job);
	put_mark(record, mark, mark_exit_code(mark) == NO_VALUE ? reason : NULL);
	/* It has run, and this is all that is left of its record. */
	json_put_bool(record, "incomplete",
		      mark_exit_code(mark) != NO_VALUE || (mark.state == STATE_FAILED && !reason));
	if (mark.state == STATE_WAITING) {
		put_wait(record, agent, submission);
		json_put_text(record, "place", NULL);
	}
	return record;
}

json_t *submission_record(struct agent *agent, const struct submission *submission, uint64_t id)
{
	return submission_is_array_of_id(submission, id) ?
		array_record(agent, submission) :
		task_record(agent, submission, task_position(submission, id));
}
