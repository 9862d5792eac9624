// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Who may have a new job, and what it starts as. */

#include <signal.h>

#include "agent/api/handlers.h"
#include "agent/sources/sources.h"
#include "apply/cgroup.h"
#include "measure/slurm_path.h"
#include "protocol.h"

/* Subordinate uids submit nothing, so all that they have is steps of ballast run. */
static uint64_t steps_of_person(struct agent *agent, uid_t uid)
{
	uint64_t person = person_of(agent->user_names, uid), count = 0;

	if (person == uid)
		return jobs_counted(agent->jobs, uid, false);
	for_each_job(job, agent)
		if (job->source->is_launched && person_of(agent->user_names, job->uid) == person)
			for_each_step(step, job)
				count += !group_is_over(&step->group);
	return count;
}

int check_counts(struct call *call, uint64_t uid, bool new_job)
{
	uint64_t jobs = jobs_counted(call->agent->jobs, NO_VALUE, false);

	if (new_job && jobs >= call->agent->settings->max_jobs)
		return error_set(&call->error, -EUSERS,
				 "the node has %" PRIu64 " jobs, which is its limit (MaxJobs)",
				 jobs);
	if (uid != 0 && steps_of_person(call->agent, uid) >= STEPS_PER_USER)
		return error_set(
			&call->error, -EUSERS,
			"you have %d jobs and steps, which is the limit; an array's waiting "
			"tasks count as one",
			STEPS_PER_USER);
	return 0;
}

/* On v1, Slurm always uses the freezer, and the other hierarchies only if it is told to. */
static bool is_in_slurm_job(pid_t pid)
{
	AUTO_FREE char *cgroup = NULL;

	return cgroup_of_process(pid, "freezer", &cgroup) == 0 &&
		slurm_path_is_inside(cgroup + strlen(CGROUP_ROOT));
}

int check_no_escape(struct call *call, pid_t pid, const char *to)
{
	AUTO_FREE char *limit = NULL;

	if (call->uid == 0)
		return 0;
	if (is_in_slurm_job(pid))
		return error_set(
			&call->error, -EPERM,
			"you are inside a Slurm job, which a ballast job would leave; use srun");
	limit = cgroup_find_limit_left(pid, to);
	if (limit)
		return error_set(&call->error, -EPERM,
				 "you are under the limit in %s, which the job would leave", limit);
	return 0;
}

int check_protect(struct call *call, const struct queue_settings *queue)
{
	if (json_get_bool(call->request, "protect") && call->uid != 0 && !queue->allow_protect)
		return error_set(&call->error, -EPERM,
				 "--protect needs root, or AllowProtect in the queue");
	return 0;
}

int check_inside(struct call *call, const struct job *job)
{
	if (call->uid != 0 && call->uid != job->uid)
		return error_set(&call->error, -EPERM, "you are inside %s, which is another user's",
				 group_label(&job->group).text);
	if (group_is_ending(&job->group))
		return error_set(&call->error, -ESRCH, "%s is ending",
				 group_label(&job->group).text);
	return 0;
}

void job_request_grant(struct group *group, const struct job_request *asked)
{
	group->name = xstrdup(asked->name);
	group->request = asked->request;
	group->request.cpu_freq = asked->request.cpu_freq ? xstrdup(asked->request.cpu_freq) : NULL;
}

static int take_command(struct call *call, struct job *job)
{
	json_t *command = json_object_get(call->request, "command"), *word;
	bool good = json_is_array(command) && json_array_size(command) <= SHOWN_WORDS_LIMIT;
	const char *directory = NULL;
	size_t i, bytes = 0;
	int r = call_text(call, "directory", PATH_MAX, &directory);

	job->directory = directory ? xstrdup(directory) : NULL;
	if (r < 0 || !command || json_is_null(command))
		return r;
	json_array_foreach(command, i, word) {
		good &= json_is_string(word);
		bytes += json_string_length(word);
	}
	if (!good || bytes > SHOWN_COMMAND_LIMIT_BYTES)
		return error_set(&call->error, -EINVAL,
				 "command must be a list of %d texts and %d bytes at most",
				 SHOWN_WORDS_LIMIT, SHOWN_COMMAND_LIMIT_BYTES);
	job->command = json_incref(command);
	return 0;
}

static int take_queue(struct call *call, const struct queue_settings **ret)
{
	const char *name = DEFAULT_QUEUE;
	int r = call_text(call, "queue", JOB_NAME_LIMIT_BYTES, &name);

	if (r < 0)
		return r;
	*ret = settings_find_queue(call->agent->settings, name);
	if (!*ret || (*ret)->removed)
		return error_set(&call->error, -EINVAL, "there is no queue \"%s\" in ballast.conf",
				 name);
	return check_queue_member(call, *ret);
}

int call_new_job(struct call *call, const struct caller *caller, struct job **ret)
{
	struct agent *agent = call->agent;
	const struct queue_settings *queue = NULL;
	struct job_request asked = { .name = "job" };
	AUTO_FREE char *parent = launch_parent_for(agent, call->uid, caller->cgroup);
	struct step *step;
	struct job *job;
	int r = take_queue(call, &queue);

	if (r != 0)
		return r;
	asked.request.time_ns = queue->max_time_ns;
	asked.priority = MIN(0, call->uid ? queue->max_user_priority : 0);
	r = job_request_take(call, queue, true, &asked)				     ?:
		check_protect(call, queue)					     ?:
		(caller->is_in_job ? 0 : check_no_escape(call, caller->pid, parent)) ?:
		check_counts(call, call->uid, true);
	if (r < 0)
		return r;

	job = job_new(0, &run_source, &agent->node->boot_id);
	job->uid = call->uid;
	job->queue = xstrdup(queue->name);
	job->priority = asked.priority;
	launch_set_parent(agent, job, caller->cgroup);
	job_request_grant(&job->group, &asked);
	step = step_new(job, job->next_step++);
	step->group.name = xstrdup(asked.name);
	step->protect = json_get_bool(call->request, "protect");
	sample_allowed_cpus(agent, job);
	r = take_command(call, job)							?:
		call_amount(call, "warn_signal", SIGRTMAX, &step->schedule.warn_signal) ?:
		gpus_check_request(snapshot(agent), job, &call->error)			?:
		frequency_check_job(snapshot(agent), job, &call->error)			?:
		scheduler_check_request(snapshot(agent), &job->group, &job->group.request,
					&call->error);
	if (r != 0)
		job_free(job);
	else
		*ret = job;
	return r;
}

int give_up_if_waiting(struct agent *agent, struct step *step, struct error *error)
{
	struct group *waiting = step_or_job(step);

	if (step->group.cgroup || !step->no_wait || group_is_ending(waiting))
		return 0;
	error_format(error, "%s cannot start now: it %s", group_label(waiting).text,
		     waiting->reason ?: "would have to wait");
	group_terminate(agent, waiting, STATE_CANCELLED, 0,
			"was given up, since it could not start at once");
	return -EBUSY;
}
