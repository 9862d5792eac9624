/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* One handler for each request. See docs/protocol.md. */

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
	struct error error;
};

#define CALL_ANSWERED 1 /* the handler has replied itself, or will */

/* As in base/json_take.h, for the call's own request and error. */
#define call_integer(call, ...) json_take_integer((call)->request, __VA_ARGS__, &(call)->error)
#define call_amount(call, ...) json_take_amount((call)->request, __VA_ARGS__, &(call)->error)
#define call_number(call, ...) json_take_number((call)->request, __VA_ARGS__, &(call)->error)
#define call_text(call, ...) json_take_text((call)->request, __VA_ARGS__, &(call)->error)

/* The job that the `job` field names: one that the caller may see, or a live one that they may
 * change. */
int call_visible_job(struct call *call, struct job **ret);
int call_own_job(struct call *call, enum control control, struct job **ret);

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
int handle_history(struct call *call);
int handle_report(struct call *call);
void publish_event(struct agent *agent, uint64_t uid, const char *line);

/* Adds `free`, `outside` and `queues`. */
void put_queue_status(json_t *status, struct call *call);

/* run.c: a new job or step, finding it again, and a Ctrl-C that a frozen command cannot act on. */
int handle_run(struct call *call);
int handle_attach(struct call *call);
int handle_interrupt(struct call *call);
void client_tell(struct step *step, const char *text);
void client_tell_started(struct step *step);
void client_tell_finished(struct agent *agent, struct step *step);

/* job_request.c: what a caller of `run` or `update` asks for, and whether they may. */
struct job_request {
	struct request request; /* its cpu_freq is not owned */
	const char *name;
	int64_t priority;
};

int check_queue_member(struct call *call, const struct queue_settings *queue);

/*
 * Overwrites the parts that the call gives, and checks the result against the queue and against
 * what this node can enforce. Root is held only to the latter. `needs_memory` applies DefaultMem.
 */
int job_request_take(struct call *call, const struct queue_settings *queue, bool needs_memory,
		     struct job_request *asked);

/* change.c: changes the job or step that the call names, and replies once the kernel has. */
typedef int change_handler(struct call *call, struct group *group);
change_handler handle_update, handle_suspend, handle_resume, handle_cancel;
int call_change(struct call *call, enum control control, change_handler *change);

/* power.c and grant.c */
int handle_power(struct call *call);
int handle_power_cap(struct call *call);
int handle_power_calibrate(struct call *call);
int handle_grant(struct call *call);

/* The part of the `power` reply that is cheap enough for every status. */
json_t *power_summary(struct agent *agent);

/* Adds the floor, the maximum and the demand by priority, none of them past that many watts. */
void power_put_demand(json_t *reply, struct agent *agent, double most_watts);

/* slurm.c: what spank_ballast.so says around a step's tasks, and before it sets a frequency. */
int handle_slurm_start(struct call *call);
int handle_slurm_end(struct call *call);
int handle_slurm_frequency(struct call *call);
