// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "agent/lifecycle.h"

#include <signal.h>
#include <stdarg.h>
#include <sys/wait.h>

#include "agent/events.h"
#include "agent/freezer.h"
#include "agent/frequency_jobs.h"
#include "agent/history.h"
#include "agent/launch.h"
#include "agent/memory_trouble.h"
#include "agent/power.h"
#include "agent/record.h"
#include "agent/repair.h"
#include "agent/sampling.h"
#include "agent/scheduler.h"
#include "agent/source.h"
#include "agent/store.h"
#include "agent/totals.h"
#include "agent/work.h"
#include "base/process.h"
#include "base/units.h"

#define STRAY_GRACE_NS NS_PER_SEC
#define STATUS_PATIENCE_NS (500 * NS_PER_MS)
#define FINISHED_JOBS_KEPT 200 /* besides those that history lacks */
#define FINISHED_JOBS_LIMIT 1000
#define FINISHED_STEPS_KEPT 100

void job_wake(struct job *job)
{
	if (job->timer)
		timer_set(job->timer, 0);
}

static int on_process_exit(sd_event_source *source, int fd, uint32_t events, void *job)
{
	job_wake(job);
	return sd_event_source_set_enabled(source, SD_EVENT_OFF);
}

static int follow(struct process *process, struct job *job)
{
	if (process->pidfd < 0)
		return 0;
	return sd_event_add_io(job->agent->loop, &process->exit_source, process->pidfd, EPOLLIN,
			       on_process_exit, job);
}

int step_follow(struct step *step)
{
	int r = follow(&step->leader, step->group.job);

	return r < 0 ? r : follow(&step->client, step->group.job);
}

static void doom(struct group *group, enum job_state verdict, uint64_t grace_ns, const char *reason)
{
	uint64_t now = monotonic_ns();

	if (group_is_over(group) || group_is_ending(group))
		return;
	group->verdict = verdict;
	group->ending_since_ns = now;
	group->kill_at_ns = group_is_active(group) ? now + grace_ns : now;
	if (reason)
		group_set_reason(group, "%s", reason);
	group->job->unsaved = true;
	job_wake(group->job);
}

unsigned group_ask_to_leave(struct group *group)
{
	unsigned count = 0;

	if (!group_is_ending(group) || group->asked_to_leave)
		return 0;
	if (source_of(group->job)->is_launched && group->step != WHOLE_JOB &&
	    group_is_active(group) && cgroup_is_populated(group->cgroup)) {
		/* Or the next agent would take the signal for someone else's. */
		store_save(group->job);
		count = cgroup_signal(group->cgroup, SIGTERM);
		cgroup_signal(group->cgroup, SIGCONT);
	}
	group_release(group, group->holds, NULL);
	group->asked_to_leave = group->job->unsaved = true;
	return count;
}

/* A job's steps end with it. Returns how many processes of the group itself were asked to leave. */
static unsigned begin_ending(struct group *group, enum job_state verdict, uint64_t grace_ns,
			     const char *reason)
{
	doom(group, verdict, grace_ns, reason);
	if (group->step == WHOLE_JOB) {
		for_each_step(step, group->job)
			doom(&step->group, verdict, grace_ns, reason);
		for_each_step(step, group->job)
			group_ask_to_leave(&step->group);
	}
	return group_ask_to_leave(group);
}

void group_end(struct group *group, enum job_state verdict, uint64_t grace_ns, const char *format,
	       ...)
{
	struct job *job = group->job;
	struct error reason;
	va_list arguments;

	if (group->step == 0)
		group = &job->group;
	if (group_is_over(group) || group_is_ending(group))
		return;
	va_start(arguments, format);
	vsnprintf(reason.text, sizeof(reason.text), format, arguments);
	va_end(arguments);

	event_record(job->agent, (struct event){ job_state_names[verdict], group, .tell = true },
		     "%s %s", group_label(group).text, reason.text);
	begin_ending(group, verdict, grace_ns, reason.text);
}

static enum job_state judge(struct group *group, uint64_t status)
{
	AUTO_FREE char *oom = NULL;

	if (group->verdict != STATE_WAITING)
		return group->verdict;
	group_clear_reason(group);
	if (status == 0 || TAILQ_EMPTY(&group->job->steps))
		return STATE_COMPLETED;
	if (usage_has_oom(&group->usage)) {
		oom = explain_oom(group);
		group_set_reason(group, "%s", oom);
		return STATE_OOM;
	}
	if (status == NO_VALUE && !source_of(group->job)->is_launched)
		return STATE_COMPLETED;
	if (status == NO_VALUE)
		group_set_reason(group, "ended unseen, so its exit status is unknown");
	else if (WIFSIGNALED(status))
		group_set_reason(group, "was killed by SIG%s",
				 sigabbrev_np(WTERMSIG(status)) ?: "RT");
	else
		group_set_reason(group, "exited with status %d", (int)WEXITSTATUS(status));
	return STATE_FAILED;
}

/* `command` is the group whose leader's exit decides the outcome. */
static void close_group(struct group *group, const struct group *command, uint64_t now)
{
	struct agent *agent = group->job->agent;
	uint64_t status =
		command->start_time_ns == NO_VALUE ? NO_VALUE : command->usage.leader_status;

	if (status == NO_VALUE)
		status = command->reported_status;
	group->reported_status = status;
	group->exit_code = status == NO_VALUE ? NO_VALUE : (uint64_t)exit_code_of((int)status);
	group_set_state(group, judge(group, status), MIN(command->usage.leader_exit_ns, now));
	work_abandon(&group->limits.work);
	repair_forget(group);
	group->limits.pending = group->frozen = false;
	group->holds = group->freeze_began_ns = 0;
	usage_close(group);
	/* Until this is on disk, the maps have the only copy of the figures. */
	if (group->step != 0)
		store_save(group->job);
	scheduler_wake(agent);
}

static void dismantle(struct group *group)
{
	struct agent *agent = group->job->agent;

	if (!group->cgroup)
		return;
	host.probes->unwatch(agent->probes, group_id(group));
	if (source_of(group->job)->is_launched)
		launch_undo(group);
	else if (source_of(group->job)->manager && agent->journal)
		journal_restore(agent->journal, group->cgroup, NULL, NULL);
}

static void record_end(struct group *group)
{
	const struct usage *usage = &group->usage;

	event_record(group->job->agent, (struct event){ .type = "end", .group = group },
		     "%s is over after %s: %s; CPU time %s, peak %s without cache",
		     group_label(group).text, format_duration(group->ran_ns).text,
		     job_state_names[group->state], format_duration(usage->cpu_ns).text,
		     format_size(usage->anon_peak_bytes).text);
}

void step_send_finished(struct step *step, struct connection *connection)
{
	bool whole = step->group.step == 0;

	connection_send(connection, "finished",
			whole ? job_record(step->group.job) : step_record(step));
}

static void dismiss_client(struct step *step)
{
	struct connection *connection = TAKE_PTR(step->connection);

	if (connection) {
		step_send_finished(step, connection);
		connection_unbind(connection);
	}
}

static void read_final_usage(struct group *group)
{
	if (group->limits.written_quota_us != NO_VALUE)
		cgroup_read_throttled(group->cgroup, &group->throttled_ns);
	sample_job(group->job);
}

static void finish_step(struct step *step, uint64_t now)
{
	struct group *group = &step->group;

	read_final_usage(group);
	close_group(group, group, now);
	process_release(&step->leader);
	process_release(&step->client);
	if (group->step == 0)
		return;
	dismantle(group);
	record_end(group);
	dismiss_client(step);
}

static void forget_old_steps(struct job *job)
{
	size_t finished = 0;

	for (struct step *step = TAILQ_LAST(&job->steps, step_list), *older; step; step = older) {
		older = TAILQ_PREV(step, step_list, link);
		if (older && group_is_over(&step->group) && ++finished > FINISHED_STEPS_KEPT)
			step_free(step);
	}
}

static void forget_oldest_job(struct agent *agent)
{
	struct job *oldest = TAILQ_FIRST(&agent->finished);

	/* The next agent counts on from the highest id that it finds. */
	if (oldest->id == agent->last_job_id)
		oldest = TAILQ_NEXT(oldest, link);
	TAILQ_REMOVE(&agent->finished, oldest, link);
	agent->finished_count--;
	history_job_forgotten(oldest);
	store_delete(oldest);
	job_free(oldest);
}

static void forget_old_jobs(struct agent *agent)
{
	size_t kept =
		MIN(FINISHED_JOBS_KEPT + history_backlog(agent->history), FINISHED_JOBS_LIMIT);

	while (agent->finished_count > kept)
		forget_oldest_job(agent);
}

static void finish_job(struct job *job, uint64_t now)
{
	struct step *main_step = job_main_step(job);
	struct agent *agent = job->agent;

	read_final_usage(&job->group);
	power_settle_job(job);
	close_group(&job->group, main_step ? &main_step->group : &job->group, now);
	if (main_step)
		dismantle(&main_step->group);
	dismantle(&job->group);
	job->timer = sd_event_source_disable_unref(job->timer);
	TAILQ_REMOVE(&agent->jobs, job, link);
	TAILQ_INSERT_TAIL(&agent->finished, job, link);
	agent->finished_count++;
	record_end(&job->group);
	totals_job_finished(job);
	history_job_finished(job);
	if (job->group.request.cpu_freq)
		frequency_jobs_changed(agent);
	if (main_step)
		dismiss_client(main_step);
	server_answer_awaiting(job);
	forget_old_jobs(agent);
}

static void on_command_exit(struct step *step)
{
	struct job *job = step->group.job;
	unsigned strays;

	if (!group_is_active(&step->group)) {
		group_end(&step->group, STATE_CANCELLED, 0, "was given up before it started");
		return;
	}
	strays = begin_ending(&step->group, STATE_WAITING, STRAY_GRACE_NS, NULL);
	if (strays)
		event_record(job->agent, (struct event){ "strays", &step->group, .tell = true },
			     "ending %u process%s that %s left behind", strays,
			     strays == 1 ? "" : "es", group_label(&step->group).text);
	if (step->group.step != 0)
		return;
	for_each_step(other, job)
		if (other != step)
			group_end(&other->group, STATE_CANCELLED, STRAY_GRACE_NS,
				  "was cancelled, because its job's command has ended");
	begin_ending(&job->group, STATE_WAITING, STRAY_GRACE_NS, NULL);
}

/* Each attend_*() returns when it next has something to do, or NO_VALUE. */
static uint64_t attend_time_limit(struct group *group, uint64_t now)
{
	uint64_t limit_ns = group->request.time_ns, elapsed_ns = group_elapsed_ns(group, now);

	if (limit_ns == NO_VALUE || group->state != STATE_RUNNING || group_is_ending(group))
		return NO_VALUE;
	if (elapsed_ns < limit_ns)
		return now + (limit_ns - elapsed_ns);
	group_end(group, STATE_TIMEOUT, group->job->agent->settings->kill_wait_ns,
		  "reached its time limit of %s", format_duration(limit_ns).text);
	return NO_VALUE;
}

/* If the kernel skipped the hook on exit, the status comes with the command's last switch. */
static bool status_is_on_its_way(struct step *step, uint64_t now)
{
	struct group *group = &step->group;

	if (!group_is_active(group) || now > group->ending_since_ns + STATUS_PATIENCE_NS)
		return false;
	if (group->usage.leader_status == NO_VALUE)
		sample_job(group->job);
	return group->usage.leader_status == NO_VALUE && !group->usage.incomplete;
}

static uint64_t attend_ending(struct step *step, uint64_t now)
{
	struct group *group = &step->group;

	if (step->launch)
		return NO_VALUE;
	if (!source_of(group->job)->is_launched || !group->cgroup ||
	    (!cgroup_is_populated(group->cgroup) && !status_is_on_its_way(step, now))) {
		finish_step(step, now);
		return NO_VALUE;
	}
	if (now >= group->kill_at_ns)
		cgroup_kill(group->cgroup);
	return next_poll_ns(now >= group->kill_at_ns ? group->kill_at_ns : group->ending_since_ns,
			    now);
}

/* The command first: when both are gone, the client left because its command had ended. */
static void notice_exits(struct step *step)
{
	struct group *group = &step->group;

	if (process_has_exited(step->leader.pidfd))
		on_command_exit(step);
	else if (process_has_exited(step->client.pidfd))
		group_end(group, STATE_CANCELLED, group->job->agent->settings->kill_wait_ns,
			  "was cancelled, because its ballast run was killed");
}

static uint64_t attend_step(struct step *step, uint64_t now)
{
	struct group *group = &step->group;
	uint64_t freeze_ns;

	if (group_is_over(group))
		return NO_VALUE;
	if (source_of(group->job)->is_launched && !group_is_ending(group))
		notice_exits(step);
	if (group_is_ending(group))
		return attend_ending(step, now);
	freeze_ns = freezer_attend(group, now);
	return earlier(freeze_ns, attend_time_limit(group, now));
}

static bool is_settled(const struct group *group)
{
	return !group->limits.work && !group->freeze_began_ns && !group_is_ending(group);
}

static int attend_job(sd_event_source *timer, uint64_t usec, void *context)
{
	uint64_t now = monotonic_ns(), next_ns = NO_VALUE;
	struct job *job = context;
	bool steps_over = true, settled = true;

	for_each_step(step, job) {
		next_ns = earlier(next_ns, attend_step(step, now));
		steps_over &= group_is_over(&step->group);
		settled &= is_settled(&step->group);
	}
	if (steps_over && (group_is_ending(&job->group) || job_main_step(job))) {
		finish_job(job, now);
		return 0;
	}
	next_ns = earlier(next_ns, freezer_attend(&job->group, now));
	next_ns = earlier(next_ns, attend_time_limit(&job->group, now));
	forget_old_steps(job);
	if (job->unsaved)
		store_save(job);
	if (settled && is_settled(&job->group))
		server_answer_awaiting(job);
	/* What was done above may have asked for another look at once. */
	if (sd_event_source_get_enabled(timer, NULL) <= 0)
		timer_set(timer, next_ns);
	return 0;
}

/* A command that is just exiting looks the same, but not for two ticks running. */
static void notice_loose_command(struct step *step)
{
	struct group *group = &step->group;
	bool seemed_loose = step->seemed_loose;

	step->seemed_loose = group_is_active(group) && !group_is_ending(group) &&
		group->usage.tasks == 0 && !cgroup_is_populated(group->cgroup) &&
		!process_has_exited(step->leader.pidfd);
	if (seemed_loose && step->seemed_loose)
		group_end(group, STATE_FAILED, 0,
			  "is no longer limited or measured: something moved its process %" PRIu64
			  " out of its cgroup",
			  step->leader.pid);
}

void job_tick(struct job *job)
{
	job_follow_clock(job);
	if (job->group.holds)
		freezer_reconcile(&job->group);
	for_each_step(step, job) {
		if (step->group.holds)
			freezer_reconcile(&step->group);
		if (source_of(job)->is_launched)
			notice_loose_command(step);
	}
	if (job->unsaved)
		job_wake(job);
}

void job_attend(struct job *job)
{
	job->timer = timer_new(job->agent, attend_job, job);
	job_wake(job);
}

void job_add(struct job *job)
{
	TAILQ_INSERT_TAIL(&job->agent->jobs, job, link);
	job->unsaved = true;
	job_attend(job);
}

void step_complete(struct step *step)
{
	begin_ending(&step->group, STATE_WAITING, 0, NULL);
}

void job_complete(struct job *job)
{
	begin_ending(&job->group, STATE_WAITING, 0, NULL);
}
