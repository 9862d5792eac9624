// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The order of things: at the start, in each tick, and at the stop. */

#include "agent/agent.h"

#include "agent/api/handlers.h"
#include "agent/core/work.h"
#include "agent/loop/delays.h"
#include "agent/loop/following.h"
#include "agent/loop/gpus.h"
#include "agent/loop/guard.h"
#include "agent/reload.h"
#include "agent/report/hook.h"
#include "agent/report/recording.h"
#include "agent/sources/sources.h"
#include "apply/cgroup.h"
#include "apply/systemd.h"
#include "base/file.h"
#include "base/paths.h"
#include "history/event_log.h"
#include "protocol.h"
#include "version.h"

/* A write that is stuck in the kernel for longer must not keep the rest from being put back. */
#define STOP_PATIENCE_NS (20 * NS_PER_SEC)

static void on_job_finished(struct agent *agent, struct job *job)
{
	submissions_follow_job(agent, job);
	/* A container that outlasts its job becomes one of its own. */
	if (job->group.usage.has_outside && job->source->follows)
		watcher_search_again(agent);
	totals_count_job(agent, job);
	server_answer_awaiting(agent, job);
	recording_job_finished(agent, job);
	history_job_finished(agent);
}

static void on_job_settled(struct agent *agent, struct job *job)
{
	totals_count_outcome(agent, job);
	history_job_changed(agent, job);
}

static void on_step_started(struct agent *agent, struct step *step)
{
	client_tell_started(step);
	if (step->group.step == 0)
		submissions_follow_job(agent, step->group.job);
}

static void on_process_loose(struct agent *agent)
{
	following_wake(agent);
	sources_process_loose(agent);
}

static const struct notifications notifications = {
	.event = publish_event,
	.notice = client_tell,
	.answered = server_retry_parked,
	.reload_asked = agent_reload,
	.reload_overdue = reload_give_up,
	.job_created = frequency_place_job,
	.step_started = on_step_started,
	.step_finished = client_tell_finished,
	.job_was_idle = history_job_was_idle,
	.job_steady = server_answer_awaiting,
	.job_finished = on_job_finished,
	.job_settled = on_job_settled,
	.submission_saved = submit_saved,
	.capacity_changed = scheduler_wake,
	.cpus_changed = frequency_cpus_changed,
	.process_loose = on_process_loose,
	.gpus_read = gpus_follow_reading,
};

static void notice_clock_step(struct agent *agent)
{
	int64_t step_ns = boot_time_ns() - agent->node->boot_time_ns;

	if (llabs(step_ns) < CLOCK_STEP_NS)
		return;
	agent->node->boot_time_ns += step_ns;
	agent->node->start_time_ns += step_ns;
	jobs_mark_all_busy(agent->jobs);
	event_record(
		agent, (struct event){ .type = "clock" },
		"the clock has been set %s by %s; live jobs' times move with it, and no limit does",
		step_ns > 0 ? "forward" : "back", format_duration(llabs(step_ns)).text);
}

static void on_tick(struct agent *agent, void *unused)
{
	uint64_t now = monotonic_ns();

	if (sample_frequencies_before_tick(agent, agent->power->cap_watts > 0))
		return;
	notice_clock_step(agent);
	reload_tick(agent);
	idle_jobs_review(agent);
	workers_tick(agent);
	sample_tick(agent);
	reconciler_tick(agent);
	delays_tick(agent);
	sample_gpus(agent);
	for_each_busy_job(job, agent)
		decide_and_apply(agent, lift_stalls, agent->node, job);
	sources_tick(agent);
	frequency_tick(agent);
	power_tick(agent);
	jobs_tick(agent);
	guard_tick(agent);
	scheduler_tick(agent);
	history_tick(agent);
	recording_tick(agent);
	idle_jobs_find(agent);
	totals_tick_done(agent, now);
	timer_set(agent->tick, now + agent->settings->sample_interval_ns);
}

static int open_loop(struct agent *agent, struct error *error)
{
	int r = sd_event_new(&agent->loop);

	if (r >= 0)
		r = workers_open(agent);
	if (r < 0)
		return error_errno(error, r, "cannot set up the event loop");
	agent->tick = timer_new(agent, on_tick, NULL);
	return 0;
}

static int take_lock(struct agent *agent, struct error *error)
{
	agent->lock_fd = run_lock(agent->options.observe ? OBSERVER_LOCK : AGENT_LOCK);
	if (agent->lock_fd == -EWOULDBLOCK)
		return error_set(error, -EBUSY,
				 "another ballastd%s is already running; stop it first",
				 agent->options.observe ? " --observe" : "");
	if (agent->lock_fd < 0)
		return error_errno(error, agent->lock_fd,
				   "cannot take the agent's lock; run ballastd as root");
	return 0;
}

/* An observer keeps nothing, and has no means to change anything. */
static int open_state(struct agent *agent, struct error *error)
{
	const char *directory = agent->options.state_directory;
	AUTO_JOURNAL_PATHS struct journal_paths journal = journal_paths_in(directory);
	AUTO_FREE char *events = xasprintf("%s/events.jsonl", directory);
	int r;

	agent->events = event_log_open(agent->options.observe ? NULL : events);
	if (agent->options.observe)
		return 0;
	r = make_directories(directory, 0755);
	if (r < 0 && r != -ENOSPC && r != -EROFS)
		return error_errno(error, r, "cannot create %s", directory);
	if (agent->node->under_systemd)
		agent->systemd = host.systemd->open(agent->loop, agent);
	reconciler_open(agent);
	return journal_open(journal.file, journal.mirror, &agent->journal, error) ?:
		store_open(agent, &agent->node->boot_id, error)			  ?:
		spool_open(agent, &agent->node->boot_id, error)			  ?:
		all_jobs_open(agent, error);
}

static void fetch_names(struct agent *agent)
{
	user_name_fetch(agent, 0);
	for_each_known_job(job, agent->jobs)
		user_name_fetch(agent, job->uid);
	for_each_submission(submission, agent->jobs)
		user_name_fetch(agent, submission->model->uid);
	workers_wait(agent, 1 << LANE_NAMES, NAME_PATIENCE_NS);
}

int agent_open(struct agent *agent, const struct agent_options *options, struct error *error)
{
	CLEANUP(loaded_settings_clear)
	struct loaded_settings loaded = { .path = options->config_path };
	int r;

	*agent = (struct agent){
		.options = *options,
		.notify = &notifications,
		.sources = job_sources,
		.lock_fd = -1,
		.keep_pins = !options->observe,
		.warnings = json_object(),
		.user_names = user_names_new(),
		.jobs = job_index_new(),
		.all_jobs = xcalloc(1, sizeof(struct group)),
	};
	group_init(agent->all_jobs, NULL, WHOLE_JOB);
	r = settings_read(&loaded, error);
	agent->settings = TAKE_PTR(loaded.settings);
	r = r				  ?:
		sample_node(agent, error) ?:
		take_lock(agent, error)	  ?:
		open_loop(agent, error)	  ?:
		jobs_open(agent, error)	  ?:
		open_state(agent, error)  ?:
					    sample_open(agent, error);
	if (r != 0)
		return r;
	sample_gpus_open(agent);
	fetch_names(agent);
	queues_adopt(agent);
	frequency_open(agent);
	power_open(agent);
	scheduler_open(agent);
	cluster_open(agent);
	history_open(agent);
	recording_open(agent);
	submissions_adopt(agent);
	checkpoints_open(agent);
	jobs_adopt(agent);
	delays_adopt(agent);
	following_open(agent);
	totals_open(agent);
	guard_open(agent);
	r = sources_open(agent, error);
	if (r < 0)
		return r;
	settings_put_in_force(agent, &loaded);
	watcher_open(agent);
	return server_open(agent, request_serve, error);
}

void agent_start(struct agent *agent)
{
	agent->running = true;
	event_record(agent, (struct event){ .type = "agent" },
		     "ballastd " BALLAST_VERSION " is %s on %s",
		     agent->options.observe ? "observing" : "ready", agent->node->name);
}

/* A big node has a thousand such values, which would push every other event out of the log. */
#define FREQUENCY_RESTORE_EVENTS 16

struct restoration {
	struct agent *agent;
	size_t frequency_values;
};

static void report_restored(const char *path, const char *from, const char *to, const char *failure,
			    void *context)
{
	struct restoration *restoration = context;
	struct agent *agent = restoration->agent;

	if (!failure && skip_prefix(path, CPU_SYSFS_ROOT) &&
	    ++restoration->frequency_values > FREQUENCY_RESTORE_EVENTS)
		return;
	if (failure)
		event_record(agent, (struct event){ .type = "error" },
			     "cannot put %s back to %s: %s", path, to, failure);
	else
		event_record(agent,
			     (struct event){ "restore", NULL, false, path, json_text(from),
					     json_text(to) },
			     "%s is put back from %s to %s", path, from ?: "an unknown value", to);
}

/* Returns whether everything is as it was before the agent. */
static bool restore_node(struct agent *agent)
{
	struct restoration restoration = { .agent = agent };
	journal_filter *kept;
	size_t failures;

	agent->frequency->stopping = true;
	kept = cluster_stop(agent);
	for_each_job(job, agent)
		for_each_group(group, job)
			group_release(agent, group, group->holds, "the agent is stopping");
	/* With no job to count, nothing of ours need stay in the kernel. */
	agent->keep_pins = !TAILQ_EMPTY(&agent->jobs->live);
	if (agent->all_jobs->cgroup && !agent->keep_pins)
		cgroup_remove(agent->journal, agent->all_jobs->cgroup);
	failures = journal_restore_except(agent->journal, kept, report_restored, &restoration);
	if (restoration.frequency_values > FREQUENCY_RESTORE_EVENTS)
		event_record(agent, (struct event){ .type = "restore" },
			     "%zu more values under " CPU_SYSFS_ROOT " are put back",
			     restoration.frequency_values - FREQUENCY_RESTORE_EVENTS);
	return failures == 0;
}

/* Or a write could land after the restore, or under the next agent. */
static void finish_writes(struct agent *agent)
{
	reload_stop(agent);
	work_abandon(&agent->meter_reading);
	power_stop(agent);
	checkpoints_finish_step(agent);
	workers_wait(agent, 1 << LANE_GUARD, STOP_PATIENCE_NS);
	workers_wait(agent, 1 << LANE_LAUNCH | 1 << LANE_MEMORY | 1 << LANE_SPOOL,
		     STOP_PATIENCE_NS);
	if (agent->systemd)
		host.systemd->close(TAKE_PTR(agent->systemd));
	agent->running = false;
}

bool agent_stop(struct agent *agent, enum stop_kind kind)
{
	bool restored = true;

	finish_writes(agent);
	jobs_mark_all_busy(agent->jobs);
	sample_jobs(agent);
	for_each_job(job, agent)
		delays_catch_up(agent, job);
	if (kind == STOP_AND_RESTORE && !agent->options.observe)
		restored = restore_node(agent);
	else
		cluster_hand_over(agent);
	sample_jobs(agent);
	for_each_job(job, agent)
		store_save(agent, job);
	gpu_table_save(agent->node, true);
	event_record(agent, (struct event){ .type = "agent" }, "ballastd stops%s",
		     kind == STOP_AND_RESTORE ? "" : ", leaving everything in place for the next");
	recording_stop(agent);
	return restored;
}

void agent_close(struct agent *agent)
{
	reload_stop(agent);
	cluster_close(agent);
	server_close(TAKE_PTR(agent->server));
	sources_close(agent);
	history_close(TAKE_PTR(agent->history));
	recording_close(agent);
	metrics_close(agent);
	totals_close(agent->totals);
	following_close(agent);
	checkpoints_close(agent);
	guard_close(agent);
	sample_gpus_close(agent);
	scheduler_close(agent);
	power_close(agent);
	frequency_close(agent);
	spool_close(agent);
	jobs_close(agent);
	group_clear(agent->all_jobs);
	free(agent->all_jobs);
	user_names_free(agent->user_names);
	hook_close(agent);
	workers_close(agent);
	if (agent->systemd)
		host.systemd->close(agent->systemd);
	timer_free(agent->tick);
	reconciler_close(agent);
	stale_scopes_remove(agent);
	sd_event_unref(agent->loop);
	sample_close(agent, agent->keep_pins);
	store_close(agent->store);
	journal_close(agent->journal);
	event_log_close(agent->events);
	json_decref(agent->warnings);
	settings_free(agent->settings);
	close_and_reset(&agent->lock_fd);
}
