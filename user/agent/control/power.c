// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* One interval: learn from the meter, share out the energy, and steer. */

#include "agent/control/power.h"

#include "base/units.h"
#include "policy/power/unattended.h"

#define BELOW_GPUS 0.9
#define BELOW_GPUS_SECONDS 10

static void report_reach(const struct power *power, bool was_reachable, struct actions *actions)
{
	struct short_text cap = format_watts(power->cap_watts);

	if (power->verdict.reachable) {
		act_clear_warning(actions, "power_reach");
		if (!was_reachable && power->cap_watts > 0)
			act_event(actions, (struct event){ .type = "power" },
				  "the power cap of %s is within reach", cap.text);
	} else if (was_reachable && power->estimator.started) {
		act_event(actions, (struct event){ .type = "power_unreachable" },
			  "the power cap of %s is unreachable: with all shed that saves anything, "
			  "the node draws about %s",
			  cap.text, format_watts(power->verdict.floor_watts).text);
		act_warn(actions, "power_reach",
			 "the power cap of %s is unreachable; ballast power shows the floor",
			 cap.text);
	}
}

static bool may_loosen(const struct power *power, const struct node_snapshot *node)
{
	return power->meters.panel.choice.may_loosen && !power_misses_gpus(power) &&
		!power_awaits_first_gpus(node);
}

void power_steer(struct power *power, const struct node_snapshot *node,
		 const struct power_view *view, struct actions *actions)
{
	CLEANUP(power_plan_free) struct power_plan plan = power_plan_new(&view->snapshot);
	struct power_rules rules = power_rules_of(power, node);
	bool was_reachable = power->verdict.reachable || isnan(power->verdict.floor_watts);
	struct power_snapshot snapshot = view->snapshot;

	if (!may_loosen(power, node))
		snapshot.watts = NAN;
	power->verdict =
		power_control(&power->controller, &power->estimator, &rules, &snapshot, &plan);
	if (power->verdict.probing)
		estimator_doubt(&power->estimator);
	if (power->verdict.useless)
		estimator_forget(&power->estimator);
	power_follow_plan(power, node, view, &plan, actions);
	report_reach(power, was_reachable, actions);
}

bool power_steer_unattended(struct power *power, const struct node_snapshot *node,
			    const struct power_view *view, struct actions *actions)
{
	CLEANUP(power_plan_free) struct power_plan plan = power_plan_new(&view->snapshot);
	struct power_rules rules = power_rules_of(power, node);
	bool loosens = may_loosen(power, node), by_quota = false;

	power->verdict.planned_watts =
		power_plan_unattended(&power->estimator, &rules, &view->snapshot, &plan);
	for (size_t i = 0; !loosens && i < power->part_count; i++)
		plan.ceilings_khz[i] = MIN(plan.ceilings_khz[i], power->parts[i].ceiling_khz);
	for (size_t i = 0; !loosens && i < view->snapshot.job_count; i++)
		plan.limits[i].quota_cpus =
			MIN(plan.limits[i].quota_cpus, view->entries[i].limit.quota_cpus);
	for (size_t i = 0; i < view->snapshot.gpu_count; i++)
		if (!loosens || view->gpus[i].draw.blind)
			plan.gpu_limits_watts[i] =
				MIN(plan.gpu_limits_watts[i], view->gpus[i].limit_watts);
	power->verdict.gpu_watts = 0;
	for (size_t i = 0; i < view->snapshot.gpu_count; i++)
		power->verdict.gpu_watts +=
			power_gpu_most_watts(&view->gpus[i], plan.gpu_limits_watts[i]);
	power_follow_plan(power, node, view, &plan, actions);
	for (size_t i = 0; i < view->snapshot.job_count; i++)
		by_quota |= plan.limits[i].quota_cpus != NO_QUOTA;
	return by_quota;
}

void power_forget_model(struct power *power, const struct settings *settings)
{
	const struct meter_panel *panel = &power->meters.panel;

	power->estimator = (struct power_estimator){
		.layout = settings->power.layout,
		.layout_is_meter =
			panel->count > 0 && panel->meters[panel->choice.primary].is_model,
		.meter_sees_gpus = settings->gpus.power && power_meter_sees_gpus(&power->meters),
	};
}

/* Some servers feed their GPUs past the meter, and then the cap would hold for nothing. */
static void check_meter_sees_gpus(struct power *power, double seconds, struct actions *actions)
{
	struct power_gpus *gpus = &power->gpus;

	if (power->estimator.meter_sees_gpus && !gpus->blind &&
	    power->watts < BELOW_GPUS * gpus->watts)
		gpus->over_meter_seconds += seconds;
	else
		gpus->over_meter_seconds = 0;
	if (gpus->over_meter_seconds >= BELOW_GPUS_SECONDS)
		act_warn(actions, "power_gpu_meter",
			 "%s reads less than the GPUs alone draw, so the cap does not cover them; "
			 "set PowerMeter=rapl or model, to which their watts are added",
			 power_meter_used(&power->meters)->name);
	else if (gpus->count > 0)
		act_clear_warning(actions, "power_gpu_meter");
}

void power_take_reading(struct power *power, const struct node_snapshot *node,
			struct power_view *view, double seconds, struct actions *actions)
{
	const struct meter_choice *choice = &power->meters.panel.choice;
	double other_watts = node->settings->power.other_watts, gpu_watts;
	const struct power_gpus *gpus = &power->gpus;

	power_meters_add_gpus(&power->meters, gpus->watts, gpus->blind || gpus->unknown);
	power_meters_judge(&power->meters, node, &view->snapshot, seconds, power->knows_speeds,
			   actions);
	/* What a GPU drew unseen was learned as the node's own. */
	if (choice->starts_anew || (gpus->regained && power->estimator.meter_sees_gpus) ||
	    (gpus->count > 0 &&
	     power->estimator.meter_sees_gpus != power_meter_sees_gpus(&power->meters)))
		power_forget_model(power, node->settings);
	view->snapshot.watts = choice->steering_watts + other_watts;
	estimator_observe(&power->estimator, &view->snapshot);
	gpu_watts = power->estimator.meter_sees_gpus ? 0 : gpus->watts;
	view->snapshot.watts = power->watts =
		power->estimator.started && !power_misses_gpus(power) ?
		choice->watts + other_watts + gpu_watts :
		NAN;
	power->readings += !isnan(power->watts);
	energy_account(power, view, seconds);
	check_meter_sees_gpus(power, seconds, actions);
}

static json_t *cap_value(double watts)
{
	return watts > 0 ? json_real(watts) : json_null();
}

void power_choose_cap(struct power *power, const struct node_snapshot *node, double share_watts,
		      const char *who, struct actions *actions)
{
	double from_watts = power->cap_watts, watts;

	watts = power->own_cap_watts = isnan(power->commanded_watts) ?
		node->settings->power.cap_watts :
		power->commanded_watts;
	if (share_watts > 0 && (watts == 0 || share_watts < watts))
		watts = share_watts;
	power->cap_watts = watts;
	if (watts != from_watts) {
		act_event(actions,
			  (struct event){ "power_cap", NULL, false, "cap_watts",
					  cap_value(from_watts), cap_value(watts) },
			  "the power cap is %s, by %s; the node draws %s",
			  watts > 0 ? format_watts(watts).text : "off", who,
			  isnan(power->watts) ? "an unknown amount" :
						format_watts(power->watts).text);
		power->cap_reading = power->readings;
		power->verdict.reachable = true;
	}
	if (watts > 0 && !power_has_meter(&power->meters))
		act_warn(actions, "power_cap", "a power cap is set but NOT ENFORCED: %s",
			 power_meter_trouble(&power->meters).text);
	else
		act_clear_warning(actions, "power_cap");
}
