// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause

#include "agent/api/handlers.h"

/* Until the change is on disk, and with `until_over` until it has taken effect. */
static int await_submission(struct call *call, const struct target *target, bool until_over)
{
	call->connection->awaited =
		(struct awaited){ target->id, WHOLE_JOB, target->submission->serial,
				  .until_over = until_over };
	return CALL_ANSWERED;
}

static int cancel_without_job(struct call *call, const struct target *target)
{
	struct submission *array = target->submission;
	AUTO_FREE char *reason = xasprintf("was cancelled by %s", caller_name(call).text);

	if (submission_is_array_of_id(array, target->id)) {
		submission_end(call->agent, array, STATE_CANCELLED, false, reason);
		return await_submission(call, target, true);
	}
	event_record(call->agent,
		     (struct event){ .type = "cancelled", .group = &array->model->group }, "%s %s",
		     target_label(target).text, reason);
	marks_set(&array->marks, task_position(array, target->id),
		  mark_of(STATE_CANCELLED, NO_VALUE));
	submission_changed(call->agent, array);
	return await_submission(call, target, true);
}

static int change_job(struct call *call, struct job *job, change_handler *change)
{
	uint64_t number = 0;
	struct group *group;
	struct step *step;
	int r = call_amount(call, "step", WHOLE_JOB, &number) ?:
		call_slurm_step(call, job, true, &number);

	if (r < 0)
		return r;
	step = job_find_step(job, number);
	if (number && (!step || group_is_over(&step->group)))
		return error_set(&call->error, -ENOENT, "%s has no live step %" PRIu64,
				 group_label(&job->group).text, number);
	group = number ? &step->group : &job->group;
	r = change(call, group);
	if (r < 0)
		return r;
	connection_await(call->connection, group);
	job_wake(job);
	return CALL_ANSWERED;
}

/* A task needs a job of its own to differ from its array. */
static int update_without_job(struct call *call, const struct target *target)
{
	struct submission *array = target->submission;
	struct job *job;
	int r;

	if (submission_is_array_of_id(array, target->id))
		return update_array(call, array) ?: await_submission(call, target, false);
	r = check_counts(call, call->uid, true);
	if (r < 0)
		return r;
	job = submission_add_job(call->agent, array, task_position(array, target->id));
	r = change_job(call, job, handle_update);
	if (r < 0) {
		submission_detach(job);
		job_index_forget(call->agent->jobs, job);
	}
	return r;
}

int call_change(struct call *call, enum control control, change_handler *change)
{
	AUTO_TARGET struct target target = {};
	struct job *job = NULL;
	int r = call_target(call, true, &target) ?: check_changeable(call, &target, control);

	if (r != 0)
		return r;
	if (!target.job && control != CONTROL_SUSPEND && !json_get_int(call->request, "step"))
		return (control == CONTROL_END ? cancel_without_job : update_without_job)(call,
											  &target);
	return target_job(call, &target, &job) ?: change_job(call, job, change);
}

int handle_suspend(struct call *call, struct group *group)
{
	if (!group_is_active(group) || group_is_ending(group))
		return error_set(&call->error, -EBUSY, "%s is %s, so there is nothing to suspend",
				 group_label(group).text,
				 group_is_ending(group) ? "ending" : "waiting");
	group_hold(call->agent, group,
		   call->uid == group->job->uid ? HOLD_OWNER : HOLD_ADMINISTRATOR,
		   "by %s, until ballast resume %s", caller_name(call).text,
		   group_reference(group).text);
	return 0;
}

int handle_resume(struct call *call, struct group *group)
{
	uint64_t releasable = HOLD_OWNER | (call->uid == 0 ? HOLD_ADMINISTRATOR | HOLD_GUARD : 0);
	AUTO_FREE char *why = xasprintf("resumed by %s", caller_name(call).text);

	if (group->holds && !(group->holds & ~releasable))
		power_book_job(call->agent->power, snapshot(call->agent), group->job);
	group_release(call->agent, group, releasable, why);
	if (group->holds & HOLD_ADMINISTRATOR)
		return error_set(&call->error, -EPERM,
				 "root suspended %s, so only root may resume it",
				 group_label(group).text);
	if (group->holds & HOLD_GUARD)
		return error_set(&call->error, -EPERM,
				 "the guard froze %s, and resumes it when the node has the memory",
				 group_label(group).text);
	if (group->holds)
		return error_set(
			&call->error, -EPERM,
			"%s is preempted, and resumes by itself when what it needs is free",
			group_label(group).text);
	return 0;
}

int handle_cancel(struct call *call, struct group *group)
{
	group_terminate(call->agent, group, STATE_CANCELLED, call->agent->settings->kill_wait_ns,
			"was cancelled by %s", caller_name(call).text);
	return 0;
}
