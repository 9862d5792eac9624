// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* What outlives the agent: the commanded cap, and the ceilings in force.
 * See docs/internals/formats.md. */
#include "agent/loop/loop.h"
#include "base/file.h"
#include "base/json_file.h"
#include "base/paths.h"
#include "protocol.h"

#define POWER_FORMAT_VERSION 1
#define SHEDDING_FILE "power-shedding.json" /* in the run directory, so a reboot ends it */

static char *cap_path(const struct agent *agent)
{
	return xasprintf("%s/" POWER_CAP_FILE, agent->options.state_directory);
}

int power_save_cap(struct agent *agent, double commanded_watts, struct error *error)
{
	AUTO_FREE char *path = cap_path(agent);
	AUTO_JSON json_t *stored = json_pack("{s:i}", "version", POWER_FORMAT_VERSION);
	int r;

	json_put_real(stored, "cap_watts", commanded_watts);
	json_put_real(stored, "overridden_watts", agent->settings->power.cap_watts);
	r = json_write_file(path, stored, 0644, SURVIVES_POWER_LOSS);
	if (r < 0)
		return error_errno(error, r, "cannot record the power cap in %s", path);
	agent_clear_warning(agent, "power_store");
	return 0;
}

static const char *name_of(const struct agent *agent, size_t index)
{
	const struct power_part *part = &agent->power->parts[index];

	return (part->domain->name ? part->domain->name(agent->node, part->index) : NULL) ?: "";
}

/* If this fails, the next agent only finds the ceilings anew, a reading later. */
void power_save_shedding(struct agent *agent)
{
	struct power *power = agent->power;
	AUTO_FREE char *path = run_path(SHEDDING_FILE);
	AUTO_JSON json_t *stored =
		json_pack("{s:i, s:{}}", "version", POWER_FORMAT_VERSION, "ceilings_khz");

	power->shedding_unsaved = false;
	if (agent->options.observe)
		return;
	for (size_t i = 0; i < power->part_count; i++)
		if (power->parts[i].ceiling_khz != NO_VALUE)
			json_put_u64(json_object_get(stored, "ceilings_khz"), name_of(agent, i),
				     power->parts[i].ceiling_khz);
	json_put_bool(stored, "reaches_jobs", power->controller.mark.reaches_jobs);
	json_put_int(stored, "priority", power->controller.mark.priority);
	json_put_real(stored, "rungs", power->controller.mark.stages);
	json_write_file(path, stored, 0644, SURVIVES_CRASH);
}

static void load_shedding(struct agent *agent)
{
	struct power *power = agent->power;
	AUTO_FREE char *path = run_path(SHEDDING_FILE);
	AUTO_JSON json_t *stored = json_read_versioned(path, POWER_FORMAT_VERSION);

	if (!stored)
		return;
	for (size_t i = 0; i < power->part_count; i++)
		power->parts[i].ceiling_khz =
			json_get_u64(json_object_get(stored, "ceilings_khz"), name_of(agent, i));
	power->controller.mark = (struct ladder_mark){
		.reaches_jobs = json_get_bool(stored, "reaches_jobs"),
		.priority = json_get_int(stored, "priority"),
		.stages = fmin(fmax(json_get_real(stored, "rungs"), 0), STAGES_PER_LEVEL),
	};
	power_pass_ceilings(power, agent->node);
}

void power_load(struct agent *agent)
{
	struct power *power = agent->power;
	AUTO_FREE char *path = cap_path(agent);
	AUTO_JSON json_t *stored = json_read_versioned(path, POWER_FORMAT_VERSION);

	if (json_get_real(stored, "cap_watts") >= 0) {
		power->commanded_watts = json_get_real(stored, "cap_watts");
		power->overridden_watts = json_get_real(stored, "overridden_watts");
	} else if (!stored && path_exists(path)) {
		agent_warn(agent, "power_store",
			   "%s is damaged or from a newer ballast, so PowerCap decides; "
			   "set the cap again with ballast power cap",
			   path);
	}
	for_each_job(job, agent) {
		job->power.announced_quota_cpus = job->group.limits.power_quota_cpus;
		job->power.charged_gpu_joules = fmax(job->gpus.energy_joules, 0);
	}
	load_shedding(agent);
}
