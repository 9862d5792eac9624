// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause

#include "agent/api/handlers.h"

static struct user_name caller_name(const struct call *call)
{
	return user_name(call->agent->user_names, call->uid);
}

int call_change(struct call *call, enum control control, change_handler *change)
{
	uint64_t number = 0;
	struct job *job = NULL;
	struct group *group;
	struct step *step;
	int r = call_own_job(call, control, &job) ?: call_amount(call, "step", WHOLE_JOB, &number);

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

static int check_update(struct call *call, struct group *group, const struct job_request *asked)
{
	const struct request *request = &asked->request;
	struct job *job = group->job;
	uint64_t job_bytes = job->group.request.mem_bytes;

	if (group_is_launching(group) || group_is_ending(group))
		return error_set(&call->error, -EBUSY, "%s is just %s", group_label(group).text,
				 group_is_ending(group) ? "ending" : "starting; try again");
	if (request->cpu_freq != group->request.cpu_freq ||
	    (group->request.cpu_freq && request->cpus != group->request.cpus))
		return error_set(&call->error, -EINVAL,
				 "the frequency of a job, and the CPUs that go with it, are fixed "
				 "at its start");
	if (call->uid != 0 && job->limited_by_administrator &&
	    (request_exceeds(request, &group->request) || asked->priority > job->priority))
		return error_set(&call->error, -EPERM,
				 "root has set the limits of %s, so you may only lower them",
				 group_label(group).text);
	if (group->step != WHOLE_JOB && asked->priority != job->priority)
		return error_set(&call->error, -EINVAL, "a step has its job's priority");
	if (group->step != WHOLE_JOB && job_bytes && request->mem_bytes > job_bytes)
		return error_set(&call->error, -EINVAL, "a step cannot have more than its job's %s",
				 format_size(job_bytes).text);
	if (group->step != WHOLE_JOB && job->group.request.cpus > 0 &&
	    request->cpus > MAX(job->group.request.cpus, group->request.cpus))
		return error_set(&call->error, -EINVAL,
				 "a step cannot have more than its job's --cpus %g",
				 job->group.request.cpus);
	return scheduler_check_request(snapshot(call->agent), group, request, &call->error) ?:
		scheduler_check_growth(call->agent->scheduler, snapshot(call->agent), group,
				       request, call->uid != job->uid, &call->error);
}

static void record_change(struct call *call, struct group *group, const char *what, json_t *from,
			  json_t *to, const char *from_text, const char *to_text)
{
	event_record(
		call->agent,
		(struct event){ "update", group, call->uid != group->job->uid, what, from, to },
		"%s changes the %s of %s from %s to %s", caller_name(call).text, what,
		group_label(group).text, from_text, to_text);
}

static void record_number_change(struct call *call, struct group *group, const char *what,
				 double from, double to)
{
	AUTO_FREE char *from_text = xasprintf("%g", from), *to_text = xasprintf("%g", to);

	if (from != to)
		record_change(call, group, what, json_real(from), json_real(to), from_text,
			      to_text);
}

static void record_amount_change(struct call *call, struct group *group, const char *what,
				 uint64_t from, uint64_t to, struct short_text (*format)(uint64_t))
{
	if (from != to)
		record_change(call, group, what, event_value(from), event_value(to),
			      from == NO_VALUE ? "none" : format(from).text,
			      to == NO_VALUE ? "none" : format(to).text);
}

static void apply_update(struct call *call, struct group *group, const struct job_request *asked)
{
	const struct request *old = &group->request, *new = &asked->request;
	struct job *job = group->job;

	record_amount_change(call, group, "memory", old->mem_bytes ?: NO_VALUE,
			     new->mem_bytes ?: NO_VALUE, format_size);
	record_amount_change(call, group, "time limit", old->time_ns, new->time_ns,
			     format_duration);
	record_number_change(call, group, "CPUs", old->cpus, new->cpus);
	record_number_change(call, group, "priority", (double)job->priority,
			     (double)asked->priority);
	if (asked->name != group->name) {
		record_change(call, group, "name", json_text(group->name), json_text(asked->name),
			      group->name, asked->name);
		REPLACE_PTR(group->name, xstrdup(asked->name));
	}
	if (old->mem_bytes != new->mem_bytes)
		group->limits.high_lifted = false;
	job->limited_by_administrator |= call->uid != job->uid && request_exceeds(old, new);
	job->limited_by_administrator |= call->uid != job->uid && asked->priority < job->priority;
	job->priority = asked->priority;
	group->request = *new;

	sample_job(call->agent, job);
	group->limits.force = json_get_bool(call->request, "force");
	group->limits.retry_ns = 0;
	store_save(call->agent, job); /* so that the next agent would finish the change */
	limits_refresh(call->agent, job);
	scheduler_wake(call->agent);
}

int handle_update(struct call *call, struct group *group)
{
	const struct queue_settings *queue = queue_of(call->agent->settings, group->job);
	struct job_request asked = { group->request, group->name, group->job->priority };
	/* A job from before there was a DefaultMem is not given one by some other update. */
	bool had_memory = group->step == WHOLE_JOB && group->request.mem_bytes;
	int r = job_request_take(call, queue, had_memory, &asked);

	r = r ?: check_update(call, group, &asked);
	if (r >= 0)
		apply_update(call, group, &asked);
	return r;
}

int handle_suspend(struct call *call, struct group *group)
{
	if (!group_is_active(group) || group_is_ending(group))
		return error_set(&call->error, -EBUSY, "%s is %s, so there is nothing to suspend",
				 group_label(group).text,
				 group_is_ending(group) ? "ending" : "waiting");
	group_hold(call->agent, group,
		   call->uid == group->job->uid ? HOLD_OWNER : HOLD_ADMINISTRATOR,
		   "by %s, until ballast resume %" PRIu64, caller_name(call).text, group->job->id);
	return 0;
}

int handle_resume(struct call *call, struct group *group)
{
	uint64_t releasable = HOLD_OWNER | (call->uid == 0 ? HOLD_ADMINISTRATOR : 0);
	AUTO_FREE char *why = xasprintf("resumed by %s", caller_name(call).text);

	if (group->holds && !(group->holds & ~releasable))
		power_book_job(call->agent->power, snapshot(call->agent), group->job);
	group_release(call->agent, group, releasable, why);
	if (group->holds & HOLD_ADMINISTRATOR)
		return error_set(&call->error, -EPERM,
				 "root suspended %s, so only root may resume it",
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
