// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "agent/agent.h"

#include <stdarg.h>

#include "agent/adoption.h"
#include "agent/events.h"
#include "agent/freezer.h"
#include "agent/frequency.h"
#include "agent/history.h"
#include "agent/lifecycle.h"
#include "agent/logins.h"
#include "agent/membership.h"
#include "agent/metrics.h"
#include "agent/node_limits.h"
#include "agent/power.h"
#include "agent/queues.h"
#include "agent/repair.h"
#include "agent/sampling.h"
#include "agent/scheduler.h"
#include "agent/slurm.h"
#include "agent/store.h"
#include "agent/totals.h"
#include "agent/user_names.h"
#include "agent/watch.h"
#include "agent/work.h"
#include "apply/systemd.h"
#include "base/file.h"
#include "base/log.h"
#include "base/paths.h"
#include "base/units.h"
#include "protocol.h"
#include "version.h"

void agent_warn(struct agent *agent, const char *topic, const char *format, ...)
{
	struct error warning;
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(warning.text, sizeof(warning.text), format, arguments);
	va_end(arguments);
	if (streq(json_get_text(agent->warnings, topic) ?: "", warning.text))
		return;
	json_put_text(agent->warnings, topic, warning.text);
	log_warning("%s", warning.text);
}

void agent_clear_warning(struct agent *agent, const char *topic)
{
	json_object_del(agent->warnings, topic);
}

sd_event_source *timer_new(struct agent *agent, sd_event_time_handler_t handler, void *context)
{
	sd_event_source *timer = NULL;
	int r = sd_event_add_time(agent->loop, &timer, CLOCK_MONOTONIC, UINT64_MAX,
				  NS_PER_MS / NS_PER_US, handler, context);

	/* All timers share one descriptor, so this is a lack of memory. */
	if (r < 0) {
		log_errno(r, "cannot make a timer");
		abort();
	}
	timer_set(timer, NO_VALUE);
	return timer;
}

static void notice_clock_step(struct agent *agent)
{
	int64_t step_ns = boot_time_ns() - agent->boot_time_ns;

	if (llabs(step_ns) < CLOCK_STEP_NS)
		return;
	agent->boot_time_ns += step_ns;
	agent->start_time_ns += step_ns;
	event_record(
		agent, (struct event){ .type = "clock" },
		"the clock has been set %s by %s; live jobs' times move with it, and no limit does",
		step_ns > 0 ? "forward" : "back", format_duration(llabs(step_ns)).text);
}

static int on_tick(sd_event_source *timer, uint64_t usec, void *context)
{
	struct agent *agent = context;
	uint64_t now = monotonic_ns();

	notice_clock_step(agent);
	sample_tick(agent, now);
	watch_tick(agent);
	slurm_tick(agent, now);
	frequency_tick(agent, now);
	power_tick(agent, now);
	for_each_job(job, agent)
		job_tick(job);
	scheduler_tick(agent);
	history_tick(agent);
	totals_tick_done(agent, now);
	timer_set(timer, now + agent->settings->sample_interval_ns);
	return 0;
}

static int read_settings(const struct agent *agent, struct settings **ret, struct error *error)
{
	struct machine machine;

	return machine_read(&machine, error) ?:
		settings_load(agent->options.config_path, &machine, ret, error);
}

/* At the start, and after each reload. */
static void put_settings_in_force(struct agent *agent)
{
	queues_save(agent);
	slurm_reload(agent);
	if (!agent->options.observe)
		node_limits_reload(agent);
	logins_reload(agent);
	frequency_reload(agent);
	membership_reload(agent);
	power_reload(agent);
	history_reload(agent);
	metrics_reload(agent);
	timer_set(agent->tick_timer,
		  monotonic_ns() + MIN(agent->settings->sample_interval_ns, NS_PER_SEC / 4));
}

void agent_reload(struct agent *agent)
{
	AUTO_JSON json_t *to_keep = queues_to_keep(agent);
	struct settings *settings = NULL;
	AUTO_FREE char *removed = NULL;
	struct error error;

	if (read_settings(agent, &settings, &error) < 0) {
		agent_warn(agent, "settings", "the old settings stay, because the new are bad: %s",
			   error.text);
		event_record(agent, (struct event){ .type = "reload_failed" },
			     "the settings were not reloaded: %s", error.text);
		return;
	}
	agent_clear_warning(agent, "settings");
	queues_keep(settings, to_keep);
	settings_free(agent->settings);
	agent->settings = settings;
	put_settings_in_force(agent);
	removed = queues_describe_removed(agent);
	event_record(agent, (struct event){ .type = "reload" }, "the settings are reloaded%s",
		     removed);
}

static int open_loop(struct agent *agent, struct error *error)
{
	int r = sd_event_new(&agent->loop);

	if (r >= 0)
		r = workers_open(agent, &agent->workers);
	if (r < 0)
		return error_errno(error, r, "cannot set up the event loop");
	agent->tick_timer = timer_new(agent, on_tick, agent);
	return 0;
}

static int learn_the_node(struct agent *agent, struct error *error)
{
	int r = boot_id_read(&agent->boot_id);

	if (r < 0)
		return error_errno(error, r, "cannot read the boot id; is /proc mounted?");
	host.name(agent->node, sizeof(agent->node));
	agent->under_systemd = host.systemd->is_running();
	r = cgroup_detect_mode(&agent->cgroup_mode, error);
	if (agent->options.observe)
		return 0;
	if (r == 0 && cgroups_are_v1() && !cgroup_has_controller(CGROUP_ROOT, "memory"))
		return error_set(
			error, -EOPNOTSUPP,
			"on cgroup v1, enforcing needs the memory hierarchy at " CGROUP_ROOT
			"/memory; use --observe, or boot with systemd.unified_cgroup_hierarchy=1");
	return r;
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

/* An observer keeps nothing. */
static int open_state(struct agent *agent, struct error *error)
{
	const char *directory = agent->options.state_directory;
	AUTO_FREE char *journal = xasprintf("%s/" JOURNAL_FILE, directory);
	AUTO_FREE char *mirror = run_path(JOURNAL_MIRROR_FILE);
	AUTO_FREE char *events = xasprintf("%s/events.jsonl", directory);
	int r;

	agent->events = events_open(agent->options.observe ? NULL : events);
	if (agent->options.observe)
		return 0;
	r = make_directories(directory, 0755);
	if (r < 0 && r != -ENOSPC && r != -EROFS)
		return error_errno(error, r, "cannot create %s", directory);
	return journal_open(journal, mirror, &agent->journal, error) ?:
		store_open(agent, error)			     ?:
								       node_limits_open(agent, error);
}

int agent_open(struct agent *agent, const struct agent_options *options, struct error *error)
{
	int r;

	*agent = (struct agent){
		.options = *options,
		.start_time_ns = realtime_ns(),
		.boot_time_ns = boot_time_ns(),
		.lock_fd = -1,
		.warnings = json_object(),
		.user_names = user_names_new(),
		.keep_pins = !options->observe,
	};
	TAILQ_INIT(&agent->jobs);
	TAILQ_INIT(&agent->finished);
	group_init(&agent->all_jobs, NULL, WHOLE_JOB);

	r = read_settings(agent, &agent->settings, error) ?:
		learn_the_node(agent, error)		  ?:
		take_lock(agent, error)			  ?:
		open_loop(agent, error)			  ?:
		open_state(agent, error)		  ?:
							    sampling_open(agent, error);
	if (r < 0)
		return r;
	queues_adopt(agent);
	scheduler_open(agent);
	frequency_open(agent);
	power_open(agent);
	membership_open(agent);
	history_open(agent);
	jobs_adopt(agent);
	logins_open(agent);
	totals_open(agent);
	put_settings_in_force(agent);
	slurm_open(agent);
	return watch_open(agent, error) ?: server_open(agent, error);
}

static void report_restored(const char *path, const char *from, const char *to, int r, void *agent)
{
	if (r < 0)
		event_record(agent, (struct event){ .type = "error" },
			     "cannot put %s back to %s: %s", path, to, strerror(-r));
	else
		event_record(agent,
			     (struct event){ "restore", NULL, false, path, json_text(from),
					     json_text(to) },
			     "%s is put back from %s to %s", path, from ?: "an unknown value", to);
}

/* Returns whether everything is as it was before the agent. */
static bool restore_node(struct agent *agent)
{
	journal_filter *kept = membership_stop(agent);

	for_each_job(job, agent) {
		group_release(&job->group, job->group.holds, "the agent is stopping");
		for_each_step(step, job)
			group_release(&step->group, step->group.holds, "the agent is stopping");
	}
	/* With no job to count, nothing of ours need stay in the kernel. */
	agent->keep_pins = !TAILQ_EMPTY(&agent->jobs);
	if (agent->all_jobs.cgroup && TAILQ_EMPTY(&agent->jobs))
		cgroup_remove(agent->journal, agent->all_jobs.cgroup);
	return journal_restore_except(agent->journal, kept, report_restored, agent) == 0;
}

void agent_start(struct agent *agent)
{
	event_record(agent, (struct event){ .type = "agent" },
		     "ballastd " BALLAST_VERSION " is %s on %s",
		     agent->options.observe ? "observing" : "ready", agent->node);
}

bool agent_stop(struct agent *agent, enum stop_kind kind)
{
	bool restored = true;

	if (kind == STOP_AND_RESTORE && !agent->options.observe)
		restored = restore_node(agent);
	else
		membership_hand_over(agent);
	sample_jobs(agent);
	for_each_job(job, agent)
		store_save(job);
	event_record(agent, (struct event){ .type = "agent" }, "ballastd stops%s",
		     kind == STOP_AND_RESTORE ? "" : ", leaving everything in place for the next");
	return restored;
}

static void free_jobs(struct job_list *list)
{
	for (struct job *job = TAILQ_FIRST(list), *next; job; job = next) {
		next = TAILQ_NEXT(job, link);
		job_free(job);
	}
	TAILQ_INIT(list);
}

void agent_close(struct agent *agent)
{
	membership_close(agent);
	server_close(TAKE_PTR(agent->server));
	slurm_close(agent);
	history_close(TAKE_PTR(agent->history));
	metrics_close(agent);
	totals_close(TAKE_PTR(agent->totals));
	scheduler_close(TAKE_PTR(agent->scheduler));
	frequency_close(agent);
	logins_close(agent->logins);
	free_jobs(&agent->jobs);
	free_jobs(&agent->finished);
	group_clear(&agent->all_jobs);
	power_close(agent);
	workers_close(agent->workers);
	sd_event_source_disable_unref(agent->tick_timer);
	repair_close(agent->repair);
	sd_event_unref(agent->loop);
	sampling_close(agent, agent->keep_pins);
	store_close(agent->store);
	if (agent->journal)
		journal_close(agent->journal);
	events_close(agent->events);
	user_names_free(agent->user_names);
	json_decref(agent->warnings);
	if (agent->settings)
		settings_free(agent->settings);
	close_and_reset(&agent->lock_fd);
}
