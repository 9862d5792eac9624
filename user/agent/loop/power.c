// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "agent/core/work.h"
#include "agent/loop/delays.h"
#include "agent/loop/loop.h"
#include "agent/loop/meters.h"
#include "agent/sample/gpu_reader.h"

/* With no cap only the energy split needs frequencies, and reading one can interrupt its CPU. */
#define UNCAPPED_READS_PER_INTERVAL 8

/* A cluster moves the cap by this little too often to read every job for it. */
#define SMALL_CAP_CHANGE 0.1

static void take_gpu_limits(struct agent *agent)
{
	struct power_gpus *gpus = &agent->power->gpus;
	const struct gpu_table *table = &agent->node->gpus;

	power_gpus_follow_table(gpus, agent->node);
	for (size_t i = 0; i < MIN(gpus->count, table->count); i++)
		power_gpus_take_limit(&gpus->parts[i], &table->list[i],
				      gpu_limits_state(agent, &table->list[i]));
}

/* Under a cap, a GPU that has no plan yet keeps what an earlier agent gave it. */
static void commit_gpu_limits(struct agent *agent)
{
	const struct power *power = agent->power;
	const struct gpu_table *table = &agent->node->gpus;

	for (size_t i = 0; i < table->count; i++) {
		double watts = power->cap_watts > 0 && i < power->gpus.count ?
			power->gpus.parts[i].planned_watts :
			INFINITY;

		if (!isnan(watts))
			gpu_limits_want(agent, &table->list[i],
					isinf(watts) ? NO_VALUE : (uint64_t)watts_to_mw(watts));
	}
	gpu_limits_commit(agent);
}

/* An idle job has no part in the energy, but a plan must allow for it. */
static struct power_view take_view(struct agent *agent, bool is_for_plan)
{
	take_gpu_limits(agent);
	sample_frequency_domains(agent);
	for_each_busy_job(job, agent)
		if (power_wants_affinity(agent->power, job))
			sample_affinity(job);
	return power_view(agent->power, snapshot(agent), is_for_plan);
}

/* The frequencies go first, since a quota is worked out for them. */
static void apply_plan(struct agent *agent, struct actions *actions)
{
	frequency_commit(agent);
	commit_gpu_limits(agent);
	actions_apply(agent, actions, NULL);
	if (agent->power->shedding_unsaved)
		power_save_shedding(agent);
	scheduler_wake(agent);
}

/* A plan without them would slow every CPU for their sake, so what is in force stays a moment. */
static bool first_gpus_are_due(const struct agent *agent)
{
	return power_awaits_first_gpus(agent->node) && sample_gpus_first_due_ns(agent);
}

static void steer(struct agent *agent, const struct power_view *view)
{
	struct actions actions = {};

	if (agent->power->cap_watts > 0 && first_gpus_are_due(agent))
		return;
	power_steer(agent->power, snapshot(agent), view, &actions);
	apply_plan(agent, &actions);
}

/*
 * The estimate, unlike a late meter's reading, is of the same interval as the packages'. But a new
 * model's can be far too high, and would have RAPL slow a node that is under its cap. The GPUs
 * count as planned, or the CPUs would pay for a burst that the GPUs' own limits are about to end.
 */
static void follow_with_backstop(struct agent *agent)
{
	const struct power *power = agent->power;
	const struct power_estimator *estimator = &power->estimator;
	double watts = power->watts,
	       read_watts = watts - power->gpus.watts + power->verdict.gpu_watts;
	struct power_terms terms = estimator->recent[0];

	terms.of[TERM_GPU] = power->verdict.gpu_watts;
	if (!isnan(watts))
		watts = estimator_predict(estimator, &terms).watts;
	if (estimator->readings < NEW_MODEL_READINGS)
		watts = fmin(watts, read_watts);
	backstop_follow(agent, &power->verdict, power->cap_watts, watts);
}

static double end_interval(struct agent *agent)
{
	struct power *power = agent->power;
	bool reads_all = power->cap_watts > 0 || power->calibrating_until_ns ||
		power_meter_used(&power->meters)->source == METER_MODEL ||
		power->readings < power->cap_reading + 2;

	power->knows_speeds = power->will_know_speeds || !agent->running;
	power->will_know_speeds =
		reads_all || agent->node->policy_count <= UNCAPPED_READS_PER_INTERVAL;
	sample_frequencies(agent, reads_all ? SIZE_MAX : UNCAPPED_READS_PER_INTERVAL);
	return power_end_interval(agent->power, snapshot(agent));
}

static double end_gpus_interval(struct agent *agent, double seconds)
{
	struct power *power = agent->power;

	take_gpu_limits(agent);
	if (power_has_gpus(agent->node))
		decide_and_apply(agent, power_gpus_end_interval, &power->gpus, agent->node, seconds,
				 power_meter_used_sees_gpus(&power->meters));
	return seconds;
}

static void on_reading(struct agent *agent)
{
	struct power *power = agent->power;
	double seconds = end_gpus_interval(agent, end_interval(agent));
	AUTO_POWER_VIEW struct power_view view = take_view(agent, power->cap_watts > 0);

	power->awaits_meter = power->awaits_gpus = false;
	power->first_reading_due = first_gpus_are_due(agent);
	sample_meter_counters(&power->meters.node);
	decide_and_apply(agent, power_take_reading, power, agent->node, &view, seconds);
	meters_save(agent);
	if (power->cap_watts > 0 && !power->first_reading_due) {
		steer(agent, &view);
		follow_with_backstop(agent);
	}
	for (size_t i = 0; i < power->part_count; i++) {
		struct power_part *part = &power->parts[i];

		part->steered = part->ceiling_khz != view.policies[i].ceiling_khz;
		part->opening_ceiling_khz = part->ceiling_khz;
	}
}

void power_end_calibration(struct agent *agent)
{
	if (agent->power->calibrating_until_ns)
		frequency_force(agent, NO_VALUE);
	agent->power->calibrating_until_ns = 0;
}

static void on_meter_answer(struct agent *agent)
{
	struct power *power = agent->power;

	if (power->awaits_meter && !power->awaits_gpus)
		on_reading(agent);
	power->awaits_meter = false;
}

/* A meter that does not steer is read at leisure, and so is one that keeps a stand-in waiting. */
static bool is_worth_awaiting(const struct power *power, uint64_t interval_ns)
{
	const struct meter_panel *panel = &power->meters.panel;

	if (power_meter_used(&power->meters)->files.count == 0)
		return false;
	for (size_t i = 0; i < panel->count; i++)
		if (!panel->named && panel->meters[i].difference.learned &&
		    power->meters.node.list.meters[i].files.count == 0 &&
		    monotonic_ns() - power->meters.node.asked_ns > METER_USUAL_LAG * interval_ns)
			return false;
	return true;
}

void power_tick(struct agent *agent)
{
	const struct settings *settings = agent->settings;
	struct power *power = agent->power;
	uint64_t elapsed_ns = subtract_or_zero(agent->node->tick_ns, power->interval_start_ns);
	uint64_t interval_ns =
		MAX(settings->power.interval_ns, power_meter_used(&power->meters)->interval_ns);

	if (agent->node->tick_ns >= power->calibrating_until_ns)
		power_end_calibration(agent);
	sample_meter_wraps(&power->meters.node);
	/* Otherwise each reading of the GPUs does this. */
	if (!agent->node->gpus.vendors)
		gpu_limits_commit(agent);
	if (power->cap_watts > 0)
		backstop_keep_up(agent);
	if (!power_has_meter(&power->meters) ||
	    (elapsed_ns < interval_ns && !power->first_reading_due))
		return;
	power->awaits_meter = sample_meter_files(agent, &power->meters.node, on_meter_answer) &&
		(power->first_reading_due ||
		 is_worth_awaiting(power, MAX(interval_ns, settings->sample_interval_ns)));
	power->gpus_are_late |= power->awaits_gpus;
	power->awaits_gpus = power_has_gpus(agent->node) && !power->gpus_are_late;
	if (!power->awaits_meter && !power->awaits_gpus)
		on_reading(agent);
}

void power_follow_gpus(struct agent *agent)
{
	struct power *power = agent->power;
	bool ends_interval = power->awaits_gpus && !power->awaits_meter;

	power->awaits_gpus = power->gpus_are_late = false;
	gpu_limits_check(agent);
	take_gpu_limits(agent);
	power_gpus_take_reading(&power->gpus, snapshot(agent));
	energy_charge_gpus(power, agent->node);
	if (ends_interval)
		on_reading(agent);
	commit_gpu_limits(agent);
}

void power_stop(struct agent *agent)
{
	gpu_limits_stop(agent);
}

void power_take_cap(struct agent *agent, double share_watts, const char *who)
{
	AUTO_POWER_VIEW struct power_view view = take_view(agent, true);
	struct power *power = agent->power;
	double from_watts = power->cap_watts;

	decide_and_apply(agent, power_choose_cap, power, agent->node, share_watts, who);
	if (power->cap_watts != from_watts)
		power_end_calibration(agent);
	if (agent->running && fabs(power->cap_watts - from_watts) > SMALL_CAP_CHANGE * from_watts)
		delays_before_new_cap(agent);
	if (power->cap_watts == 0 || !agent->settings->power.backstop)
		backstop_clear(agent);
	/* Without a reading there is nothing to steer by, and what is in force stays. */
	if (power->cap_watts == 0 || power->estimator.started)
		steer(agent, &view);
	else
		power->verdict = (struct power_verdict){ NAN, NAN, .reachable = false };
}

bool power_leave_unattended(struct agent *agent)
{
	AUTO_POWER_VIEW struct power_view view = take_view(agent, true);
	struct actions actions = {};
	bool by_quota;

	if (!agent->power->estimator.started)
		return true;
	by_quota = power_steer_unattended(agent->power, agent->node, &view, &actions);
	apply_plan(agent, &actions);
	gpu_limits_write_now(agent);
	follow_with_backstop(agent);
	return by_quota;
}

/* So that an agent that is ready knows its watts, and admits no job blind. */
static void take_first_reading(struct agent *agent)
{
	sample_tick(agent);
	end_interval(agent);
	agent->power->first_reading_due = true;
	if (agent->running)
		return;
	host.wait(-1, FIRST_INTERVAL_NS);
	sample_tick(agent);
	sample_meter_files_now(agent, &agent->power->meters.node);
	on_reading(agent);
}

void power_reload(struct agent *agent, double share_watts)
{
	struct power *power = agent->power;
	struct error error;

	power->estimator.layout = agent->settings->power.layout;
	if (!power_has_gpus(agent->node)) {
		agent_clear_warning(agent, "power_gpus");
		agent_clear_warning(agent, "power_gpu_meter");
	}
	if (power_has_meter(&power->meters) && !power->estimator.started)
		take_first_reading(agent);
	/* The latest word counts, and a new PowerCap is later than the command. */
	if (!isnan(power->commanded_watts) &&
	    fabs(power->overridden_watts - agent->settings->power.cap_watts) > 0.001) {
		power->commanded_watts = NAN;
		if (power_save_cap(agent, NAN, &error) < 0)
			agent_warn(agent, "power_store", "%s", error.text);
	}
	power_take_cap(agent, share_watts,
		       !isnan(power->commanded_watts) ? "an earlier ballast power cap" :
			       share_watts > 0	      ? "the settings" :
							"PowerCap");
}

void power_open(struct agent *agent)
{
	struct power *power = agent->power = xcalloc(1, sizeof(*power));

	power->frequency = agent->frequency;
	power->commanded_watts = power->watts = NAN;
	power->verdict = (struct power_verdict){ NAN, NAN, .reachable = true };
	power->cpu_times = xcalloc(agent->node->cpu_count, sizeof(struct cpu_time));
	power_follow_domains(power, agent->node);
	end_interval(agent);
	if (agent->options.observe)
		return;
	power_load(agent);
	backstop_open(agent);
	gpu_limits_open(agent);
}

void power_close(struct agent *agent)
{
	AUTO_FREE struct power *power = TAKE_PTR(agent->power);

	if (!power)
		return;
	work_abandon(&agent->meter_reading);
	backstop_close(agent);
	gpu_limits_close(agent);
	power_gpus_free(&power->gpus);
	power_controller_free(&power->controller);
	power_meters_free(&power->meters);
	json_decref(power->saved_meters);
	free(power->basis);
	free(power->cpu_times);
	free(power->parts);
}
