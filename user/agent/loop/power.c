// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "agent/core/work.h"
#include "agent/loop/loop.h"

/* With no cap only the energy split needs frequencies, and reading one can interrupt its CPU. */
#define UNCAPPED_READS_PER_INTERVAL 8

static struct power_view take_view(struct agent *agent)
{
	for_each_job(job, agent)
		if (power_wants_affinity(agent->power, job))
			sample_affinity(job);
	return power_view(agent->power, snapshot(agent));
}

/* The frequencies go first, since a quota is worked out for them. */
static void apply_plan(struct agent *agent, struct actions *actions)
{
	frequency_commit(agent);
	actions_apply(agent, actions, NULL);
	if (agent->power->shedding_unsaved)
		power_save_shedding(agent);
	scheduler_wake(agent);
}

static void steer(struct agent *agent, const struct power_view *view)
{
	struct actions actions = {};

	power_steer(agent->power, snapshot(agent), view, &actions);
	apply_plan(agent, &actions);
}

/* The estimate, unlike a late meter's reading, is of the same interval as the packages'. */
static void follow_with_backstop(struct agent *agent)
{
	const struct power *power = agent->power;
	const struct power_estimator *estimator = &power->estimator;

	backstop_follow(agent, &power->verdict, power->cap_watts,
			isnan(power->watts) ?
				NAN :
				estimator_predict(estimator, &estimator->recent[0]).watts);
}

static double end_interval(struct agent *agent)
{
	const struct power *power = agent->power;
	bool reads_all = power->cap_watts > 0 || power->calibrating_until_ns ||
		agent->node->meter.source == METER_MODEL ||
		power->readings < power->cap_reading + 2;

	sample_frequencies(agent, reads_all ? SIZE_MAX : UNCAPPED_READS_PER_INTERVAL);
	return power_end_interval(agent->power, snapshot(agent));
}

static void on_reading(struct agent *agent, double watts)
{
	struct power *power = agent->power;
	double seconds = end_interval(agent);
	AUTO_POWER_VIEW struct power_view view = take_view(agent);

	power->first_reading_due = false;
	decide_and_apply(agent, power_take_reading, power, agent->node, &view, watts, seconds);
	if (power->cap_watts > 0) {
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

void power_tick(struct agent *agent)
{
	const struct power_settings *settings = &agent->settings->power;
	struct node_snapshot *node = agent->node;
	const struct power *power = agent->power;
	uint64_t elapsed_ns = subtract_or_zero(node->tick_ns, power->interval_start_ns);

	if (node->tick_ns >= power->calibrating_until_ns)
		power_end_calibration(agent);
	if (node->meter.source == METER_NONE ||
	    (elapsed_ns < MAX(settings->interval_ns, node->meter.interval_ns) &&
	     !power->first_reading_due))
		return;
	if (!agent->meter_reading) {
		sample_meter(agent, on_reading);
	} else if (elapsed_ns > settings->meter_timeout_ns || power->failures > 0) {
		error_format(&node->meter_trouble, "it does not answer");
		on_reading(agent, NAN);
	}
}

void power_take_cap(struct agent *agent, double share_watts, const char *who)
{
	AUTO_POWER_VIEW struct power_view view = take_view(agent);
	struct power *power = agent->power;
	double from_watts = power->cap_watts;

	decide_and_apply(agent, power_choose_cap, power, agent->node, share_watts, who);
	if (power->cap_watts != from_watts)
		power_end_calibration(agent);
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
	AUTO_POWER_VIEW struct power_view view = take_view(agent);
	struct actions actions = {};
	bool by_quota;

	if (!agent->power->estimator.started)
		return true;
	by_quota = power_steer_unattended(agent->power, agent->node, &view, &actions);
	apply_plan(agent, &actions);
	follow_with_backstop(agent);
	return by_quota;
}

/* What was learned holds for as long as a real meter and the layout stay the same. */
const char *power_basis(const struct agent *agent)
{
	enum meter_source source = agent->node->meter.source;

	return source == METER_NONE || source == METER_MODEL ? "" : agent->power->basis;
}

void opened_meter_make(const struct settings *all, const char *basis_in_use,
		       struct opened_meter *ret)
{
	const struct power_settings *settings = &all->power;
	const struct power_node *layout = settings->layout ?: &(struct power_node){ 0 };
	struct meter_options options = { SYSFS_ROOT, settings->meter, settings->layout != NULL };

	ret->basis = xasprintf("%s %g %" PRId64 " %" PRId64 " %zu", settings->meter,
			       settings->other_watts, layout->idle_mw, layout->max_mw,
			       layout->step_count);
	ret->is_new = !streq(ret->basis, basis_in_use);
	if (ret->is_new)
		meter_open(&options, &ret->meter, &ret->trouble);
}

void opened_meter_clear(struct opened_meter *opened)
{
	free(opened->basis);
	meter_close(&opened->meter);
}

static void take_over_meter(struct agent *agent, struct opened_meter *opened)
{
	const char *choice = agent->settings->power.meter;
	struct node_snapshot *node = agent->node;
	struct power *power = agent->power;

	work_abandon(&agent->meter_reading);
	meter_close(&node->meter);
	node->meter = opened->meter;
	node->meter_trouble = opened->trouble;
	opened->meter = (struct meter){};
	agent_clear_warning(agent, "power_meter");
	/* Having no meter is no fault, unless one was asked for. */
	if (node->meter.source == METER_NONE && strcasecmp(choice, "auto") != 0 &&
	    strcasecmp(choice, "none") != 0)
		agent_warn(agent, "power_meter", "%s", node->meter_trouble.text);
	REPLACE_PTR(power->basis, TAKE_PTR(opened->basis));
	power->estimator =
		(struct power_estimator){ .layout_is_meter = node->meter.source == METER_MODEL };
	power->watts = NAN;
	power->failures = 0;
	power->first_reading_due = false;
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
	on_reading(agent, sample_meter_now(agent));
}

void power_reload(struct agent *agent, struct opened_meter *opened, double share_watts)
{
	struct power *power = agent->power;
	struct error error;

	if (opened->is_new)
		take_over_meter(agent, opened);
	power->estimator.layout = agent->settings->power.layout;
	if (agent->node->meter.source != METER_NONE && !power->estimator.started)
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
}

void power_close(struct agent *agent)
{
	AUTO_FREE struct power *power = TAKE_PTR(agent->power);

	if (!power)
		return;
	work_abandon(&agent->meter_reading);
	backstop_close(agent);
	power_controller_free(&power->controller);
	free(power->basis);
	free(power->cpu_times);
	free(power->parts);
}
