/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* One handler for each request. See docs/reference/protocol.md. */

#include "agent/api/server.h"
#include "agent/loop/cluster.h"
#include "agent/report/report.h"
#include "base/json_take.h"
#include "base/units.h"

/* A handler returns 0 to send `result`, a negative errno to refuse, or CALL_ANSWERED. */
struct call {
	struct agent *agent;
	struct connection *connection;
	uid_t uid;
	bool sees_all; /* users' jobs, and not only their own */
	const json_t *request;
	json_t *result;
	uint64_t retry_ns; /* if set, the result is worth making again by then, with more names */
	unsigned kept_reads; /* of submissions' files */
	struct error error;
};

#define CALL_ANSWERED 1 /* the handler has replied itself, or will */

/* As in base/json_take.h, for the call's own request and error. */
#define call_integer(call, ...) json_take_integer((call)->request, __VA_ARGS__, &(call)->error)
#define call_amount(call, ...) json_take_amount((call)->request, __VA_ARGS__, &(call)->error)
#define call_number(call, ...) json_take_number((call)->request, __VA_ARGS__, &(call)->error)
#define call_text(call, ...) json_take_text((call)->request, __VA_ARGS__, &(call)->error)

static inline struct user_name caller_name(const struct call *call)
{
	return user_name(call->agent->user_names, call->uid);
}

/* call.c. What a reference names: a job, or failing that an array or a task that has no job. */
struct target {
	uint64_t id, uid;
	struct job *job;
	struct submission *submission; /* if that is live; without a job, also if it is kept */
	struct submission *kept; /* the same, if it was read for this call */
};

static inline void target_clear(struct target *target)
{
	submission_free(&target->kept);
}

#define AUTO_TARGET CLEANUP(target_clear)

/* Among those that the caller may see. `to_change`, a name goes to their own job before another's.
 */
int call_find(struct call *call, const char *reference, bool to_change, struct target *ret);

/* The same, by the `job` field. */
int call_target(struct call *call, bool to_change, struct target *ret);
struct progress target_progress(const struct target *target);
struct label target_label(const struct target *target);
int check_owner(struct call *call, const struct target *target);

/* Whether the caller may change it so: it is theirs, and not over. */
int check_changeable(struct call *call, const struct target *target, enum control control);

/* For what only a job can do. */
int target_job(struct call *call, const struct target *target, struct job **ret);
int call_visible_job(struct call *call, struct job **ret);
int call_own_job(struct call *call, enum control control, struct job **ret);

/* The client's words go in a field of their own, where they cannot widen what it may see. */
static inline json_t *call_message_for_helper(const struct call *call, const json_t *request)
{
	json_t *message = json_pack("{s:O, s:I, s:b}", "request", request, "uid",
				    (json_int_t)call->uid, "sees_all", call->sees_all);

	if (call->connection->holdings->person != call->uid)
		json_put_u64(message, "person", call->connection->holdings->person);
	return message;
}

/* slurm_reference.c. The newest run of that job which the caller may see, or NULL. */
struct job *call_find_slurm_job(struct call *call, const struct slurm_reference *reference);

/*
 * Returns 1 if history has such a job of Slurm's, and 0 if not or if it cannot say. -EAGAIN has the
 * request tried again when it has.
 */
int call_slurm_job_is_in_history(struct call *call, const char *reference);

/* If the `job` field ends in one of Slurm's steps, gives that step's own number. */
int call_slurm_step(struct call *call, struct job *job, bool live, uint64_t *number);

/* requests.c has the table of the handlers below. */
request_handler request_serve;

/* queries.c, queue_status.c, plan.c, tasks.c and history.c only look. */
int handle_status(struct call *call);
int handle_jobs(struct call *call);
int handle_cpus(struct call *call);
int handle_events(struct call *call);
int handle_totals(struct call *call);
int handle_plan_preempt(struct call *call);
int handle_tasks(struct call *call);
int handle_show(struct call *call);
int handle_wait(struct call *call);
int handle_history(struct call *call);
int handle_usage(struct call *call);
int handle_report(struct call *call);
void publish_event(struct agent *agent, uint64_t uid, const char *line);

/* forgive.c */
int handle_forgive(struct call *call);

/* reload.c. The second answers all who asked before the latest reload began. */
struct diagnostics;
int handle_reload(struct call *call);
void server_answer_reload(struct agent *agent, const struct diagnostics *diagnostics,
			  const struct error *failure);

/* gpus.c */
int handle_gpus(struct call *call);
json_t *gpu_records(struct call *call, bool with_processes);

/* Adds `free`, `outside` and `queues`. */
void put_queue_status(json_t *status, struct call *call);

/* guard.c */
json_t *guard_status(struct call *call);

/* run.c: a new job or step, finding it again, and a Ctrl-C that a frozen command cannot act on. */
int handle_run(struct call *call);
int handle_attach(struct call *call);
int handle_interrupt(struct call *call);
/* Replies, and catches the client up with what has happened to its step. */
int bind_client(struct call *call, struct step *step);
void client_tell(struct step *step, const char *text);
void client_tell_started(struct step *step);
void client_tell_finished(struct agent *agent, struct step *step);

/* new_job.c: what `run` and `submit` have in common. */
struct caller {
	pid_t pid; /* of the process that would leave its limits behind */
	const char *cgroup; /* where that is */
	bool is_in_job; /* whose limits any other job of its user's is free of too */
};

int check_counts(struct call *call, uint64_t uid, bool new_job);
int check_no_escape(struct call *call, pid_t pid, const char *to);
int check_protect(struct call *call, const struct queue_settings *queue);

/* Whether the caller may start anything from inside that job. */
int check_inside(struct call *call, const struct job *job);

/* The job that the call asks for, with its command's step. It has no id, and is in no list. */
int call_new_job(struct call *call, const struct caller *caller, struct job **ret);

/* For --no-wait, after a round: ends the step unless it has been admitted. */
int give_up_if_waiting(struct agent *agent, struct step *step, struct error *error);

/* submit.c */
int handle_submit(struct call *call);
int handle_submit_part(struct call *call);
int handle_rerun(struct call *call);
void submit_saved(struct agent *agent, struct submission *submission, const struct error *failure);

/* launch.c: what ballast-launch says, as root before the job starts and as its user if that fails.
 */
int handle_launch(struct call *call);
int handle_launch_failed(struct call *call);

/* launch_cue.c adds to a `started` message. */
void launch_put_cue(struct agent *agent, struct job *job, json_t *message);

/* job_request.c: what a caller of `run` or `update` asks for, and whether they may. */
struct job_request {
	struct request request; /* its cpu_freq is not owned */
	const char *name;
	int64_t priority;
};

/* Gives the group that name and request. */
void job_request_grant(struct group *group, const struct job_request *asked);

int check_queue_member(struct call *call, const struct queue_settings *queue);

/*
 * Overwrites the parts that the call gives, and checks the result against the queue and against
 * what this node can enforce. Root is held only to the latter. `needs_memory` applies DefaultMem.
 */
int job_request_take(struct call *call, const struct queue_settings *queue, bool needs_memory,
		     struct job_request *asked);

/* change.c: changes the job or step that the call names, and replies once the kernel has. */
typedef int change_handler(struct call *call, struct group *group);
change_handler handle_suspend, handle_resume, handle_cancel;
int call_change(struct call *call, enum control control, change_handler *change);

/* update.c. The second is for all the tasks of an array. */
change_handler handle_update;
int update_array(struct call *call, struct submission *array);

/* power.c and grant.c */
int handle_power(struct call *call);
int handle_power_cap(struct call *call);
int handle_power_calibrate(struct call *call);
int handle_grant(struct call *call);

/* The part of the `power` reply that is cheap enough for every status. */
json_t *power_summary(struct agent *agent);

/* Adds the floor, the maximum and the demand by priority, none of them past that many watts. */
void power_put_demand(json_t *reply, struct agent *agent, double most_watts);

/* recording.c */
int handle_recorded(struct call *call);

/* slurm.c: what spank_ballast.so says around a step's tasks, and before it sets a frequency. */
int handle_slurm_start(struct call *call);
int handle_slurm_end(struct call *call);
int handle_slurm_frequency(struct call *call);
