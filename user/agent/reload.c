// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "agent/reload.h"

#include "agent/agent.h"
#include "agent/api/handlers.h"
#include "agent/cgroup_conf_wait.h"
#include "agent/core/work.h"
#include "agent/loop/cluster.h"
#include "agent/loop/following.h"
#include "agent/loop/guard.h"
#include "agent/report/hook.h"
#include "agent/report/recording.h"
#include "agent/report/report.h"
#include "agent/sample/gpu_reader.h"
#include "agent/sources/sources.h"
#include "base/log.h"
#include "config/queues.h"

#define SLOW_RELOAD_NS (5 * NS_PER_SEC)

/* The one message may not have room for them all, so several also get a line each. */
static int refuse_settings(const struct diagnostics *diagnostics, struct error *error)
{
	for (size_t i = 0; diagnostics->mistakes > 1 && i < diagnostics->count; i++) {
		AUTO_FREE char *line = diagnostic_line(&diagnostics->of[i]);

		if (!diagnostics->of[i].is_warning)
			log_error("%s", line);
	}
	return diagnostics_to_error(diagnostics, error);
}

int settings_read(void *data, struct error *error)
{
	struct loaded_settings *loaded = data;
	struct diagnostics *diagnostics = &loaded->review.diagnostics;
	struct machine machine;
	int r = machine_read(&machine, error);

	if (r < 0)
		return r;
	loaded->settings = settings_review(loaded->path, &machine, &loaded->review);
	diagnostics_log_warnings(diagnostics);
	if (!loaded->settings)
		return refuse_settings(diagnostics, error);
	queues_keep(loaded->settings, loaded->queues_to_keep);
	if (loaded->settings->cluster.safe_watts > 0)
		host.accounts->find_id(loaded->settings->cluster.user, false,
				       &loaded->cluster_account);
	opened_meters_make(loaded->settings, loaded->meter_basis ?: "", &loaded->meters);
	return 0;
}

void loaded_settings_clear(struct loaded_settings *loaded)
{
	json_decref(loaded->queues_to_keep);
	free(loaded->meter_basis);
	review_clear(&loaded->review);
	settings_free(loaded->settings);
	opened_meters_clear(&loaded->meters);
}

void settings_put_in_force(struct agent *agent, struct loaded_settings *loaded)
{
	if (loaded->review.lacks_cgroup_conf)
		cgroup_conf_wait_begin(agent);
	else
		cgroup_conf_wait_end(agent);
	snapshot(agent);
	jobs_mark_all_busy(agent->jobs);
	queues_save(agent);
	sample_gpus_reload(agent);
	sources_reload(agent);
	following_reload(agent);
	if (!agent->options.observe)
		all_jobs_reload(agent);
	frequency_follow_cpus(agent, true);
	cluster_reload(agent, loaded->cluster_account);
	meters_take_over(agent, &loaded->meters);
	power_reload(agent, agent->cluster->cap_watts);
	scheduler_reload(agent);
	guard_reload(agent);
	history_reload(agent);
	recording_reload(agent);
	metrics_reload(agent);
	hook_reload(agent);
	timer_set(agent->tick,
		  monotonic_ns() +
			  (agent->power->first_reading_due ?
				   FIRST_INTERVAL_NS :
				   MIN(agent->settings->sample_interval_ns, NS_PER_SEC / 4)));
}

static void take_settings(struct agent *agent, struct loaded_settings *loaded)
{
	AUTO_SETTINGS struct settings *old = agent->settings;
	AUTO_FREE char *removed = NULL;

	agent_clear_warning(agent, "settings");
	agent->settings = TAKE_PTR(loaded->settings);
	/* The directory server may be down just now. */
	queues_inherit_ids(agent->settings, old);
	if (!loaded->cluster_account && streq(old->cluster.user, agent->settings->cluster.user))
		loaded->cluster_account = agent->cluster->account;
	settings_put_in_force(agent, loaded);
	removed = queues_describe_removed(agent);
	event_record(agent, (struct event){ .type = "reload" }, "the settings are reloaded%s",
		     removed);
}

static void keep_old_settings(struct agent *agent, const char *why, const struct error *error)
{
	agent_warn(agent, "settings", "the old settings stay, because %s%s", why, error->text);
	event_record(agent, (struct event){ .type = "reload_failed" },
		     "the settings were not reloaded: %s", error->text);
}

static void on_read(struct agent *agent, void *owner, void *data, int r, const struct error *error)
{
	struct loaded_settings *loaded = data;

	agent->reload_began_ns = 0;
	if (r == 0)
		take_settings(agent, loaded);
	else
		keep_old_settings(agent, "the new are bad: ", error);
	server_answer_reload(agent, &loaded->review.diagnostics, r < 0 ? error : NULL);
	if (agent->reload_again)
		agent_reload(agent);
	agent->notify->answered(agent);
}

static void free_loaded(void *loaded)
{
	loaded_settings_clear(loaded);
	free(loaded);
}

void agent_reload(struct agent *agent)
{
	static const struct work_steps steps = { LANE_SETTINGS, settings_read, on_read,
						 free_loaded };
	struct loaded_settings *loaded;

	agent->reload_again = agent->reload != NULL;
	agent->reload_began_ns = monotonic_ns();
	if (agent->reload)
		return;
	loaded = xcalloc(1, sizeof(*loaded));
	*loaded = (struct loaded_settings){ agent->options.config_path, queues_to_keep(agent),
					    .meter_basis = xstrdup(meters_basis(agent)) };
	/* Running jobs' ceilings must not change because slurmd is down, or a path is misspelt. */
	loaded->review.needs_cgroup_conf = agent->settings->cgroup_conf && !agent->cgroup_conf_wait;
	agent->reloads_begun++;
	work_start(agent, &agent->reload, &steps, NULL, loaded);
}

void reload_tick(struct agent *agent)
{
	if (!agent->reload || monotonic_ns() < agent->reload_began_ns + SLOW_RELOAD_NS)
		return;
	agent_warn(
		agent, "settings",
		"the old settings stay while the new wait for the directory server or the meter");
	/* The file may have been mended since. */
	if (agent->reload_again) {
		work_abandon(&agent->reload);
		agent_reload(agent);
	}
}

void reload_give_up(struct agent *agent)
{
	struct error error;

	error_format(&error,
		     "the new settings have not been read in 30s; see to the directory "
		     "server or the meter, and reload again");
	work_abandon(&agent->reload);
	agent->reloads_begun += agent->reload_again;
	agent->reload_again = false;
	agent->reload_began_ns = 0;
	keep_old_settings(agent, "", &error);
	server_answer_reload(agent, &(struct diagnostics){}, &error);
}

void reload_stop(struct agent *agent)
{
	work_abandon(&agent->reload);
	cgroup_conf_wait_end(agent);
}
