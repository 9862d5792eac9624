// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "agent/jobs/job.h"

#include <math.h>
#include <sys/epoll.h>

#include "agent/core/work.h"
#include "agent/jobs/idle.h"
#include "apply/systemd.h"

const char *const job_state_names[] = {
	[STATE_WAITING] = "waiting",	 [STATE_RUNNING] = "running",
	[STATE_SUSPENDED] = "suspended", [STATE_COMPLETED] = "completed",
	[STATE_FAILED] = "failed",	 [STATE_OOM] = "oom",
	[STATE_TIMEOUT] = "timeout",	 [STATE_PREEMPTED] = "preempted",
	[STATE_CANCELLED] = "cancelled", NULL,
};

void group_init(struct group *group, struct job *job, uint32_t step)
{
	*group = (struct group){
		.job = job,
		.step = step,
		.request.time_ns = NO_VALUE,
		.limits = { .ceilings = NO_CEILINGS, .given = NO_LIMITS, .written = NO_LIMITS },
		.exit_code = NO_VALUE,
		.reported_status = NO_VALUE,
		.submit_time_ns = realtime_ns(),
		.start_time_ns = NO_VALUE,
		.end_time_ns = NO_VALUE,
		.usage = { .io = NO_IO_USAGE,
			   .oom_pid = NO_VALUE,
			   .leader_status = NO_VALUE,
			   .leader_exit_ns = NO_VALUE },
		.cpu_load = NAN,
	};
}

void group_clear(struct group *group)
{
	work_abandon(&group->limits.work);
	write_watch_stop(&group->limits.watch);
	free(group->limits.basis);
	free(group->name);
	free(group->cgroup);
	free(group->request.cpu_freq);
	free(group->reason);
}

struct job *job_new(uint64_t id, const struct job_source *source, const struct boot_id *boot)
{
	struct job *job = xcalloc(1, sizeof(*job));

	*job = (struct job){ .id = id,
			     .source = source,
			     .energy_joules = NAN,
			     .gpus = NO_GPUS,
			     .batch = { .array_job_id = NO_VALUE,
					.array_task_id = NO_VALUE,
					.begin_time_ns = NO_VALUE },
			     .boot_id = xstrdup(boot->text),
			     .boot_time_ns = boot_time_ns() };
	if (source->data_size)
		job->source_data =
			memcpy(xcalloc(1, source->data_size), source->defaults, source->data_size);
	group_init(&job->group, job, WHOLE_JOB);
	TAILQ_INIT(&job->steps);
	return job;
}

static char *copy_of(const char *text)
{
	return text ? xstrdup(text) : NULL;
}

struct job *job_copy_request(const struct job *job, uint64_t id, const struct boot_id *boot)
{
	const struct step *command = TAILQ_FIRST(&job->steps);
	struct job *copy = job_new(id, job->source, boot);
	struct step *step = step_new(copy, copy->next_step++);

	copy->uid = job->uid;
	copy->queue = xstrdup(job->queue);
	copy->priority = job->priority;
	copy->parent_cgroup = xstrdup(job->parent_cgroup);
	copy->limited_by_administrator = job->limited_by_administrator;
	copy->command = json_incref(job->command);
	copy->directory = copy_of(job->directory);
	copy->batch = (struct job_batch){ .submitted = true,
					  .array_job_id = job->batch.array_job_id,
					  .array_task_id = job->batch.array_task_id,
					  .output = copy_of(job->batch.output),
					  .error_output = copy_of(job->batch.error_output),
					  .dependency = copy_of(job->batch.dependency),
					  .begin_time_ns = job->batch.begin_time_ns,
					  .requeue = job->batch.requeue,
					  .requeues = job->batch.requeues,
					  .singled_out = job->batch.singled_out };
	copy->group.name = xstrdup(job->group.name);
	copy->group.request = job->group.request;
	copy->group.request.cpu_freq = copy_of(job->group.request.cpu_freq);
	copy->group.submit_time_ns = step->group.submit_time_ns = job->group.submit_time_ns;
	step->group.name = xstrdup(command->group.name);
	step->protect = command->protect;
	step->schedule.warn_signal = command->schedule.warn_signal;
	return copy;
}

void job_wake(struct job *job)
{
	job_mark_busy(job);
	if (job->timer)
		timer_set(job->timer, 0);
}

void followed_free(struct followed_cgroup *followed)
{
	LIST_REMOVE(followed, link);
	work_abandon(&followed->work);
	free(followed->cgroup);
	free(followed);
}

void job_free(struct job *job)
{
	for (struct followed_cgroup *each = LIST_FIRST(&job->following.cgroups), *next; each;
	     each = next) {
		next = LIST_NEXT(each, link);
		followed_free(each);
	}
	work_abandon(&job->following.returning);
	json_decref(job->following.paths);
	json_decref(job->following.daemons);
	for (struct step *step = TAILQ_FIRST(&job->steps), *next; step; step = next) {
		next = TAILQ_NEXT(step, link);
		step_free(step);
	}
	timer_free(job->timer);
	group_clear(&job->group);
	free(job->boot_id);
	free(job->queue);
	json_decref(job->command);
	json_decref(job->labels);
	free(job->directory);
	free(job->batch.output);
	free(job->batch.error_output);
	free(job->batch.dependency);
	for (const struct field *field = job->source->fields; field && field->type; field++)
		if (field->type == FIELD_TEXT && field->holder == IN_SOURCE_DATA)
			free(*(char **)field_in(field, &job->group));
	free(job->source_data);
	free(job->managers_cpus);
	free(job->allowed_cpus);
	free(job->parent_cgroup);
	free(job->own_cpus);
	free(job->affinity);
	free(job->delays.clues);
	free(job->written_cpuset);
	json_decref(job->gpus.allocated);
	json_decref(job->gpus.opened);
	json_decref(job->gpus.used);
	json_decref(job->gpus.checkpoint.processes);
	free(job);
}

struct step *step_new(struct job *job, uint32_t number)
{
	struct step *step = xcalloc(1, sizeof(*step));

	job_mark_busy(job);
	group_init(&step->group, job, number);
	step->leader.pidfd = step->client.pidfd = -1;
	TAILQ_INSERT_TAIL(&job->steps, step, link);
	return step;
}

void process_release(struct process *process)
{
	/* Closing would not do that, since the client has the same open file. */
	if (process->exits_fd)
		epoll_ctl(process->exits_fd, EPOLL_CTL_DEL, process->pidfd, NULL);
	process->exits_fd = 0;
	close_and_reset(&process->pidfd);
}

void step_free(struct step *step)
{
	TAILQ_REMOVE(&step->group.job->steps, step, link);
	work_abandon(&step->launch);
	host.systemd->abandon(&step->scope_call);
	process_release(&step->leader);
	process_release(&step->client);
	group_clear(&step->group);
	free(step->unsent_notice);
	free(step->schedule.waits_for);
	free(step);
}

struct step *job_find_step(const struct job *job, uint64_t number)
{
	for_each_step(step, job)
		if (step->group.step == number)
			return step;
	return NULL;
}

static void shift_times(struct group *group, int64_t by_ns)
{
	uint64_t *const times[] = { &group->submit_time_ns, &group->start_time_ns,
				    &group->end_time_ns };

	for (size_t i = 0; i < ARRAY_SIZE(times); i++)
		if (*times[i] != NO_VALUE)
			*times[i] = MAX((int64_t)*times[i] + by_ns, 0);
}

void job_follow_clock(struct job *job)
{
	int64_t step_ns = boot_time_ns() - job->boot_time_ns;

	if (llabs(step_ns) < CLOCK_STEP_NS || job->of_earlier_boot)
		return;
	for_each_group(group, job)
		shift_times(group, step_ns);
	job->boot_time_ns += step_ns;
	job_mark_unsaved(job);
}

void group_set_state(struct group *group, enum job_state state, uint64_t now)
{
	uint64_t real_time_ns = realtime_ns() - subtract_or_zero(monotonic_ns(), now);

	if (group->state == state)
		return;
	job_mark_busy(group->job);
	job_follow_clock(group->job);
	group->ran_ns = group_elapsed_ns(group, now);
	if (state == STATE_RUNNING)
		group->running_since_ns = now;
	if (state == STATE_RUNNING && group->state == STATE_WAITING) {
		group->start_time_ns = real_time_ns;
		group->rates.tick_ns = now;
	}
	group->state = state;
	if (group_is_over(group))
		group->end_time_ns = real_time_ns;
	job_mark_unsaved(group->job);
}

void group_set_reason(struct group *group, const char *format, ...)
{
	REPLACE_PTR(group->reason, format_arguments(format));
}

void group_clear_reason(struct group *group)
{
	free(TAKE_PTR(group->reason));
}

static bool stands_for_job(const struct group *group)
{
	return group->step == WHOLE_JOB || group->step == 0;
}

struct label group_reference(const struct group *group)
{
	const struct job *job = group->job;
	struct label label;

	if (job->source->reference)
		return job->source->reference(group);
	if (!stands_for_job(group))
		snprintf(label.text, sizeof(label.text), "%" PRIu64 ".%u", job->id, group->step);
	else if (job->batch.array_task_id != NO_VALUE)
		snprintf(label.text, sizeof(label.text), "%" PRIu64 "_%u", job->batch.array_job_id,
			 (unsigned)job->batch.array_task_id);
	else
		snprintf(label.text, sizeof(label.text), "%" PRIu64, job->id);
	return label;
}

void json_put_job_reference(json_t *object, const struct job *job)
{
	if (job && job->source->reference)
		json_put_text(object, "job_reference", group_reference(&job->group).text);
}

struct label group_label(const struct group *group)
{
	const struct job *job = group->job;
	struct label label;
	const char *name;

	if (!job) {
		snprintf(label.text, sizeof(label.text), "%.64s",
			 group->name ?: "all jobs together");
		return label;
	}
	if (job->source->title)
		name = job->source->title(job);
	else
		name = stands_for_job(group) ? job->group.name : group->name;
	snprintf(label.text, sizeof(label.text), "%s %.39s%s%.64s%s",
		 stands_for_job(group) ? "job" : "step", group_reference(group).text,
		 name ? " (" : "", name ?: "", name ? ")" : "");
	return label;
}
