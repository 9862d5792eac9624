// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "agent/loop/submissions.h"

#include <time.h>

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

/* Lets the rounds see those of its waiting tasks that may start, and defers the rest. */
static void refresh(struct agent *agent, struct submission *submission)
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
			refresh(agent, submission);
	}
	return again;
}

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
	if (dependency->kind == AFTER_SAME_NAME && dependency->state == DEPENDENCY_MET)
		namesake = submission_namesake(agent, submission);
	if (namesake)
		*dependency = (struct dependency){ AFTER_SAME_NAME, DEPENDENCY_PENDING, namesake,
						   NO_VALUE, namesake };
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

	for (struct dependency *each = all->list; each < all->list + all->count; each++) {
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

	refresh(agent, submission);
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
	refresh(agent, submission);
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
		marks_set(&submission->marks, task_position(submission, job->id),
			  mark_of(group->state, group->exit_code));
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
		refresh(agent, submission);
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
