// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "agent/loop/submissions.h"

/* One that the agent has lost all trace of has ended, and not in a way that is known to be good. */
static struct progress progress_of(const struct agent *agent, uint64_t id)
{
	const struct job *job = job_find_id(agent->jobs, id);
	const struct submission *live = job ? NULL : submission_find(agent->jobs, id);
	AUTO_SUBMISSION struct submission *kept = job || live ? NULL : spool_read_kept(agent, id);

	if (job)
		return job_progress(job);
	return live || kept ? submission_progress(live ?: kept, id) :
			      (struct progress){ true, true, true };
}

static uint64_t newer_namesake(const struct job *model, const struct job *other, uint64_t newest)
{
	bool is_older = !model->id || other->id < model->id;

	return is_older && other->uid == model->uid && streq(other->group.name, model->group.name) ?
		MAX(newest, other->id) :
		newest;
}

uint64_t submission_namesake(const struct agent *agent, const struct submission *submission)
{
	uint64_t newest = 0;

	for_each_job(job, agent)
		if (job->source->is_launched && !job->batch.submission &&
		    !group_is_over(&job->group))
			newest = newer_namesake(submission->model, job, newest);
	for_each_submission(other, agent->jobs)
		if (other->accepted && !submission_is_over(other))
			newest = newer_namesake(submission->model, other->model, newest);
	return newest;
}

/* A singleton follows one namesake at a time, so that an end concerns only the next in line. */
static void judge(struct agent *agent, const struct submission *submission,
		  struct dependency *dependency)
{
	uint64_t namesake = 0;

	dependency->state = dependency_judge(dependency->kind, progress_of(agent, dependency->id));
	if (dependency->state == DEPENDENCY_MET && spool_end_is_unsaved(agent, dependency->id))
		dependency->state = DEPENDENCY_PENDING;
	if (dependency->kind == AFTER_SAME_NAME && dependency->state == DEPENDENCY_MET)
		namesake = submission_namesake(agent, submission);
	if (namesake)
		*dependency = (struct dependency){ AFTER_SAME_NAME, DEPENDENCY_PENDING, namesake,
						   NO_VALUE, .id = namesake };
}

/*
 * Returns whether it depends on any of those ids. It must be saved unless the next agent would
 * judge the same, even with no trace of them.
 */
static bool judge_dependencies(struct agent *agent, struct submission *submission,
			       uint64_t first_id, uint64_t last_id, bool *ret_must_save)
{
	struct dependencies *all = &submission->dependencies;
	bool concerned = false;

	for (size_t i = 0; i < all->count; i++) {
		struct dependency *each = &all->list[i];

		if (each->state != DEPENDENCY_PENDING || each->id < first_id || each->id > last_id)
			continue;
		concerned = true;
		judge(agent, submission, each);
		*ret_must_save |= each->state != DEPENDENCY_PENDING &&
			(each->kind == AFTER_OK || each->kind == AFTER_NOT_OK);
	}
	return concerned;
}

static void end_jobs(struct agent *agent, struct submission *submission, enum job_state verdict,
		     bool only_waiting, const char *reason)
{
	struct group *whole = &submission->model->group;

	if (submission_is_array(submission) && submission->marks.waiting) {
		event_record(agent,
			     (struct event){ .type = job_state_names[verdict], .group = whole },
			     "%s %s", group_label(whole).text, reason);
		group_set_reason(whole, "%s", reason);
		marks_end_waiting(&submission->marks, verdict);
	}
	for_each_task(task, submission)
		if (!only_waiting || !task->group.cgroup)
			group_terminate(agent, &task->group, verdict, agent->settings->kill_wait_ns,
					"%s", reason);
}

/* Returns whether its dependency can never be met. */
static bool follow_dependencies(struct agent *agent, struct submission *submission)
{
	bool never = dependencies_state(&submission->dependencies) == DEPENDENCY_NEVER;

	submission_refresh(agent, submission);
	if (never)
		end_jobs(agent, submission, STATE_CANCELLED, true, submission->waits_for);
	return never;
}

/* A submission depends only on older ones, so one pass carries an end down a chain of arrays. */
static void tell_dependents(struct agent *agent, uint64_t first_id, uint64_t last_id)
{
	for_each_submission(submission, agent->jobs) {
		bool must_save = false;

		if (!judge_dependencies(agent, submission, first_id, last_id, &must_save))
			continue;
		if (submission->accepted && follow_dependencies(agent, submission))
			last_id = MAX(last_id, submission_id(submission) + submission->array.tasks);
		if (must_save)
			spool_save(agent, submission);
	}
}

static void tell_its_dependents(struct agent *agent, const struct submission *submission)
{
	uint64_t id = submission_id(submission);

	tell_dependents(agent, id, id + submission->array.tasks);
}

void submission_changed(struct agent *agent, struct submission *submission)
{
	submission_refresh(agent, submission);
	spool_save(agent, submission);
	tell_its_dependents(agent, submission);
}

void submission_end(struct agent *agent, struct submission *submission, enum job_state verdict,
		    bool only_waiting, const char *reason)
{
	end_jobs(agent, submission, verdict, only_waiting, reason);
	submission_changed(agent, submission);
}

void submissions_follow_job(struct agent *agent, struct job *job)
{
	struct submission *submission = job->batch.submission;
	struct group *group = &job->group;

	if (!submission) {
		tell_dependents(agent, job->id, job->id);
	} else if (group_is_over(group)) {
		spool_mark_end(submission, job);
		submission_detach(job);
		submission_changed(agent, submission);
	} else {
		submission->retry = (struct backoff){};
		submission->model->group.start_time_ns =
			MIN(submission->model->group.start_time_ns, group->start_time_ns);
		tell_its_dependents(agent, submission);
	}
}

static void accept_submission(struct agent *agent, struct submission *submission)
{
	struct group *whole = &submission->model->group;
	AUTO_FREE char *tasks = xasprintf(" as an array of %" PRIu64, submission->array.tasks);

	submission->accepted = true;
	event_record(agent, (struct event){ .type = "submit", .group = whole },
		     "%s of %s is submitted%s", group_label(whole).text,
		     owner_name(agent->node, submission->model).text,
		     submission_is_array(submission) ? tasks : "");
	if (!submission_is_array(submission))
		submission_add_job(agent, submission, 0);
	if (follow_dependencies(agent, submission))
		spool_save(agent, submission);
}

void submission_saved(struct agent *agent, struct submission *submission,
		      const struct error *failure)
{
	if (!submission->accepted && !failure)
		accept_submission(agent, submission);
	for_each_task(task, submission) {
		if (!task->batch.claim_serial || task->batch.has_launcher ||
		    group_is_ending(&task->group))
			continue;
		if (failure)
			launcher_give_up(agent, job_main_step(task), failure->text);
		else
			job_wake(task);
	}
	if (submission->marks.completed || submission->marks.failed)
		tell_its_dependents(agent, submission);
}

static char *explain_impossible(struct agent *agent, const struct group *group)
{
	struct error why;

	if (scheduler_check_request(snapshot(agent), group, &group->request, &why) == 0)
		return NULL;
	return xasprintf("cannot start under the new settings: %s", why.text);
}

/* The scheduler does as much for the jobs that it sees. */
static void drop_impossible(struct agent *agent, struct submission *submission)
{
	AUTO_FREE char *reason = explain_impossible(agent, &submission->model->group);

	if (reason && submission->marks.waiting)
		submission_end(agent, submission, STATE_FAILED, true, reason);
	for_each_task(task, submission) {
		AUTO_FREE char *own =
			task->batch.deferred ? explain_impossible(agent, &task->group) : NULL;

		if (own)
			group_terminate(agent, &task->group, STATE_FAILED, 0, "%s", own);
	}
}

void submissions_tick(struct agent *agent)
{
	spool_tick(agent);
	if (realtime_ns() < agent->next_begin_ns && monotonic_ns() < agent->next_retry_ns)
		return;
	agent->next_begin_ns = agent->next_retry_ns = NO_VALUE;
	for_each_submission(submission, agent->jobs) {
		if (!submission->accepted)
			continue;
		/* A reload passes over a job that is being started. */
		if (submission->start_failure)
			drop_impossible(agent, submission);
		submission_refresh(agent, submission);
	}
}

void submissions_reload(struct agent *agent)
{
	tell_dependents(agent, 0, NO_VALUE);
	for_each_submission(submission, agent->jobs) {
		if (!submission->accepted)
			continue;
		if (follow_dependencies(agent, submission) && submission_is_array(submission))
			submission_changed(agent, submission);
		drop_impossible(agent, submission);
	}
}
