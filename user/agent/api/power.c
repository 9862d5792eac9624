// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The power, power_cap and power_calibrate requests. See docs/reference/protocol.md. */
#include "agent/api/handlers.h"

/* A client that dies must not leave the frequency forced. */
#define CALIBRATION_LEASE_NS (3 * NS_PER_SEC)

static bool is_cluster_cap(const struct power *power)
{
	return power->cap_watts != power->own_cap_watts;
}

static struct error trouble_of(const struct agent *agent)
{
	struct error trouble;

	if (!power_misses_gpus(agent->power))
		return power_meter_trouble(&agent->power->meters);
	error_format(&trouble,
		     "the meter does not see the GPUs, and their own watts are unknown: %s",
		     agent->node->gpus.trouble ?: "they have not been read");
	return trouble;
}

json_t *power_summary(struct agent *agent)
{
	const struct power *power = agent->power;
	AUTO_FREE char *shedding = power_describe_shedding(power);
	const struct power_meters *meters = &power->meters;
	const struct meter *used = power_meter_used(meters);
	struct error note = power_meter_note(meters);
	json_t *summary = json_object();

	json_put_real(summary, "watts", power->watts);
	json_put_text(summary, "source", meter_source_name(used->source));
	json_put_text(summary, "scope", power_meter_scope(meters));
	json_put_bool(summary, "modelled", power_is_modelled(power));
	json_put_text(summary, "trouble", isnan(power->watts) ? trouble_of(agent).text : NULL);
	json_put_text(summary, "meter", power_has_meter(meters) ? used->name : NULL);
	json_put_text(summary, "meter_note", *note.text ? note.text : NULL);
	json_put_real(summary, "added_watts", meters->panel.choice.added_watts);
	json_object_set_new(summary, "meters", power_meters_report(meters));
	json_put_real(summary, "modelled_joules", power->readings ? power->modelled_joules : NAN);
	json_put_real(summary, "cap_watts", power->cap_watts > 0 ? power->cap_watts : NAN);
	json_put_bool(summary, "reachable", power->verdict.reachable);
	json_put_text(summary, "shedding", shedding);
	json_put_real(summary, "energy_joules", power->readings ? power->energy.joules : NAN);
	return summary;
}

static void put_energy(json_t *reply, const struct power *power)
{
	const struct energy_totals *totals = &power->energy;
	double known = power->readings ? 1 : NAN, fresh = isnan(power->watts) ? NAN : 1;
	double jobs_watts = power->watts - power->split.idle_watts - power->split.system_watts;

	json_put_real(reply, "idle_joules", known * totals->idle_joules);
	json_put_real(reply, "system_joules", known * totals->system_joules);
	json_put_real(reply, "jobs_joules", known * totals->jobs_joules);
	json_put_real(reply, "unmetered_seconds", totals->unmetered_seconds);
	json_put_real(reply, "idle_watts", fresh * power->split.idle_watts);
	json_put_real(reply, "system_watts", fresh * power->split.system_watts);
	json_put_real(reply, "jobs_watts", fresh * fmax(jobs_watts, 0));
}

void power_put_demand(json_t *reply, struct agent *agent, double most_watts)
{
	AUTO_POWER_VIEW struct power_view view = power_view(agent->power, snapshot(agent), true);
	const struct power *power = agent->power;
	struct power_rules rules = power_rules_of(power, agent->node);
	struct power_demand demand = { .floor_watts = NAN, .max_watts = NAN };
	json_t *levels = json_array();
	double left_watts;

	if (power->estimator.started)
		demand =
			power_demand(&power->controller, &power->estimator, &rules, &view.snapshot);
	left_watts = fmax(most_watts - demand.floor_watts, 0);
	for (size_t i = 0; i < demand.level_count; i++) {
		json_t *level = json_add_object(levels);

		json_put_int(level, "priority", demand.levels[i].priority);
		json_put_real(level, "watts", fmin(demand.levels[i].watts, left_watts));
		left_watts = fmax(left_watts - demand.levels[i].watts, 0);
	}
	free(demand.levels);
	json_put_real(reply, "floor_watts", demand.floor_watts);
	json_put_real(reply, "max_watts",
		      demand.max_watts > most_watts ? most_watts : demand.max_watts);
	json_object_set_new(reply, "demand", levels);
}

/* One entry for each distinct ceiling, the lowest first. */
static json_t *list_ceilings(struct agent *agent)
{
	const struct power *power = agent->power;
	json_t *list = json_array();

	for (uint64_t listed_khz = 0;;) {
		AUTO_FREE char *names = NULL;
		struct cpumask cpus = { 0 };
		uint64_t khz = NO_VALUE;

		for (size_t i = 0; i < power->part_count; i++)
			if (power->parts[i].ceiling_khz > listed_khz)
				khz = MIN(khz, power->parts[i].ceiling_khz);
		if (khz == NO_VALUE)
			return list;
		for (size_t i = 0; i < power->part_count; i++)
			if (power->parts[i].ceiling_khz == khz)
				cpumask_add(
					&cpus,
					power_describe_part(power, agent->node, i, &(struct power_policy){}) ?:
						&cpus);
		names = cpumask_format(&cpus);
		json_array_append_new(
			list, json_pack("{s:s, s:I}", "cpus", names, "khz", (json_int_t)khz));
		listed_khz = khz;
	}
}

static json_t *list_jobs(const struct call *call, const struct power_view *view)
{
	bool fresh = !isnan(view->snapshot.watts);
	json_t *list = json_array();

	for (size_t i = 0; i < view->snapshot.job_count; i++) {
		const struct power_job *seen = &view->entries[i];
		const struct job *job = view->jobs[i];
		json_t *entry;

		if (!connection_may_see(call->connection, job->uid))
			continue;
		entry = json_add_object(list);
		json_put_u64(entry, "id", job->id);
		json_put_job_reference(entry, job);
		json_put_text(entry, "name", job->group.name);
		json_put_int(entry, "priority", job->priority);
		json_put_real(entry, "watts", fresh ? job->power.watts : NAN);
		json_put_real(entry, "energy_joules", job->energy_joules);
		json_put_real(entry, "quota_cpus",
			      seen->limit.quota_cpus == NO_QUOTA ? NAN : seen->limit.quota_cpus);
		json_put_bool(entry, "frozen", seen->limit.frozen);
	}
	return list;
}

/* Those inside the cap. Whose each one is, the request `gpus` tells. */
static void put_gpus(json_t *reply, const struct agent *agent)
{
	const struct power_gpus *gpus = &agent->power->gpus;
	const struct gpu_table *table = &agent->node->gpus;
	json_t *list = json_array();

	for (size_t i = 0; i < MIN(gpus->count, table->count); i++) {
		const struct power_gpu *gpu = &gpus->parts[i].state;
		struct gpu_limit_state limit = gpu_limits_state(agent, &table->list[i]);
		double known = limit.held_mw == NO_VALUE ? NAN : 1;
		json_t *entry = json_add_object(list);

		json_put_u64(entry, "index", table->list[i].reading.index);
		json_put_text(entry, "uuid", table->list[i].reading.uuid);
		json_put_real(entry, "watts", gpu->draw.blind ? NAN : gpu->draw.watts);
		json_put_real(entry, "limit_watts", known * (double)limit.held_mw / MW_PER_WATT);
		json_put_real(entry, "least_limit_watts", known * gpu->least_watts);
		json_put_real(entry, "original_limit_watts", known * gpu->top_watts);
		json_put_bool(entry, "settable", !gpu->stuck);
	}
	json_put_real(reply, "gpu_watts", gpus->unknown ? NAN : gpus->watts);
	json_put_bool(reply, "gpus_added", !power_meter_used_sees_gpus(&agent->power->meters));
	json_object_set_new(reply, "gpus", list);
}

int handle_power(struct call *call)
{
	struct agent *agent = call->agent;
	const struct power *power = agent->power;
	AUTO_POWER_VIEW struct power_view view = power_view(agent->power, snapshot(agent), true);
	json_t *reply = call->result = power_summary(agent);

	json_put_u64(reply, "readings", power->readings);
	json_put_real(reply, "other_watts", agent->settings->power.other_watts);
	json_put_text(reply, "cap_origin",
		      is_cluster_cap(power)		    ? "cluster" :
			      isnan(power->commanded_watts) ? "settings" :
							      "command");
	json_put_real(reply, "backstop_watts", backstop_watts(agent) ?: NAN);
	put_energy(reply, power);
	power_put_demand(reply, agent, INFINITY);
	json_object_set_new(reply, "ceilings", list_ceilings(agent));
	if (power_has_gpus(agent->node))
		put_gpus(reply, agent);
	json_object_set_new(reply, "jobs", list_jobs(call, &view));
	return 0;
}

int handle_power_cap(struct call *call)
{
	struct power *power = call->agent->power;
	double watts = NAN;
	int r = call_number(call, "watts", 0, WATTS_LIMIT, &watts);

	if (r < 0)
		return r;
	if (isnan(watts))
		return error_set(&call->error, -EINVAL, "the request names no watts; 0 is off");
	if (watts > 0 && !power_has_meter(&power->meters))
		return error_set(&call->error, -ENODEV, "a cap needs a meter: %s",
				 power_meter_trouble(&power->meters).text);
	r = power_save_cap(call->agent, watts, &call->error);
	if (r < 0)
		return r;
	power->commanded_watts = watts;
	power->overridden_watts = call->agent->settings->power.cap_watts;
	power_take_cap(call->agent, call->agent->cluster->cap_watts, "ballast power cap");
	return handle_power(call);
}

static int check_calibration(struct call *call)
{
	const struct power *power = call->agent->power;
	enum meter_source source = power_meter_used(&power->meters)->source;
	bool metered =
		!json_get_bool(call->request, "unmetered"); /* doctor --probe reads its own */

	if (metered && power_meter_has_stand_in(&power->meters))
		return error_set(
			&call->error, -EIO,
			"calibration needs measured watts, so name a meter in PowerMeter=: %s",
			power_meter_note(&power->meters).text);
	if (metered && (source == METER_NONE || source == METER_MODEL))
		return error_set(&call->error, -ENODEV,
				 "calibration needs a real meter: ACPI's, RAPL or PowerMeter=FILE");
	if (metered && power_meter_is_broken(&power->meters))
		return error_set(&call->error, -EIO, "the power meter has failed: %s",
				 power_meter_trouble(&power->meters).text);
	if (call->agent->cluster->cap_watts > 0)
		return error_set(&call->error, -EBUSY,
				 "calibration draws full power, which a cluster's member may not; "
				 "take SafeShare out of the settings first");
	if (power->cap_watts > 0)
		return error_set(&call->error, -EBUSY,
				 "calibration draws full power; lift the cap first, with ballast "
				 "power cap off");
	for_each_job(job, call->agent)
		if (job->source->is_launched && group_is_active(&job->group))
			return error_set(&call->error, -EBUSY,
					 "calibration needs an idle node, and %s is there",
					 group_label(&job->group).text);
	return 0;
}

static json_t *calibration_state(struct agent *agent)
{
	const struct cpufreq_policy *fastest = fastest_policy(agent->node);
	const struct power *power = agent->power;
	AUTO_FREE char *cpus = cpumask_format(&agent->node->online);
	json_t *state = power_summary(agent), *table = json_array();
	double busy_cpus = 0;

	for (size_t i = 0; fastest && i < fastest->count; i++)
		json_array_append_new(table, json_integer((json_int_t)fastest->table_khz[i]));
	for (size_t i = 0; i < power->part_count; i++)
		busy_cpus += power->parts[i].busy_cpus;
	/* A stand-in fills the primary's gaps before there is any verdict. */
	if (power->meters.panel.choice.modelled || power->gpus.blind || power->gpus.unknown)
		json_put_real(state, "watts", NAN);
	/* A layout describes the node without its GPUs. */
	else if (power->gpus.count > 0)
		json_put_real(state, "watts", power->watts - power->gpus.watts);
	json_put_text(state, "node", agent->node->name);
	json_put_text(state, "cpus", cpus);
	json_object_set_new(state, "table_khz", table);
	json_put_u64(state, "readings", power->readings);
	json_put_real(state, "other_watts", agent->settings->power.other_watts);
	json_put_real(state, "busy_cpus", busy_cpus);
	return state;
}

int handle_power_calibrate(struct call *call)
{
	struct agent *agent = call->agent;
	uint64_t khz = NO_VALUE;
	int r = call_amount(call, "khz", KHZ_LIMIT, &khz) ?: check_calibration(call);

	if (r == 0 && khz != NO_VALUE) {
		agent->power->calibrating_until_ns = monotonic_ns() + CALIBRATION_LEASE_NS;
		if (frequency_force(agent, khz) > 0)
			r = error_set(&call->error, -EIO,
				      "the frequency cannot be set; ballast doctor may say why");
	}
	if (r < 0 || khz == NO_VALUE)
		power_end_calibration(agent);
	if (r == 0)
		call->result = calibration_state(agent);
	return r;
}
