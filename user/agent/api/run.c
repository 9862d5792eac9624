// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause

#include <signal.h>

#include "agent/api/handlers.h"
#include "apply/cgroup.h"
#include "base/process.h"
#include "protocol.h"

/* The process that will become the command, and the ballast run that forked it. */
struct applicant {
	struct process leader, client;
	char *cgroup; /* where the leader is now */
	struct step *around; /* whose cgroup that is in; NULL: none */
};

static void applicant_clear(struct applicant *applicant)
{
	process_release(&applicant->leader);
	process_release(&applicant->client);
	free(applicant->cgroup);
}

static int identify(struct call *call, struct applicant *ret)
{
	struct connection *connection = call->connection;
	struct process_facts child, parent;
	pid_t pid;

	ret->leader.pidfd = take_fd(&connection->passed_fd);
	ret->client.pidfd = process_open(connection->pid);
	pid = process_pid(ret->leader.pidfd);
	if (pid == -EBADF)
		return error_set(&call->error, -EINVAL, "run needs a pidfd of the caller's child");
	/* The pidfds come last, to show that /proc described these two and no successors. */
	if (pid < 0 || process_read(pid, &child) < 0 ||
	    process_read(connection->pid, &parent) < 0 ||
	    cgroup_of_process(pid, "memory", &ret->cgroup) < 0 ||
	    process_has_exited(ret->leader.pidfd) || process_has_exited(ret->client.pidfd))
		return error_set(&call->error, -ESRCH, "the process to be run has already ended");
	if (child.parent != connection->pid ||
	    (call->uid != 0 &&
	     (child.real_uid != call->uid || child.effective_uid != call->uid ||
	      child.saved_uid != call->uid)))
		return error_set(&call->error, -EPERM, "process %d is not your own child", pid);
	ret->leader.pid = pid;
	ret->leader.start_ticks = child.start_ticks;
	ret->client.pid = connection->pid;
	ret->client.start_ticks = parent.start_ticks;
	ret->around = launched_step_holding(call->agent->jobs, ret->cgroup);
	return 0;
}

static struct step *step_led_by(const struct job *job, const struct process *leader)
{
	for_each_step(step, job)
		if (!job->of_earlier_boot && !step_is_detached(step) &&
		    step->leader.pid == leader->pid &&
		    step->leader.start_ticks == leader->start_ticks)
			return step;
	return NULL;
}

/* An agent that died before it could reply has stored the step, and the client asks again. */
static struct step *find_earlier_request(struct agent *agent, const struct applicant *applicant)
{
	/* An idle job's command is in its cgroup. */
	const struct step *around = applicant->around;
	struct step *step = around ? step_led_by(around->group.job, &applicant->leader) : NULL;
	struct job *finished;

	for_each_busy_job(job, agent)
		step = step ?: step_led_by(job, &applicant->leader);
	TAILQ_FOREACH(finished, &agent->jobs->finished, link)
		step = step ?: step_led_by(finished, &applicant->leader);
	return step;
}

static int make_job(struct call *call, const struct applicant *from, struct step **ret)
{
	struct job *job = NULL;
	int r = call_new_job(call, &(struct caller){ (pid_t)from->leader.pid, from->cgroup, false },
			     &job);

	if (r != 0)
		return r;
	job->id = store_new_job_id(call->agent);
	job_add(call->agent, job);
	*ret = job_main_step(job);
	return 0;
}

static int check_step(struct call *call, struct job *job, const struct step *around,
		      const struct applicant *from)
{
	static const char *const job_only[] = { "queue", "priority", "cpu_freq" };
	const char *destination = around && around->group.job == job ? NULL :
		job->group.cgroup				     ?:
								       job->parent_cgroup;

	for (size_t i = 0; i < ARRAY_SIZE(job_only); i++)
		if (json_object_get(call->request, job_only[i]) ||
		    json_get_bool(call->request, "pin"))
			return error_set(&call->error, -EINVAL,
					 "this would be a step of %s, and a step has its job's "
					 "queue, priority, cores and frequency",
					 group_label(&job->group).text);
	if (json_get_int(call->request, "gpus") > 0)
		return error_set(&call->error, -EINVAL,
				 "this would be a step of %s, and a step has its job's GPUs",
				 group_label(&job->group).text);
	return check_inside(call, job) ?:
		destination ? check_no_escape(call, (pid_t)from->leader.pid, destination) :
			      0;
}

static int make_step(struct call *call, struct step *around, const struct applicant *from,
		     struct step **ret)
{
	struct job_request asked = { .name = "step", .request.time_ns = NO_VALUE };
	struct job *job = around ? around->group.job : NULL;
	const struct queue_settings *queue;
	uint64_t asked_bytes;
	int r = json_object_get(call->request, "job") ? call_own_job(call, CONTROL_REQUEST, &job) :
							0;

	if (r < 0 || !job)
		return r ?: -EINVAL;
	queue = queue_of(call->agent->settings, job);
	r = check_step(call, job, around, from)		     ?:
		job_request_take(call, queue, false, &asked) ?:
		check_protect(call, queue)		     ?:
							       check_counts(call, call->uid, false);
	if (r < 0)
		return r;
	asked_bytes = asked.request.mem_bytes;
	request_fit_inside(&asked.request, &job->group.request, false);
	if (around && around->group.job == job)
		request_fit_inside(&asked.request, &around->group.request, true);
	r = scheduler_check_request(snapshot(call->agent),
				    &(struct group){ .job = job, .step = job->next_step },
				    &asked.request, &call->error);
	if (r < 0)
		return r;
	job_follow_clock(job);
	job->batch.singled_out |= job_is_offer(job);
	*ret = step_new(job, job->next_step++);
	job_request_grant(&(*ret)->group, &asked);
	if (asked.request.mem_bytes < asked_bytes)
		group_tell(call->agent, &(*ret)->group,
			   "%s gets %s, not %s: that is all there is around it",
			   group_label(&(*ret)->group).text,
			   format_size(asked.request.mem_bytes).text,
			   format_size(asked_bytes).text);
	return 0;
}

void client_tell(struct step *step, const char *text)
{
	connection_send(step->connection, "notice", json_text(text));
}

/* Its cue to run the command. */
void client_tell_started(struct step *step)
{
	AUTO_JSON json_t *message = json_object();

	if (!step->connection)
		return;
	json_put_text(message, "started", step->group.cgroup);
	json_put_u64(message, "threads",
		     step_thread_hint(step->connection->agent->settings, step) ?: NO_VALUE);
	json_object_set_new(message, "gpu_variables",
			    gpu_variables(snapshot(step->connection->agent), step->group.job) ?:
				    json_null());
	if (step->connection->agent->keeps_runtimes)
		json_put_bool(message, "keep_runtimes", true);
	if (step_is_detached(step))
		launch_put_cue(step->connection->agent, step->group.job, message);
	connection_send_object(step->connection, message);
}

static void send_finished(struct connection *connection, struct step *step)
{
	connection_send(connection, "finished", record_of(connection->agent, step_or_job(step)));
}

void client_tell_finished(struct agent *agent, struct step *step)
{
	struct connection *connection = TAKE_PTR(step->connection);

	if (connection) {
		send_finished(connection, step);
		connection_unbind(connection);
	}
}

int bind_client(struct call *call, struct step *step)
{
	struct connection *connection = call->connection;
	AUTO_FREE char *notice = TAKE_PTR(step->unsent_notice);
	struct job *job = step->group.job;

	connection_send(connection, "result",
			json_pack("{s:I, s:I}", "job", (json_int_t)job->id, "step",
				  (json_int_t)step->group.step));
	if (notice)
		connection_send(connection, "notice", json_text(notice));
	if (group_is_over(step_or_job(step))) {
		send_finished(connection, step);
		return CALL_ANSWERED;
	}
	if (step->connection)
		connection_unbind(step->connection);
	step->connection = connection;
	connection->step = step;
	if (group_is_active(&step->group))
		client_tell_started(step);
	return CALL_ANSWERED;
}

static int add_step(struct call *call, struct applicant *applicant, struct step **ret)
{
	struct step *around = applicant->around, *step = NULL;
	uint64_t warn_signal = 0;
	int r = call_amount(call, "warn_signal", SIGRTMAX, &warn_signal);

	if (r < 0)
		return r;
	if (around || json_object_get(call->request, "job"))
		r = make_step(call, around, applicant, &step);
	else
		r = make_job(call, applicant, &step);
	if (r != 0)
		return r;
	step->protect = json_get_bool(call->request, "protect");
	step->no_wait = json_get_bool(call->request, "no_wait");
	step->schedule.warn_signal = warn_signal;
	step->leader = applicant->leader;
	step->client = applicant->client;
	applicant->leader.pidfd = applicant->client.pidfd = -1;
	job_compute_ceilings(snapshot(call->agent), step->group.job);
	r = step_follow(call->agent, step);
	if (r < 0)
		group_terminate(call->agent, &step->group, STATE_FAILED, 0,
				"could not be followed: %s", strerror(-r));
	scheduler_run(call->agent);

	r = give_up_if_waiting(call->agent, step, &call->error);
	if (r < 0)
		return r;
	if (!step->group.cgroup)
		store_save(call->agent, step->group.job);
	*ret = step;
	return 0;
}

int handle_run(struct call *call)
{
	CLEANUP(applicant_clear)
	struct applicant applicant = { .leader.pidfd = -1, .client.pidfd = -1 };
	struct step *step;
	int r;

	if (call->connection->step)
		return error_set(&call->error, -EINVAL, "this connection already has a step");
	r = identify(call, &applicant);
	if (r < 0)
		return r;
	step = find_earlier_request(call->agent, &applicant);
	if (!step)
		r = add_step(call, &applicant, &step);
	return r < 0 ? r : bind_client(call, step);
}

int handle_attach(struct call *call)
{
	uint64_t number = 0;
	struct job *job = NULL;
	struct step *step;
	int r = call_visible_job(call, &job) ?: call_amount(call, "step", WHOLE_JOB, &number);

	if (r < 0)
		return r;
	step = job_find_step(job, number);
	if (!step || step->client.pid != (uint64_t)call->connection->pid ||
	    (call->uid != 0 && call->uid != job->uid) || call->connection->step)
		return error_set(&call->error, -EPERM, "you are not the client of that step");
	return bind_client(call, step);
}

int handle_interrupt(struct call *call)
{
	struct step *step = call->connection->step;
	bool suspended = step && step->group.state == STATE_SUSPENDED;

	call->result = json_pack("{s:b}", "suspended", suspended);
	if (suspended && json_get_bool(call->request, "cancel"))
		group_terminate(call->agent, &step->group, STATE_CANCELLED,
				call->agent->settings->kill_wait_ns,
				"was interrupted while it was suspended");
	return 0;
}
