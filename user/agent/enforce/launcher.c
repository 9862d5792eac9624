// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * Gets an admitted job that was submitted its process. Several launchers may be started for it, as
 * across a crash, but only the first to report is taken, and it runs nothing until the job is
 * marked on disk as started.
 */

#include <signal.h>

#include "agent/core/work.h"
#include "agent/enforce/enforce.h"
#include "agent/enforce/unit.h"
#include "agent/jobs/spool.h"
#include "base/process.h"
#include "protocol.h"

#define REPORT_PATIENCE_NS (60 * NS_PER_SEC)

/* Nothing has been made for it yet, and only its admission is taken back. */
static void return_to_queue(struct agent *agent, struct step *step)
{
	struct job *job = step->group.job;

	process_signal(step->leader.pidfd, SIGKILL);
	process_release(&step->leader);
	step->leader.pid = step->leader.start_ticks = 0;
	job->batch.launcher_due_ns = job->batch.claim_serial = 0;
	free(TAKE_PTR(step->group.cgroup));
	free(TAKE_PTR(job->group.cgroup));
	job->group.limits.has_own_cpus = false;
	if (job->own_cpus) {
		free(TAKE_PTR(job->own_cpus));
		agent->notify->cpus_changed(agent);
	}
	job_mark_unsaved(job);
	job_wake(job);
	agent->notify->capacity_changed(agent);
}

void launcher_give_up(struct agent *agent, struct step *step, const char *why)
{
	struct job *job = step->group.job;
	struct submission *submission = job->batch.submission;

	if (job->batch.claim_serial)
		marks_set(&submission->marks, task_position(submission, job->id),
			  mark_of_job(STATE_WAITING, job));
	return_to_queue(agent, step);
	REPLACE_PTR(submission->start_failure, xasprintf("waits to be tried again: %s", why));
	job_defer(job, submission->start_failure);
	if (backoff_is_due(&submission->retry, monotonic_ns()))
		event_record(agent, (struct event){ .type = "error", .group = &job->group },
			     "%s %s", group_label(&job->group).text, submission->start_failure);
	agent->next_retry_ns = MIN(agent->next_retry_ns, submission->retry.next_ns);
}

static void on_spawned(struct agent *agent, void *owner, void *data, int r,
		       const struct error *error)
{
	struct step *step = owner;

	job_wake(step->group.job);
	if (step->leader.pid || group_is_ending(&step->group))
		return;
	if (r < 0 && r != -EEXIST)
		launcher_give_up(agent, step, error->text);
	else
		step->group.job->batch.launcher_due_ns = monotonic_ns() + REPORT_PATIENCE_NS;
}

static void on_service_started(void *context, void *owner, const struct systemd_request *request,
			       int r, const struct error *error)
{
	on_spawned(context, owner, NULL, r, error);
}

static int spawn(void *id, struct error *error)
{
	return host.processes->spawn_detached((char *const[]){ LAUNCHER, "--detach", id, NULL },
					      error);
}

static void start_launcher(struct agent *agent, struct step *step)
{
	static const struct work_steps steps = { LANE_LAUNCH, spawn, on_spawned, free };
	const struct job *job = step->group.job;
	struct systemd_request request = { SYSTEMD_START_LAUNCHER, .job = job->id };

	if (agent->node->under_systemd) {
		unit_describe(job, &request);
		host.systemd->call(agent->systemd, &step->scope_call, &request, on_service_started,
				   step);
	} else {
		work_start(agent, &step->launch, &steps, step, xasprintf("%" PRIu64, job->id));
	}
}

static bool is_claimed(struct agent *agent, struct job *job)
{
	struct submission *submission = job->batch.submission;

	if (!job->batch.claim_serial) {
		marks_set(&submission->marks, task_position(submission, job->id),
			  mark_of_job(STATE_RUNNING, job));
		spool_save(agent, submission);
		job->batch.claim_serial = submission->serial;
	}
	return submission->saved_serial >= job->batch.claim_serial;
}

bool launcher_is_ready(struct agent *agent, struct step *step)
{
	struct job *job = step->group.job;
	struct job_batch *batch = &job->batch;

	/* Until systemd has answered, it may still move the process. */
	if (step->scope_call || step->launch || !batch->submission || group_is_ending(&step->group))
		return false;
	if (step->leader.pid)
		batch->has_launcher = is_claimed(agent, job);
	else if (!batch->launcher_due_ns)
		start_launcher(agent, step);
	else if (monotonic_ns() >= batch->launcher_due_ns)
		launcher_give_up(agent, step, "its launcher did not report within a minute");
	return batch->has_launcher;
}
