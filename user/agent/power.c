// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* One interval: read the meter, learn from it, share out the energy, and steer. */
#include "agent/events.h"
#include "agent/membership.h"
#include "agent/power_state.h"
#include "agent/sampling.h"
#include "agent/scheduler.h"
#include "agent/work.h"
#include "base/units.h"

#define FIRST_INTERVAL_NS (100 * NS_PER_MS)

static void report_reach(struct agent *agent, bool was_reachable)
{
	const struct power *power = agent->power;
	struct short_text cap = format_watts(power->cap_watts);

	if (power->verdict.reachable) {
		agent_clear_warning(agent, "power_reach");
		if (!was_reachable && power->cap_watts > 0)
			event_record(agent, (struct event){ .type = "power" },
				     "the power cap of %s is within reach", cap.text);
	} else if (was_reachable && power->estimator.started) {
		event_record(
			agent, (struct event){ .type = "power_unreachable" },
			"the power cap of %s is unreachable: with all shed that saves anything, "
			"the node draws about %s",
			cap.text, format_watts(power->verdict.floor_watts).text);
		agent_warn(agent, "power_reach",
			   "the power cap of %s is unreachable; ballast power shows the floor",
			   cap.text);
	}
}

static void steer(struct agent *agent, const struct power_view *view)
{
	struct power *power = agent->power;
	struct power_rules rules = power_rules_of(agent);
	AUTO_FREE uint64_t *ceilings_khz = xcalloc(view->snapshot.policy_count, sizeof(uint64_t));
	AUTO_FREE struct power_limit *limits = xcalloc(view->snapshot.job_count, sizeof(*limits));
	struct power_plan plan = { ceilings_khz, limits };
	bool was_reachable = power->verdict.reachable || isnan(power->verdict.floor_watts);

	power->verdict = power_control(&power->controller, &power->estimator, &rules,
				       &view->snapshot, &plan);
	if (power->verdict.probing)
		estimator_doubt(&power->estimator);
	if (power->verdict.useless)
		estimator_forget(&power->estimator);
	power_enforce(agent, view, &plan);
	report_reach(agent, was_reachable);
	scheduler_wake(agent);
}

static void note_reading(struct agent *agent, double watts, const struct error *trouble)
{
	struct power *power = agent->power;

	power->watts = watts + agent->settings->power.other_watts;
	if (isnan(watts)) {
		power->meter_trouble = *trouble;
		if (++power->failures != METER_FAILURES_TO_WARN)
			return;
		agent_warn(agent, "power_meter", "the power meter has failed: %s", trouble->text);
		event_record(agent, (struct event){ .type = "power_meter" },
			     "the power meter has failed, so no limit is loosened until it works");
		return;
	}
	if (power->failures >= METER_FAILURES_TO_WARN) {
		agent_clear_warning(agent, "power_meter");
		event_record(agent, (struct event){ .type = "power_meter" },
			     "the power meter works again");
	}
	power->failures = 0;
	power->readings++;
}

/* The reading is NAN, with its trouble, if it failed. */
static void end_interval(struct agent *agent, double watts, const struct error *trouble)
{
	struct power *power = agent->power;
	double seconds = power_sample(agent);
	AUTO_POWER_VIEW struct power_view view = power_view(agent);

	if (power->meter.source == METER_MODEL)
		watts = power_modelled_watts(agent->settings->power.layout, &view.snapshot);
	note_reading(agent, watts, trouble);
	view.snapshot.watts = power->watts;
	estimator_observe(&power->estimator, &view.snapshot);
	power_account(agent, &view, seconds);
	if (power->cap_watts > 0) {
		steer(agent, &view);
		power_backstop_follow(agent, monotonic_ns());
	}
	for (size_t i = 0; i < power->policy_count; i++) {
		struct policy_power *policy = &power->policies[i];

		policy->steered = policy->ceiling_khz != view.policies[i].ceiling_khz;
		policy->opening_ceiling_khz = policy->ceiling_khz;
	}
}

struct gauge_reading {
	enum meter_source source;
	char *path;
	uint64_t max_age_ns;
	double watts;
};

static int read_gauge(void *data, struct error *error)
{
	struct gauge_reading *reading = data;

	return meter_read_gauge(reading->source, reading->path, reading->max_age_ns,
				&reading->watts, error);
}

static void on_gauge_read(void *agent, void *data, int r, const struct error *error)
{
	end_interval(agent, ((struct gauge_reading *)data)->watts, error);
}

static void free_reading(void *data)
{
	free(((struct gauge_reading *)data)->path);
	free(data);
}

/* Firmware answers the ACPI meter through the BMC, which can take seconds: not on the loop. */
static void start_reading(struct agent *agent)
{
	static const struct work_steps steps = { read_gauge, on_gauge_read, free_reading };
	struct power *power = agent->power;
	struct gauge_reading *reading = xcalloc(1, sizeof(*reading));

	*reading = (struct gauge_reading){ power->meter.source, xstrdup(power->meter.path),
					   agent->settings->power.meter_timeout_ns, NAN };
	work_start(agent, &power->reading, &steps, agent, reading);
}

static void read_now(struct agent *agent)
{
	struct meter *meter = &agent->power->meter;
	struct error trouble = { "" };
	double watts = NAN;

	if (meter->source == METER_RAPL)
		rapl_read(&meter->rapl, monotonic_ns(), &watts, &trouble);
	else if (meter->path)
		meter_read_gauge(meter->source, meter->path,
				 agent->settings->power.meter_timeout_ns, &watts, &trouble);
	end_interval(agent, watts, &trouble);
}

void power_tick(struct agent *agent, uint64_t now)
{
	const struct settings *settings = agent->settings;
	struct power *power = agent->power;
	uint64_t elapsed_ns = subtract_or_zero(now, power->interval_start_ns);

	if (power->calibrating_until_ns && now >= power->calibrating_until_ns)
		power_end_calibration(agent);
	if (power->meter.source == METER_NONE ||
	    elapsed_ns < MAX(settings->power.interval_ns, power->meter.interval_ns))
		return;
	if (!power->meter.path)
		read_now(agent);
	else if (!power->reading)
		start_reading(agent);
	else if (elapsed_ns > settings->power.meter_timeout_ns || power->failures > 0)
		end_interval(agent, NAN, &(struct error){ "it does not answer" });
}

static json_t *cap_value(double watts)
{
	return watts > 0 ? json_real(watts) : json_null();
}

static void announce_cap(struct agent *agent, double from_watts, const char *who)
{
	double watts = agent->power->cap_watts;
	struct event event = { "power_cap",	NULL, false, "cap_watts", cap_value(from_watts),
			       cap_value(watts) };

	event_record(agent, event, "the power cap is %s, by %s; the node draws %s",
		     watts > 0 ? format_watts(watts).text : "off", who,
		     isnan(agent->power->watts) ? "an unknown amount" :
						  format_watts(agent->power->watts).text);
}

void power_take_cap(struct agent *agent, const char *who)
{
	struct power *power = agent->power;
	AUTO_POWER_VIEW struct power_view view = power_view(agent);
	double from_watts = power->cap_watts, share_watts = membership_cap_watts(agent);

	power->own_cap_watts = isnan(power->commanded_watts) ? agent->settings->power.cap_watts :
							       power->commanded_watts;
	power->cap_watts = power->own_cap_watts;
	if (share_watts > 0 && (power->cap_watts == 0 || share_watts < power->cap_watts))
		power->cap_watts = share_watts;
	if (power->cap_watts != from_watts) {
		announce_cap(agent, from_watts, who);
		power->cap_reading = power->readings;
		power->verdict.reachable = true;
		power_end_calibration(agent);
	}
	if (power->cap_watts > 0 && power->meter.source == METER_NONE)
		agent_warn(agent, "power_cap", "a power cap is set but NOT ENFORCED: %s",
			   power->meter_trouble.text);
	else
		agent_clear_warning(agent, "power_cap");
	if (power->cap_watts == 0 || !agent->settings->power.backstop)
		power_backstop_clear(agent);
	/* Without a reading there is nothing to steer by, and what is in force stays. */
	if (power->cap_watts == 0 || power->estimator.started)
		steer(agent, &view);
	else
		power->verdict = (struct power_verdict){ NAN, NAN, .reachable = false };
}

/* What was learned holds for as long as the meter and the layout stay the same. */
static void open_meter(struct agent *agent)
{
	const struct power_settings *settings = &agent->settings->power;
	const struct power_node *layout = settings->layout ?: &(struct power_node){ 0 };
	struct meter_options options = { SYSFS_ROOT, settings->meter, settings->layout != NULL };
	struct power *power = agent->power;
	AUTO_FREE char *basis = xasprintf("%s %g %" PRId64 " %" PRId64 " %zu", settings->meter,
					  settings->other_watts, layout->idle_mw, layout->max_mw,
					  layout->step_count);
	bool is_real = power->meter.source != METER_NONE && power->meter.source != METER_MODEL;

	power->estimator.layout = settings->layout;
	if (is_real && streq(basis, power->basis))
		return;
	work_abandon(&power->reading);
	meter_close(&power->meter);
	agent_clear_warning(agent, "power_meter");
	/* Having no meter is no fault, unless one was asked for. */
	if (meter_open(&options, &power->meter, &power->meter_trouble) < 0 &&
	    strcasecmp(settings->meter, "auto") != 0 && strcasecmp(settings->meter, "none") != 0)
		agent_warn(agent, "power_meter", "%s", power->meter_trouble.text);
	free(power->basis);
	power->basis = TAKE_PTR(basis);
	power->estimator = (struct power_estimator){
		.layout = settings->layout,
		.layout_is_meter = power->meter.source == METER_MODEL,
	};
	power->watts = NAN;
	power->failures = 0;
}

/* So that an agent that is ready knows its watts, and admits no job blind. */
static void take_first_reading(struct agent *agent)
{
	sample_tick(agent, monotonic_ns());
	power_sample(agent);
	host.wait(-1, FIRST_INTERVAL_NS);
	sample_tick(agent, monotonic_ns());
	read_now(agent);
}

void power_reload(struct agent *agent)
{
	struct power *power = agent->power;
	struct error error;

	open_meter(agent);
	if (power->meter.source != METER_NONE && !power->estimator.started)
		take_first_reading(agent);
	/* The latest word counts, and a new PowerCap is later than the command. */
	if (!isnan(power->commanded_watts) &&
	    fabs(power->overridden_watts - agent->settings->power.cap_watts) > 0.001) {
		power->commanded_watts = NAN;
		if (power_save_cap(agent, NAN, &error) < 0)
			agent_warn(agent, "power_store", "%s", error.text);
	}
	power_take_cap(agent,
		       !isnan(power->commanded_watts)	       ? "an earlier ballast power cap" :
			       membership_cap_watts(agent) > 0 ? "the settings" :
								 "PowerCap");
}

void power_open(struct agent *agent)
{
	struct power *power = agent->power = xcalloc(1, sizeof(*power));

	power->commanded_watts = power->watts = NAN;
	power->verdict = (struct power_verdict){ NAN, NAN, .reachable = true };
	power->cpu_times = xcalloc(host.probes->cpu_count(agent->probes), sizeof(struct cpu_time));
	power_sample(agent);
	if (agent->options.observe)
		return;
	power_load(agent);
	power_backstop_open(agent);
}

void power_close(struct agent *agent)
{
	AUTO_FREE struct power *power = TAKE_PTR(agent->power);

	if (!power)
		return;
	work_abandon(&power->reading);
	meter_close(&power->meter);
	power_backstop_close(&power->backstop);
	power_controller_free(&power->controller);
	free(power->basis);
	free(power->cpu_times);
	free(power->policies);
}
