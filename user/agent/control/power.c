// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* One interval: learn from the meter, share out the energy, and steer. */

#include "agent/control/power.h"

#include "base/units.h"
#include "policy/power/unattended.h"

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

static struct power_plan plan_new(const struct power_view *view)
{
	return (struct power_plan){ xcalloc(view->snapshot.policy_count, sizeof(uint64_t)),
				    xcalloc(view->snapshot.job_count, sizeof(struct power_limit)) };
}

static void plan_free(struct power_plan *plan)
{
	free(plan->ceilings_khz);
	free(plan->limits);
}

void power_steer(struct power *power, const struct node_snapshot *node,
		 const struct power_view *view, struct actions *actions)
{
	CLEANUP(plan_free) struct power_plan plan = plan_new(view);
	struct power_rules rules = power_rules_of(power, node);
	bool was_reachable = power->verdict.reachable || isnan(power->verdict.floor_watts);
	struct power_snapshot snapshot = view->snapshot;

	if (!power->meters.panel.choice.may_loosen)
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
	CLEANUP(plan_free) struct power_plan plan = plan_new(view);
	struct power_rules rules = power_rules_of(power, node);
	bool may_loosen = power->meters.panel.choice.may_loosen, by_quota = false;

	power->verdict.planned_watts =
		power_plan_unattended(&power->estimator, &rules, &view->snapshot, &plan);
	for (size_t i = 0; !may_loosen && i < power->part_count; i++)
		plan.ceilings_khz[i] = MIN(plan.ceilings_khz[i], power->parts[i].ceiling_khz);
	for (size_t i = 0; !may_loosen && i < view->snapshot.job_count; i++)
		plan.limits[i].quota_cpus =
			MIN(plan.limits[i].quota_cpus, view->entries[i].limit.quota_cpus);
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
	};
}

void power_take_reading(struct power *power, const struct node_snapshot *node,
			struct power_view *view, double seconds, struct actions *actions)
{
	const struct meter_choice *choice = &power->meters.panel.choice;
	double other_watts = node->settings->power.other_watts;

	power_meters_judge(&power->meters, node, &view->snapshot, seconds, power->knows_speeds,
			   actions);
	if (choice->starts_anew)
		power_forget_model(power, node->settings);
	view->snapshot.watts = choice->steering_watts + other_watts;
	estimator_observe(&power->estimator, &view->snapshot);
	view->snapshot.watts = power->watts =
		power->estimator.started ? choice->watts + other_watts : NAN;
	power->readings += !isnan(power->watts);
	energy_account(power, view, seconds);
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
