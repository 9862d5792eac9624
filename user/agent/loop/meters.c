// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "agent/loop/meters.h"

#include "agent/core/work.h"
#include "base/json_file.h"
#include "base/units.h"

#define METERS_FORMAT_VERSION 1
#define SAVE_GAP_NS (60 * NS_PER_SEC)
#define SAVE_SHARE 0.02 /* of the reading: a difference that has moved less is not stored again */

/* What was learned holds for as long as a real meter and the layout stay the same. */
const char *meters_basis(const struct agent *agent)
{
	const struct power_meters *meters = &agent->power->meters;
	const struct meter *primary;

	if (!power_has_meter(meters))
		return "";
	primary = &meters->node.list.meters[meters->panel.choice.primary];
	return primary->source == METER_RAPL || primary->files.count > 0 ? agent->power->basis : "";
}

void opened_meters_make(const struct settings *all, const char *basis_in_use,
			struct opened_meters *ret)
{
	const struct power_settings *settings = &all->power;
	const struct power_node *layout = settings->layout ?: &(struct power_node){ 0 };

	ret->basis = xasprintf("%s %g %d %" PRId64 " %" PRId64 " %zu %d", settings->meter,
			       settings->other_watts, !!settings->layout, layout->idle_mw,
			       layout->max_mw, layout->step_count, all->gpus.power);
	ret->is_new = !streq(ret->basis, basis_in_use);
	if (ret->is_new)
		ret->meters = node_meters_open(all);
}

void opened_meters_clear(struct opened_meters *opened)
{
	free(opened->basis);
	node_meters_close(&opened->meters);
}

static char *store_path(const struct agent *agent)
{
	return xasprintf("%s/power-meters.json", agent->options.state_directory);
}

static bool has_stand_ins(const struct agent *agent)
{
	const struct meter_panel *panel = &agent->power->meters.panel;

	return !agent->options.observe && !panel->named && panel->count > 1;
}

static bool has_narrower_meter(const struct meter_list *list)
{
	for (size_t i = 0; i < list->count; i++)
		if (!list->meters[i].whole_node)
			return true;
	return false;
}

/* While the primary is down, nothing shows that another ACPI meter measures only a part. */
static void drop_unproven_meters(struct meter_list *list, const json_t *stored)
{
	const json_t *differences = json_object_get(stored, "differences_watts");
	const char *name = json_get_text(stored, "primary") ?: "";
	bool is_down = false;

	for (size_t i = 0; i < list->count; i++)
		is_down |= streq(list->meters[i].name, name) && !meter_opened(&list->meters[i]);
	if (!is_down || !json_get_bool(stored, "whole_node") || !has_narrower_meter(list))
		return;
	for (size_t i = list->count; i-- > 0;) {
		const struct meter *meter = &list->meters[i];

		if (meter->source == METER_ACPI && meter->whole_node && meter_opened(meter) &&
		    !json_object_get(differences, meter->name))
			meter_list_remove(list, i);
	}
}

/* The driver fails to bind if the board's controller is down as the node boots. */
static void recall_absent_primary(struct node_meters *meters, const json_t *stored)
{
	const json_t *differences = json_object_get(stored, "differences_watts");
	const char *name = json_get_text(stored, "primary");
	bool whole_node = json_get_bool(stored, "whole_node"), has_stand_in = false;

	if (!name || streq(name, METER_MODEL_NAME))
		return;
	for (size_t i = 0; i < meters->list.count; i++) {
		const struct meter *meter = &meters->list.meters[i];

		if (streq(meter->name, name) ||
		    (meter->whole_node && meter->source != METER_MODEL && meter_opened(meter)))
			return;
		has_stand_in |= !meter->whole_node &&
			(whole_node || json_object_get(differences, meter->name));
	}
	if (has_stand_in)
		node_meters_add_absent(meters, name, whole_node);
}

/* A restart must not turn a node whose meter has died into one that never had any. */
static void recall(struct agent *agent, json_t *stored)
{
	struct power_meters *meters = &agent->power->meters;
	const json_t *differences = json_object_get(stored, "differences_watts");
	double stuck_watts = json_get_real(stored, "stuck_watts");
	struct meter_panel *panel = &meters->panel;
	size_t primary = 0;

	while (primary <= panel->choice.primary &&
	       !streq(meters->node.list.meters[primary].name,
		      json_get_text(stored, "primary") ?: ""))
		primary++;
	if (primary > panel->choice.primary)
		return;
	panel->meters[primary].has_worked = true;
	panel->choice.primary = panel->choice.used = meters->announced_used = primary;
	if (stuck_watts > 0)
		meter_judge_resume_stuck(&panel->meters[primary].judge, stuck_watts);
	/* A difference either has the GPUs' watts in it, or has not. */
	if (json_get_bool(stored, "gpus_apart") != agent->settings->gpus.power)
		return;
	for (size_t i = primary + 1; i < panel->count; i++) {
		const char *name = meters->node.list.meters[i].name;
		double watts = json_get_real(differences, name);
		double loss = json_get_real(json_object_get(stored, "losses"), name);

		if (fabs(watts) <= WATTS_LIMIT)
			panel->meters[i].difference =
				meter_difference_known(watts, fabs(loss) < 1 ? loss : 0);
	}
	agent->power->saved_meters = json_incref(stored);
}

static json_t *describe(const struct power_meters *meters, bool gpus_apart)
{
	const struct meter_panel *panel = &meters->panel;
	const struct meter_judge *primary = &panel->meters[panel->choice.primary].judge;
	json_t *differences = json_object(), *losses = json_object();
	json_t *stored = json_pack("{s:i, s:s, s:o, s:o}", "version", METERS_FORMAT_VERSION,
				   "primary", meters->node.list.meters[panel->choice.primary].name,
				   "differences_watts", differences, "losses", losses);

	json_put_bool(stored, "whole_node", panel->meters[panel->choice.primary].whole_node);
	if (gpus_apart)
		json_put_bool(stored, "gpus_apart", true);
	/* Without a stand-in, the next agent would have nothing at all to start from. */
	if (primary->stuck && panel->choice.used != panel->choice.primary)
		json_put_real(stored, "stuck_watts", primary->repeats.run.watts);
	for (size_t i = panel->choice.primary + 1; i < panel->count; i++) {
		const struct meter_difference *difference = &panel->meters[i].difference;

		if (!difference->learned)
			continue;
		json_put_real(differences, meters->node.list.meters[i].name, difference->watts);
		json_put_real(losses, meters->node.list.meters[i].name, difference->loss);
	}
	return stored;
}

static bool is_worth_saving(const struct agent *agent, json_t *stored)
{
	const struct power *power = agent->power;
	const json_t *saved = json_object_get(power->saved_meters, "differences_watts");
	json_t *differences = json_object_get(stored, "differences_watts"), *value;
	const char *name;

	if (!json_equal(json_object_get(stored, "primary"),
			json_object_get(power->saved_meters, "primary")) ||
	    json_object_size(stored) != json_object_size(power->saved_meters) ||
	    json_object_size(differences) != json_object_size(saved))
		return true;
	if (agent->node->tick_ns - power->meters_saved_ns < SAVE_GAP_NS &&
	    !power_meter_is_broken(&power->meters))
		return false;
	json_object_foreach(differences, name, value)
		if (fabs(json_number_value(value) - json_get_real(saved, name)) >
		    SAVE_SHARE * power->watts)
			return true;
	return false;
}

/* If this fails, the next agent learns the differences anew. */
void meters_save(struct agent *agent)
{
	struct power *power = agent->power;
	AUTO_JSON json_t *stored =
		has_stand_ins(agent) ? describe(&power->meters, agent->settings->gpus.power) : NULL;
	AUTO_FREE char *path = NULL;

	if (!stored || !is_worth_saving(agent, stored))
		return;
	path = store_path(agent);
	json_write_file(path, stored, 0644, SURVIVES_CRASH);
	json_decref(power->saved_meters);
	power->saved_meters = TAKE_PTR(stored);
	power->meters_saved_ns = agent->node->tick_ns;
}

void meters_take_over(struct agent *agent, struct opened_meters *opened)
{
	const char *choice = agent->settings->power.meter;
	bool named = strcasecmp(choice, "auto") != 0;
	struct power *power = agent->power;
	AUTO_FREE char *path = store_path(agent);
	AUTO_JSON json_t *stored = NULL;

	if (!opened->is_new)
		return;
	if (!named && !agent->options.observe)
		stored = json_read_versioned(path, METERS_FORMAT_VERSION);
	drop_unproven_meters(&opened->meters.list, stored);
	recall_absent_primary(&opened->meters, stored);
	work_abandon(&agent->meter_reading);
	power_meters_start(&power->meters, &opened->meters, named);
	agent->node->has_meter = power_has_meter(&power->meters);
	json_decref(TAKE_PTR(power->saved_meters));
	if (has_stand_ins(agent))
		recall(agent, stored);
	agent_clear_warning(agent, "power_meter");
	/* Having no meter is no fault, unless one was asked for. */
	if (!power_has_meter(&power->meters) && named && strcasecmp(choice, "none") != 0)
		agent_warn(agent, "power_meter", "%s", power->meters.node.trouble.text);
	REPLACE_PTR(power->basis, TAKE_PTR(opened->basis));
	power_forget_model(power, agent->settings);
	power->watts = NAN;
	power->first_reading_due = power->awaits_meter = power->awaits_gpus = false;
}
