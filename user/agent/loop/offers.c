// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Which of the submitted jobs and tasks the scheduler's rounds get to see. */

#include <time.h>

#include "agent/loop/submissions.h"

/* So that a round that starts one still sees the next. */
#define OFFERS_KEPT 2

static void name_files(struct agent *agent, const struct submission *submission, struct job *job)
{
	submission_name_files(submission, job, owner_name(agent->node, job).text,
			      agent->node->name);
}

struct job *submission_add_job(struct agent *agent, struct submission *submission,
			       uint64_t position)
{
	struct job *job = submission_make_job(submission, position, &agent->node->boot_id);

	job->batch.deferred = true;
	/* An array is announced once, not for each task. */
	job_main_step(job)->schedule.told_ns = position ? monotonic_ns() : 0;
	submission_attach(submission, job);
	name_files(agent, submission, job);
	sample_allowed_cpus(agent, job);
	job_add(agent, job);
	job_compute_ceilings(snapshot(agent), job);
	job->unsaved = false; /* its submission's file says as much */
	return job;
}

static char *explain_begin(uint64_t time_ns)
{
	time_t seconds = (time_t)(time_ns / NS_PER_SEC);
	char text[64];

	strftime(text, sizeof(text), "%F %T %Z", localtime_r(&seconds, &(struct tm){}));
	return xasprintf("waits for its time to begin, %s", text);
}

/* Why none of its jobs may start, or NULL. It also notes when to look again. */
static char *find_hold(struct agent *agent, const struct submission *submission)
{
	uint64_t begin_ns = submission->model->batch.begin_time_ns;

	if (dependencies_state(&submission->dependencies) != DEPENDENCY_MET)
		return dependencies_explain(&submission->dependencies);
	if (begin_ns != NO_VALUE && begin_ns > realtime_ns()) {
		agent->next_begin_ns = MIN(agent->next_begin_ns, begin_ns);
		return explain_begin(begin_ns);
	}
	if (submission->retry.next_ns <= monotonic_ns())
		return NULL;
	agent->next_retry_ns = MIN(agent->next_retry_ns, submission->retry.next_ns);
	return xstrdup(submission->start_failure);
}

/* Tasks that ask for no CPUs would all fit at once. */
static uint64_t limit_of(const struct agent *agent, const struct submission *submission)
{
	if (submission->array.limit || !submission_is_array(submission))
		return submission->array.limit ?: 1;
	return submission->model->group.request.cpus > 0 ? NO_VALUE :
							   cpumask_count(&agent->node->online);
}

static char *explain_limit(const struct submission *submission, uint64_t limit)
{
	return xasprintf(
		"waits for a task of its array to end: %" PRIu64 " may run at once%s", limit,
		submission->array.limit ? "" : ", one for each CPU, with no --cpus and no %N");
}

/* Its place in the queue goes by when it was submitted. */
static void offer(struct submission *submission, struct job *job)
{
	job->batch.deferred = false;
	group_clear_reason(&job->group);
	job_main_step(job)->schedule.since_ns = job_main_step(submission->model)->schedule.since_ns;
}

static uint64_t next_without_job(const struct agent *agent, struct submission *submission)
{
	uint64_t position = marks_next_waiting(&submission->marks, submission->next_position);

	while (position != NO_VALUE && job_find_id(agent->jobs, task_id(submission, position)))
		position = marks_next_waiting(&submission->marks, position + 1);
	submission->next_position = position;
	return position;
}

/*
 * How many more offers the limits on jobs allow, since each may start. An array may always have one
 * task, as which it is counted.
 */
static uint64_t room_for_offers(const struct agent *agent, const struct submission *array)
{
	uint64_t uid = array->model->uid;
	uint64_t room = subtract_or_zero(agent->settings->max_jobs,
					 jobs_counted(agent->jobs, NO_VALUE, true));

	if (uid != 0)
		room = MIN(room,
			   subtract_or_zero(STEPS_PER_USER, jobs_counted(agent->jobs, uid, true)));
	return MAX(room, TAILQ_EMPTY(&array->jobs));
}

/*
 * Returns how many it has made. An array that has found no room does not hold up another round
 * until it has used an offer.
 */
static uint64_t make_offers(struct agent *agent, struct submission *array, uint64_t slots,
			    uint64_t offers)
{
	uint64_t wanted = subtract_or_zero(MAX(array->wanted_offers, OFFERS_KEPT), offers);
	uint64_t made = 0, room;

	if (!slots || next_without_job(agent, array) == NO_VALUE) {
		array->can_offer_more = false;
		return 0;
	}
	if (!wanted)
		return 0;
	room = MIN(slots, room_for_offers(agent, array));
	for (; made < MIN(wanted, room) && next_without_job(agent, array) != NO_VALUE; made++)
		offer(array, submission_add_job(agent, array, array->next_position));
	array->can_offer_more = made < room && next_without_job(agent, array) != NO_VALUE;
	if (!room && !offers)
		array->waits_for = xstrdup("waits for a job to end: the node or its user has as "
					   "many as it may (MaxJobs)");
	return made;
}

static bool is_unadmitted(const struct job *job)
{
	return !job->group.cgroup && !group_is_ending(&job->group);
}

void submission_refresh(struct agent *agent, struct submission *submission)
{
	uint64_t limit = limit_of(agent, submission), slots = limit, offers = 0;
	bool has_news = false;

	REPLACE_PTR(submission->waits_for, find_hold(agent, submission));
	for_each_task(task, submission)
		slots = subtract_or_zero(slots, !is_unadmitted(task));
	if (!slots && !submission->waits_for)
		submission->waits_for = explain_limit(submission, limit);
	slots = submission->waits_for ? 0 : slots;
	for_each_task(task, submission) {
		AUTO_FREE char *at_limit = NULL;

		if (!is_unadmitted(task))
			continue;
		if (!slots) {
			job_defer(task,
				  submission->waits_for ?:
					  (at_limit = explain_limit(submission, limit)));
			continue;
		}
		has_news |= task->batch.deferred;
		if (task->batch.deferred)
			offer(submission, task);
		slots--;
		offers += job_is_offer(task);
	}
	submission->can_offer_more |= has_news;
	/* Behind an offer that was not served, the next can wait for a round that is due anyway. */
	has_news |= make_offers(agent, submission, slots, offers) && !offers;
	submission->wanted_offers = 0;
	if (has_news)
		agent->notify->capacity_changed(agent);
}

bool submissions_offer(struct agent *agent)
{
	bool again = false;

	for_each_submission(submission, agent->jobs) {
		again |= submission->wanted_offers > 0;
		if (submission->accepted && submission_is_array(submission) &&
		    submission->marks.waiting)
			submission_refresh(agent, submission);
	}
	return again;
}
