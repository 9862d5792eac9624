// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "agent/jobs/submission.h"

#include "agent/jobs/idle.h"

#include "agent/core/work.h"
#include "base/output_name.h"

struct submission *submission_new(struct job *model)
{
	struct submission *submission = xcalloc(1, sizeof(*submission));

	submission->model = model;
	TAILQ_INIT(&submission->jobs);
	return submission;
}

void submission_free(struct submission **pointer)
{
	struct submission *submission = TAKE_PTR(*pointer);

	if (!submission)
		return;
	work_abandon(&submission->write);
	job_free(submission->model);
	credentials_clear(&submission->credentials);
	array_clear(&submission->array);
	marks_clear(&submission->marks);
	free(submission->dependencies.list);
	free(submission->start_failure);
	free(submission->waits_for);
	free(submission->unsaved_ends);
	free(submission);
}

struct submission *submission_find(const struct job_index *index, uint64_t id)
{
	const struct job *job = job_find_id(index, id);

	if (job && job->batch.submission)
		return job->batch.submission;
	for_each_submission(submission, index)
		if (submission->accepted && submission_has_id(submission, id))
			return submission;
	return NULL;
}

struct job *submission_make_job(const struct submission *submission, uint64_t position,
				const struct boot_id *boot)
{
	struct job *job = job_copy_request(submission->model, task_id(submission, position), boot);

	job->batch.requeues = mark_requeues(marks_get(&submission->marks, position));
	if (submission_is_array(submission))
		job->batch.array_task_id = array_index_at(&submission->array, position);
	return job;
}

void submission_attach(struct submission *submission, struct job *job)
{
	struct job *before = TAILQ_LAST(&submission->jobs, job_list);

	while (before && before->id > job->id)
		before = TAILQ_PREV(before, job_list, batch.link);
	if (before)
		TAILQ_INSERT_AFTER(&submission->jobs, before, job, batch.link);
	else
		TAILQ_INSERT_HEAD(&submission->jobs, job, batch.link);
	job->batch.submission = submission;
}

void submission_detach(struct job *job)
{
	TAILQ_REMOVE(&job->batch.submission->jobs, job, batch.link);
	job->batch.submission = NULL;
}

void submission_name_files(const struct submission *submission, struct job *job, const char *user,
			   const char *node)
{
	const struct output_facts facts = {
		job->id, job->batch.array_job_id, job->batch.array_task_id, job->group.name, user,
		node
	};
	const struct job_batch *patterns = &submission->model->batch;
	const char *directory = job->directory ?: "/";

	if (patterns->output)
		REPLACE_PTR(job->batch.output, output_name(patterns->output, directory, &facts));
	if (patterns->error_output)
		REPLACE_PTR(job->batch.error_output,
			    output_name(patterns->error_output, directory, &facts));
}

struct progress submission_progress(const struct submission *submission, uint64_t id)
{
	const struct marks *marks = &submission->marks;
	struct progress progress = { !marks->waiting, submission_is_over(submission),
				     marks->failed };
	struct mark mark;

	if (submission_is_array_of_id(submission, id)) {
		for_each_task(task, submission)
			progress.started &= task->group.state != STATE_WAITING;
		return progress;
	}
	mark = marks_get(marks, task_position(submission, id));
	return (struct progress){ mark_is_final(mark), mark_is_final(mark),
				  mark.state > STATE_COMPLETED };
}

void job_defer(struct job *job, const char *reason)
{
	job->batch.deferred = true;
	job_main_step(job)->schedule.notes = (struct sched_notes){};
	if (!streq(job->group.reason ?: "", reason))
		group_set_reason(&job->group, "%s", reason);
}

uint64_t jobs_counted(const struct job_index *index, uint64_t uid, bool with_offers)
{
	uint64_t count = uid == NO_VALUE ? index->idle_sums.jobs - index->idle_sums.external : 0;

	for (const struct job *job = NULL; (job = next_job(index, job, uid != NO_VALUE));) {
		if ((job_is_offer(job) && !with_offers) || (uid != NO_VALUE && uid != job->uid))
			continue;
		if (job->source->is_external) /* those have limits of their own */
			continue;
		count += uid == NO_VALUE;
		for_each_step(step, job)
			count += uid != NO_VALUE && !group_is_over(&step->group);
	}
	for_each_submission(submission, index)
		count += (uid == NO_VALUE || uid == submission->model->uid) &&
			(!submission->accepted ||
			 (submission_is_array(submission) && submission->marks.waiting));
	return count;
}
