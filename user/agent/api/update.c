// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "agent/api/handlers.h"
#include "apply/limit_table.h"

static int check_update(struct call *call, struct group *group, const struct job_request *asked)
{
	const struct request *request = &asked->request;
	struct job *job = group->job;
	uint64_t job_bytes = job->group.request.mem_bytes;

	if (request->cpu_freq != group->request.cpu_freq ||
	    (group->request.cpu_freq && request->cpus != group->request.cpus))
		return error_set(&call->error, -EINVAL,
				 "the frequency of a job, and the CPUs that go with it, are fixed "
				 "at its start");
	if (request->pin != group->request.pin ||
	    (request->pin && group->cgroup && request->cpus != group->request.cpus))
		return error_set(&call->error, -EINVAL,
				 "whether a job is pinned cannot be changed, nor can --cpus once a "
				 "pinned job has started; run it again");
	if (request->gpus != group->request.gpus)
		return error_set(&call->error, -EINVAL,
				 "the number of a job's GPUs cannot be changed; run it again");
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

static void record_update(struct call *call, struct group *group, const struct job_request *asked)
{
	const struct request *old = &group->request, *new = &asked->request;
	struct job *job = group->job;

	record_amount_change(call, group, "memory", old->mem_bytes ?: NO_VALUE,
			     new->mem_bytes ?: NO_VALUE, format_size);
	record_amount_change(call, group, "time limit", old->time_ns, new->time_ns,
			     format_duration);
	record_number_change(call, group, "CPUs", old->cpus, new->cpus);
	record_amount_change(call, group, "task limit", old->tasks_max ?: NO_VALUE,
			     new->tasks_max ?: NO_VALUE, limit_kinds[LIMIT_TASKS].format);
	record_number_change(call, group, "priority", (double)job->priority,
			     (double)asked->priority);
	if (asked->name != group->name)
		record_change(call, group, "name", json_text(group->name), json_text(asked->name),
			      group->name, asked->name);
}

static void set_request(struct call *call, struct group *group, const struct job_request *asked)
{
	const struct request *old = &group->request, *new = &asked->request;
	struct job *job = group->job;
	char *cpu_freq = old->cpu_freq;

	REPLACE_PTR(group->name, xstrdup(asked->name));
	if (old->mem_bytes != new->mem_bytes)
		group->limits.high_lifted = false;
	job->limited_by_administrator |= call->uid != job->uid && request_exceeds(old, new);
	job->limited_by_administrator |= call->uid != job->uid && asked->priority < job->priority;
	job->priority = asked->priority;
	group->request = *new;
	group->request.cpu_freq = cpu_freq;
}

static void apply_update(struct call *call, struct group *group, const struct job_request *asked)
{
	struct job *job = group->job;

	set_request(call, group, asked);
	sample_job(call->agent, job);
	group->limits.force = json_get_bool(call->request, "force");
	group->limits.retry_ns = 0;
	store_save(call->agent, job); /* so that the next agent would finish the change */
	limits_refresh(call->agent, job);
	scheduler_wake(call->agent);
}

static int take_update(struct call *call, struct group *group, struct job_request *ret)
{
	const struct queue_settings *queue = queue_of(call->agent->settings, group->job);
	/* A job from before there was a DefaultMem is not given one by some other update. */
	bool had_memory = group->step == WHOLE_JOB && group->request.mem_bytes;

	*ret = (struct job_request){ group->request, group->name, group->job->priority };
	return job_request_take(call, queue, had_memory, ret) ?: check_update(call, group, ret);
}

/* A single job's submission follows it, for a reboot and for rerun. */
static void follow_update(struct call *call, struct job *job)
{
	struct submission *submission = job->batch.submission;

	if (submission_is_array(submission))
		return;
	set_request(call, &submission->model->group,
		    &(struct job_request){ job->group.request, job->group.name, job->priority });
	spool_save(call->agent, submission);
}

int handle_update(struct call *call, struct group *group)
{
	struct job *job = group->job;
	struct job_request asked;
	int r = take_update(call, group, &asked);

	if (group_is_launching(group) || group_is_ending(group))
		return error_set(&call->error, -EBUSY, "%s is just %s", group_label(group).text,
				 group_is_ending(group) ? "ending" : "starting; try again");
	if (r < 0)
		return r;
	job->batch.singled_out |= job_is_offer(job);
	record_update(call, group, &asked);
	apply_update(call, group, &asked);
	if (job->batch.submission && group->step == WHOLE_JOB)
		follow_update(call, job);
	return 0;
}

/* Each could grow only into what is free, so those that have started keep their size. */
static int take_task_update(struct call *call, struct job *task, struct job_request *ret)
{
	AUTO_JSON json_t *request = json_copy((json_t *)call->request);
	const json_t *own_request = call->request;
	int r;

	if (task->group.cgroup) {
		json_object_del(request, "mem_bytes");
		json_object_del(request, "cpus");
	}
	call->request = request;
	r = take_update(call, &task->group, ret);
	call->request = own_request;
	return r;
}

int update_array(struct call *call, struct submission *array)
{
	struct group *whole = &array->model->group;
	struct job_request asked, of_task;
	int r = take_update(call, whole, &asked);

	for_each_task(task, array)
		if (r == 0 && !group_is_ending(&task->group))
			r = take_task_update(call, task, &of_task);
	if (r != 0)
		return r;
	record_update(call, whole, &asked);
	set_request(call, whole, &asked);
	for_each_task(task, array)
		if (!group_is_ending(&task->group) && take_task_update(call, task, &of_task) == 0)
			apply_update(call, &task->group, &of_task);
	submission_changed(call->agent, array);
	return 0;
}
