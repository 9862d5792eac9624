// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The job that a request names. */

#include "agent/api/handlers.h"
#include "protocol.h"

static bool find_id(struct call *call, uint64_t id, struct target *ret)
{
	struct agent *agent = call->agent;
	struct job *job = job_find_id(agent->jobs, id);
	struct submission *live = submission_find(agent->jobs, id), *kept = TAKE_PTR(ret->kept);

	if (kept && (live || !submission_has_id(kept, id)))
		submission_free(&kept);
	if (!live && !job && !kept) {
		kept = spool_read_kept(agent, id);
		call->kept_reads += kept != NULL;
	}
	*ret = (struct target){ id, .job = job, .submission = live ?: kept, .kept = kept };
	if (!job && !ret->submission)
		return false;
	ret->uid = job ? job->uid : ret->submission->model->uid;
	return connection_may_see(call->connection, ret->uid);
}

/* Any container may be named like a job, which must still be found by that name. */
static bool is_better_match(const struct job *job, const struct job *found)
{
	if (found && job->source->is_external != found->source->is_external &&
	    !group_is_over(job->source->is_external ? &found->group : &job->group))
		return found->source->is_external;
	return !found || job->id > found->id;
}

/* The newest of that name: of that user's, or with NO_VALUE of all that the caller may see. */
static const struct job *find_name(struct call *call, const char *name, uint64_t uid)
{
	const struct job *found = NULL;

	for_each_known_job(job, call->agent->jobs)
		if (streq(job->group.name, name) && is_better_match(job, found) &&
		    (uid == NO_VALUE ? connection_may_see(call->connection, job->uid) :
				       uid == job->uid))
			found = job;
	for_each_submission(submission, call->agent->jobs) {
		const struct job *model = submission->model;

		if (submission->accepted && streq(model->group.name, name) &&
		    is_better_match(model, found) &&
		    (uid == NO_VALUE ? connection_may_see(call->connection, model->uid) :
				       uid == model->uid))
			found = model;
	}
	return found;
}

/* An array's tasks have its name, and the name means all of them. */
static bool find_by_name(struct call *call, const char *name, bool to_change, struct target *ret)
{
	const struct job *job = call->uid == 0 ? NULL : find_name(call, name, call->uid);

	if (!job || !(to_change || job->batch.submitted))
		job = find_name(call, name, NO_VALUE);
	if (!job)
		return false;
	if (job->batch.array_job_id != NO_VALUE && find_id(call, job->batch.array_job_id, ret) &&
	    ret->submission && streq(ret->submission->model->group.name, name))
		return true;
	return find_id(call, job->id, ret);
}

/* Returns 0 if there is no such array, and the reference is a name. */
static int find_task(struct call *call, uint64_t array, uint64_t index, struct target *ret)
{
	uint64_t position;

	for_each_known_job(job, call->agent->jobs)
		if (job->batch.array_job_id == array && job->batch.array_task_id == index)
			return find_id(call, job->id, ret);
	if (!find_id(call, array, ret) || !submission_is_array_of_id(ret->submission, array))
		return 0;
	position = array_position_of(&ret->submission->array, index);
	if (position == NO_VALUE)
		return error_set(&call->error, -ENOENT, "array %" PRIu64 " has no task %" PRIu64,
				 array, index);
	return find_id(call, task_id(ret->submission, position), ret);
}

/* Returns 0 if Slurm has no such job, and the reference is a name. */
static int find_slurm_job(struct call *call, const char *reference, struct target *ret)
{
	struct slurm_reference parsed;
	const struct job *job;
	int r;

	if (!job_reference_is_slurm(reference, &parsed))
		return 0;
	job = call_find_slurm_job(call, &parsed);
	if (job)
		return find_id(call, job->id, ret);
	r = find_name(call, reference, NO_VALUE) ? call_slurm_job_is_in_history(call, reference) :
						   0;
	if (r <= 0)
		return r;
	return error_set(&call->error, -ENOENT,
			 "job %s is Slurm's, and is over; another job of that name goes by its id",
			 reference);
}

int call_find(struct call *call, const char *reference, bool to_change, struct target *ret)
{
	uint64_t array, index;
	int r = job_reference_is_task(reference, &array, &index) ?
		find_task(call, array, index, ret) :
		find_slurm_job(call, reference, ret);

	if (r == 0)
		r = job_reference_is_id(reference) ?
			find_id(call, strtoull(reference, NULL, 10), ret) :
			find_by_name(call, reference, to_change, ret);
	if (r != 0)
		return MIN(r, 0);
	target_clear(ret);
	*ret = (struct target){};
	return error_set(&call->error, -ENOENT,
			 "there is no job \"%s\"; ballast jobs --all lists them", reference);
}

int call_target(struct call *call, bool to_change, struct target *ret)
{
	const char *reference = NULL;
	int r = call_text(call, "job", JOB_NAME_LIMIT_BYTES, &reference);

	if (r < 0)
		return r;
	if (!reference)
		return error_set(&call->error, -EINVAL, "the request names no job");
	return call_find(call, reference, to_change, ret);
}

struct progress target_progress(const struct target *target)
{
	return target->job ? job_progress(target->job) :
			     submission_progress(target->submission, target->id);
}

struct label target_label(const struct target *target)
{
	const struct submission *submission = target->submission;
	struct job task;

	if (target->job)
		return group_label(&target->job->group);
	task = *submission->model;
	task.group.job = &task;
	if (target->id != task.id)
		task.batch.array_task_id =
			array_index_at(&submission->array, task_position(submission, target->id));
	return group_label(&task.group);
}

int check_owner(struct call *call, const struct target *target)
{
	if (call->uid == 0 || call->uid == target->uid)
		return 0;
	return error_set(&call->error, -EPERM, "%s belongs to %s; only they or root may change it",
			 target_label(target).text,
			 user_name(call->agent->user_names, target->uid).text);
}

int check_changeable(struct call *call, const struct target *target, enum control control)
{
	const struct job *job = target->job;
	int r = check_owner(call, target);

	if (r < 0)
		return r;
	if (job && !job_permits(job, control))
		return error_set(&call->error, -EPERM, "%s %s", target_label(target).text,
				 job->source->objection(call->agent, job, control));
	if (job && group_is_over(&job->group))
		return error_set(&call->error, -ESRCH, "%s is over: %s", target_label(target).text,
				 job_state_names[job->group.state]);
	if (!job && (target->kept || target_progress(target).over))
		return error_set(&call->error, -ESRCH, "%s is over", target_label(target).text);
	return 0;
}

int target_job(struct call *call, const struct target *target, struct job **ret)
{
	*ret = target->job;
	if (target->job)
		return 0;
	if (submission_is_array_of_id(target->submission, target->id))
		return error_set(&call->error, -EINVAL,
				 "%s is an array; name one of its tasks, such as %" PRIu64 "_%u",
				 target_label(target).text, target->id,
				 array_index_at(&target->submission->array, 0));
	return error_set(&call->error, -ENOENT, "%s is not running", target_label(target).text);
}

int call_visible_job(struct call *call, struct job **ret)
{
	AUTO_TARGET struct target target = {};

	return call_target(call, false, &target) ?: target_job(call, &target, ret);
}

int call_own_job(struct call *call, enum control control, struct job **ret)
{
	AUTO_TARGET struct target target = {};

	return call_target(call, true, &target)		 ?:
		check_changeable(call, &target, control) ?:
							   target_job(call, &target, ret);
}
