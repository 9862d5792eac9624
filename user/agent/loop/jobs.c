// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Each live job has a timer. When it fires, the job is looked at, and perhaps closed. */

#include "agent/loop/checkpoints.h"
#include "agent/loop/delays.h"
#include "agent/loop/following.h"
#include "base/units.h"

#define FINISHED_STEPS_KEPT 100

/* What is done to a job often calls for another look, which need not wait for the loop. */
#define LOOKS_AT_ONCE 4

#define EXITS_AT_ONCE 64

static int on_exits(sd_event_source *source, int fd, uint32_t events, void *unused)
{
	struct epoll_event exits[EXITS_AT_ONCE];
	int count = epoll_wait(fd, exits, EXITS_AT_ONCE, 0);

	for (int i = 0; i < count; i++)
		job_wake(exits[i].data.ptr);
	return 0;
}

/* One source of the loop's for all the processes, where each would take 240 bytes. */
int jobs_open(struct agent *agent, struct error *error)
{
	AUTO_CLOSE int fd = epoll_create1(EPOLL_CLOEXEC);
	int r = fd < 0 ? -errno :
			 sd_event_add_io(agent->loop, &agent->exits, fd, EPOLLIN, on_exits, NULL);

	if (r < 0)
		return error_errno(error, r, "cannot wait for jobs' processes");
	return sd_event_source_set_io_fd_own(agent->exits, take_fd(&fd) >= 0);
}

void jobs_close(struct agent *agent)
{
	job_index_free(agent->jobs);
	sd_event_source_disable_unref(agent->exits);
}

static int follow(struct agent *agent, struct process *process, struct job *job)
{
	struct epoll_event event = { EPOLLIN | EPOLLONESHOT, { .ptr = job } };
	int fd = sd_event_source_get_io_fd(agent->exits);

	if (process->pidfd < 0)
		return 0;
	if (epoll_ctl(fd, EPOLL_CTL_ADD, process->pidfd, &event) < 0)
		return -errno;
	process->exits_fd = fd;
	return 0;
}

int step_follow(struct agent *agent, struct step *step)
{
	int r = follow(agent, &step->leader, step->group.job);

	return r < 0 ? r : follow(agent, &step->client, step->group.job);
}

/* `command` is the group whose leader's exit decides the outcome. */
static void close_group(struct agent *agent, struct group *group, const struct group *command)
{
	const struct node_snapshot *node = snapshot(agent);

	group_set_state(group, group_conclude(node, group, command),
			MIN(command->usage.leader_exit_ns, node->now_ns));
	if (group->job->source->ended)
		group->job->source->ended(agent, group);
	limits_forget(group);
	group->frozen = false;
	group->holds = group->freeze_began_ns = 0;
	usage_close(group);
	/* Until this is on disk, the maps have the only copy of the figures. */
	if (group->step != 0)
		store_save(agent, group->job);
	agent->notify->capacity_changed(agent);
}

static void dismantle(struct agent *agent, struct group *group)
{
	if (!group->cgroup)
		return;
	host.probes->unwatch(agent->probes, group_id(group));
	if (group->job->source->is_launched)
		launch_undo(agent, group);
	else if (group->job->source->manager && agent->journal)
		journal_restore(agent->journal, group->cgroup, NULL, NULL);
}

/* Where a manager has the last word, no sign of a failure is no success. */
static const char *state_to_tell(const struct group *group)
{
	bool is_unknown = group->job->source->ended && group->state == STATE_COMPLETED &&
		group->exit_code == NO_VALUE;

	return is_unknown ? "its exit status is unknown" : job_state_names[group->state];
}

static void record_end(struct agent *agent, struct group *group)
{
	const struct usage *usage = &group->usage;
	bool is_guess = group->job->source->ended && group->step == WHOLE_JOB &&
		group->exit_code != NO_VALUE;
	AUTO_FREE char *kills = usage_has_oom(usage) && group->state != STATE_OOM ?
		xasprintf(", but the kernel killed %" PRIu64
			  " of its processes for lack of memory (OOM)",
			  usage->oom_kills) :
		NULL;

	event_record(agent, (struct event){ .type = "end", .group = group },
		     "%s is over after %s: %s%s%s; CPU time %s, peak %s without cache",
		     group_label(group).text, format_duration(group->ran_ns).text,
		     state_to_tell(group), is_guess ? ", as far as this node can tell" : "",
		     kills ?: "", format_duration(usage->cpu_ns).text,
		     format_size(usage->anon_peak_bytes).text);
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

static void read_final_usage(struct agent *agent, struct group *group)
{
	sample_throttling(group);
	limits_report_refusals(agent, group);
	sample_job(agent, group->job);
	decide_and_apply(agent, report_ooms, snapshot(agent), group->job);
	following_finish(agent, group);
}

static void finish_step(struct agent *agent, struct step *step)
{
	struct group *group = &step->group;

	read_final_usage(agent, group);
	close_group(agent, group, group);
	process_release(&step->leader);
	process_release(&step->client);
	if (group->step == 0)
		return;
	dismantle(agent, group);
	record_end(agent, group);
	agent->notify->step_finished(agent, step);
}

static void read_final_memory(struct agent *agent, struct job *job)
{
	/* After a kill, the record keeps the bound of the advice that was given. */
	if (!usage_has_oom(&job->group.usage)) {
		sample_memory(agent);
		note_most_memory(snapshot(agent), job);
	}
	sample_leftover_of(agent, job);
	decide_and_apply(agent, report_leftover, snapshot(agent), job);
}

static void finish_job(struct agent *agent, struct job *job)
{
	struct step *main_step = job_main_step(job);

	read_final_usage(agent, &job->group);
	read_final_memory(agent, job);
	delays_catch_up(agent, job);
	gpus_close_job(snapshot(agent), job);
	energy_close_job(agent->power, snapshot(agent), job);
	nesting_close_job(snapshot(agent), job);
	close_group(agent, &job->group, main_step ? &main_step->group : &job->group);
	checkpoint_forget(agent, job);
	if (main_step)
		dismantle(agent, &main_step->group);
	dismantle(agent, &job->group);
	job->timer = timer_free(job->timer);
	free(TAKE_PTR(job->affinity));
	job_index_finish(agent->jobs, job);
	record_end(agent, &job->group);
	if (job->group.request.cpu_freq || job->group.request.pin)
		agent->notify->cpus_changed(agent);
	if (main_step)
		agent->notify->step_finished(agent, main_step);
	agent->notify->job_finished(agent, job);
}

static void on_due(struct agent *agent, void *owner)
{
	struct actions actions = {};
	struct job *job = owner;
	uint64_t next_ns;
	int looks = 0;

	job_mark_busy(job);
	do {
		timer_set(job->timer, NO_VALUE);
		sample_exits(agent, job);
		for_each_step(step, job)
			if (step_has_ended(snapshot(agent), step))
				finish_step(agent, step);
		if (job_has_ended(job)) {
			finish_job(agent, job);
			return;
		}
		for_each_group(group, job)
			freezer_confirm(agent, group);
		next_ns = lifecycle_decide(snapshot(agent), job, &actions);
		actions_apply(agent, &actions, NULL);
	} while (timer_due_ns(job->timer) == 0 && ++looks < LOOKS_AT_ONCE);
	forget_old_steps(job);
	if (job->gpus.checkpoint.state == CHECKPOINT_SAVING)
		checkpoints_continue(agent);
	if (job->unsaved)
		store_save(agent, job);
	if (job_is_steady(job))
		agent->notify->job_steady(agent, job);
	timer_set(job->timer, earlier(timer_due_ns(job->timer), next_ns));
}

void jobs_tick(struct agent *agent)
{
	for_each_busy_job(job, agent) {
		job_follow_clock(job);
		for_each_group(group, job)
			if (group->holds)
				freezer_reconcile(agent, group, false);
		sample_commands(agent, job);
		following_tick(agent, job);
		if (job->unsaved)
			job_wake(job);
	}
}

void job_supervise(struct agent *agent, struct job *job)
{
	job->timer = timer_new(agent, on_due, job);
	job_wake(job);
}

void job_add(struct agent *agent, struct job *job)
{
	job_index_add(agent->jobs, job);
	job_update_permissions(agent, job);
	user_name_fetch(agent, job->uid);
	note_most_memory(snapshot(agent), job);
	job_mark_unsaved(job);
	job_supervise(agent, job);
}
