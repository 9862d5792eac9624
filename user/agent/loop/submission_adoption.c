// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * After a crash a job's file is ahead of its submission's, which is written on a worker. After a
 * power cut it may be behind, or gone, since only the submission's is synced.
 */

#include "agent/loop/submissions.h"

static void move_to_this_boot(struct agent *agent, struct job *job)
{
	REPLACE_PTR(job->boot_id, xstrdup(agent->node->boot_id.text));
	job->boot_time_ns = boot_time_ns();
	job->of_earlier_boot = false;
	job_main_step(job)->schedule.since_ns = monotonic_ns();
	launch_set_parent(agent, job, job->parent_cgroup);
}

static struct job *add_job(struct agent *agent, struct job *job)
{
	job_index_add(agent->jobs, job);
	job_update_permissions(agent, job);
	job_compute_ceilings(snapshot(agent), job);
	return job;
}

static struct job *wait_afresh(struct agent *agent, struct job *old)
{
	struct job *job = job_copy_request(old, old->id, &agent->node->boot_id);

	move_to_this_boot(agent, job);
	job->batch.deferred = true;
	job_index_forget(agent->jobs, old);
	return add_job(agent, job);
}

static struct job *requeue(struct agent *agent, struct submission *submission, struct job *old)
{
	struct job *job = wait_afresh(agent, old);
	uint64_t position = task_position(submission, job->id);

	job->batch.requeues = mark_requeues(marks_get(&submission->marks, position)) + 1;
	marks_set(&submission->marks, position, mark_of_job(STATE_WAITING, job));
	event_record(agent, (struct event){ .type = "requeue", .group = &job->group },
		     "%s was running when the node restarted, and waits to run again (--requeue)",
		     group_label(&job->group).text);
	return job;
}

/* For one whose file was gone. Saved now, since its submission's is about to be of this boot. */
static void leave_in_earlier_boot(struct agent *agent, const struct submission *submission,
				  struct job *job)
{
	if (job->of_earlier_boot)
		return;
	REPLACE_PTR(job->boot_id, xstrdup(submission->model->boot_id ?: ""));
	job->of_earlier_boot = true;
	store_save(agent, job);
}

static void close_as_marked(struct agent *agent, struct job *job, struct mark mark)
{
	for_each_group(group, job) {
		if (group_is_over(group))
			continue;
		group->running_since_ns = NO_VALUE;
		group->usage.incomplete = true;
		group->exit_code = mark_exit_code(mark);
		group_set_state(group, mark.state, monotonic_ns());
		group_set_reason(group,
				 "ended just before the node restarted, and its figures are lost");
	}
	job_index_finish(agent->jobs, job);
	store_save(agent, job);
}

/* Its file may be of this boot and yet older than the mark, if an agent died while requeueing it.
 */
static bool was_lost_to_reboot(const struct submission *submission, struct job *job)
{
	return job->of_earlier_boot ||
		(submission->model->of_earlier_boot && step_lacks_process(job_main_step(job)));
}

/* Returns the job that stands for it now, or NULL if it is over. */
static struct job *square_with_mark(struct agent *agent, struct submission *submission,
				    struct job *job)
{
	struct mark mark = marks_get(&submission->marks, task_position(submission, job->id));
	bool lost = was_lost_to_reboot(submission, job);

	if (mark_is_final(mark) && job->of_earlier_boot) {
		close_as_marked(agent, job, mark);
		return NULL;
	}
	if (group_is_ending(&job->group))
		return job;
	if (mark_is_final(mark))
		group_terminate(agent, &job->group, mark.state, agent->settings->kill_wait_ns, "%s",
				submission->model->group.reason ?: "has ended");
	else if (mark.state == STATE_WAITING)
		return job->of_earlier_boot ? wait_afresh(agent, job) : job;
	else if (lost && job->batch.requeue)
		return requeue(agent, submission, job);
	else if (lost)
		leave_in_earlier_boot(agent, submission, job);
	else if (step_lacks_process(job_main_step(job)))
		group_terminate(agent, &job->group, STATE_FAILED, 0,
				"may have been started, but the record of its process is lost");
	return job;
}

static void adopt_job(struct agent *agent, struct job *job)
{
	struct submission *live = submission_find(agent->jobs, job->id);
	AUTO_SUBMISSION struct submission *kept = live ? NULL : spool_read_kept(agent, job->id);
	struct submission *submission = live ?: kept;

	if (submission && !submission_is_array_of_id(submission, job->id)) {
		job = square_with_mark(agent, submission, job);
		if (job && live)
			submission_attach(live, job);
	} else if (job->group.state == STATE_WAITING && !job->of_earlier_boot) {
		group_terminate(agent, &job->group, STATE_FAILED, 0,
				"cannot start: the file of its submission is lost");
	}
}

/* Each task that may have run gets a job, to say what became of it; and so does a single job. */
static void restore_missing_jobs(struct agent *agent, const struct submission *submission)
{
	for_each_run(run, &submission->marks) {
		if (mark_is_final(run->mark) ||
		    (run->mark.state == STATE_WAITING && submission_is_array(submission)))
			continue;
		for (uint64_t position = run->first; position < run->first + run->count;
		     position++) {
			struct job *job;

			if (job_find_id(agent->jobs, task_id(submission, position)))
				continue;
			job = add_job(
				agent,
				submission_make_job(submission, position, &agent->node->boot_id));
			job->batch.deferred = true;
			submission_name_files(submission, job, owner_name(agent->node, job).text,
					      agent->node->name);
		}
	}
}

void submissions_adopt(struct agent *agent)
{
	struct job_index *index = agent->jobs;
	struct job *job, *next;

	TAILQ_FOREACH(job, &index->finished, link) {
		struct submission *submission =
			job->batch.submitted ? submission_find(index, job->id) : NULL;

		if (submission && !submission_is_array_of_id(submission, job->id))
			spool_mark_end(submission, job);
	}
	for_each_submission(submission, index) {
		if (submission->model->of_earlier_boot)
			launch_set_parent(agent, submission->model,
					  submission->model->parent_cgroup);
		restore_missing_jobs(agent, submission);
	}
	for (job = TAILQ_FIRST(&index->live); job; job = next) {
		next = TAILQ_NEXT(job, link);
		if (job->batch.submitted)
			adopt_job(agent, job);
	}
	for_each_submission(submission, index) {
		bool rebooted = submission->model->of_earlier_boot;

		if (rebooted)
			move_to_this_boot(agent, submission->model);
		if (rebooted || submission_is_array(submission) || submission_is_over(submission))
			spool_save(agent, submission);
	}
}
