// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "agent/control/power_meters.h"

#include "base/units.h"
#include "policy/power/estimator.h"

void power_meters_start(struct power_meters *meters, struct node_meters *opened, bool named)
{
	struct meter_panel *panel = &meters->panel;
	size_t count = opened->list.count;

	power_meters_free(meters);
	meters->node = *opened;
	*opened = (struct node_meters){};
	meters->verdicts = xcalloc(count, sizeof(*meters->verdicts));
	*panel = (struct meter_panel){ xcalloc(count, sizeof(*panel->meters)), count, named,
				       .choice.watts = NAN };
	for (size_t i = count; i-- > 0;) {
		const struct meter *meter = &meters->node.list.meters[i];
		struct judged_meter *judged = &panel->meters[i];

		judged->whole_node = meter->whole_node;
		judged->is_model = meter->source == METER_MODEL;
		judged->is_witness = named && meter->source != meters->node.list.meters[0].source;
		judged->has_worked = meter_opened(meter);
		judged->watts = NAN;
		if (judged->has_worked)
			panel->choice.primary = panel->choice.used = i;
	}
	panel->choice.modelled = power_meter_used(meters)->source == METER_MODEL;
	meters->announced_used = panel->choice.used;
}

void power_meters_free(struct power_meters *meters)
{
	node_meters_close(&meters->node);
	free(meters->panel.meters);
	free(meters->verdicts);
	*meters = (struct power_meters){};
}

const struct meter *power_meter_used(const struct power_meters *meters)
{
	static const struct meter none = { .source = METER_NONE };

	return power_has_meter(meters) ? &meters->node.list.meters[meters->panel.choice.used] :
					 &none;
}

const char *power_meter_scope(const struct power_meters *meters)
{
	if (!power_has_meter(meters))
		return NULL;
	return meter_scope(&meters->node.list.meters[meters->panel.choice.primary]);
}

/* A layout describes a node without its GPUs. A Grace Hopper module's meter covers its own. */
static bool sees_gpus(const struct meter *meter)
{
	return meter->source != METER_MODEL && (meter->whole_node || strstr(meter->name, "module"));
}

bool power_meter_sees_gpus(const struct power_meters *meters)
{
	return power_has_meter(meters) &&
		sees_gpus(&meters->node.list.meters[meters->panel.choice.primary]);
}

bool power_meter_used_sees_gpus(const struct power_meters *meters)
{
	return sees_gpus(power_meter_used(meters));
}

void power_meters_add_gpus(struct power_meters *meters, double watts, bool unsure)
{
	bool compared = power_meter_sees_gpus(meters);

	meters->panel.gpus_unsure = compared && unsure;
	for (size_t i = 0; i < meters->panel.count; i++)
		meters->panel.meters[i].gpu_watts =
			compared && !sees_gpus(&meters->node.list.meters[i]) ? watts : 0;
}

bool power_meter_is_broken(const struct power_meters *meters)
{
	return power_has_meter(meters) &&
		meters->panel.meters[meters->panel.choice.primary].fault > METER_SLOW;
}

static const char *name_of(const struct power_meters *meters, size_t index)
{
	return meters->node.list.meters[index].name;
}

static struct short_text format_seconds(double seconds)
{
	return format_duration((uint64_t)(seconds * NS_PER_SEC));
}

static struct error reason_for(const struct power_meters *meters, size_t index,
			       enum meter_fault fault)
{
	const struct judged_meter *meter = &meters->panel.meters[index];
	const struct meter_judge *judge = &meter->judge;
	struct short_text watts = format_watts(meter->watts);
	struct error reason = meters->node.readings[index].trouble;

	if (isnan(meter->watts))
		return reason;
	if (fault == METER_STUCK)
		error_format(&reason,
			     "it stays at %s, though the node's load or frequency has moved",
			     watts.text);
	else if (fault == METER_IMPLAUSIBLE && judge->absurdities > 0)
		error_format(&reason, "it says %s, which no running node draws", watts.text);
	else if (fault == METER_IMPLAUSIBLE)
		error_format(&reason, "it says %s, less than the %s of the CPUs %salone",
			     watts.text, format_watts(judge->repeats.last.watts).text,
			     meters->panel.meters[meters->panel.count - 1].gpu_watts > 0 ?
				     "and GPUs " :
				     "");
	else if (fault == METER_DOUBLED && meter->exceeds_seconds > 0)
		error_format(&reason, "it says %s, more than the whole node draws", watts.text);
	else if (fault == METER_DOUBLED)
		error_format(&reason, "it moves twice as far as %s",
			     isnan(judge->repeats.last.watts) ? "the layout says" :
								"the CPUs' own meter");
	else if (judge->period_seconds > meter->claimed_seconds)
		error_format(&reason, "it takes about %s to follow the node",
			     format_seconds(judge->period_seconds).text);
	else
		error_format(&reason, "it averages over %s",
			     format_seconds(judge->period_seconds).text);
	return reason;
}

/* "the ACPI power meter is stuck: it stays at …" */
static struct error describe_fault(const struct power_meters *meters, size_t index)
{
	const struct meter_verdict *verdict = &meters->verdicts[index];
	struct error text;

	error_format(&text, "%s %s %s: %s", name_of(meters, index),
		     verdict->fault == METER_FAILED ? "has" : "is",
		     meter_fault_name(verdict->fault), verdict->reason.text);
	return text;
}

struct error power_meter_trouble(const struct power_meters *meters)
{
	size_t index = meters->panel.choice.primary;
	struct error trouble = meters->node.trouble;

	if (!power_has_meter(meters))
		return trouble;
	if (!power_meter_is_broken(meters))
		index = meters->panel.choice.used;
	if (isnan(meters->panel.meters[index].watts))
		return meters->node.readings[index].trouble;
	if (meters->verdicts[index].fault > METER_SLOW)
		return describe_fault(meters, index);
	error_format(&trouble, "%s says %s, which does not fit the node's load and frequency",
		     name_of(meters, index), format_watts(meters->panel.meters[index].watts).text);
	return trouble;
}

/* What follows from the primary's fault. */
static struct error describe_remedy(const struct power_meters *meters)
{
	const struct meter_choice *choice = &meters->panel.choice;
	enum meter_fault fault = meters->panel.meters[choice->primary].fault;
	const char *used = name_of(meters, choice->used);
	struct error text;

	if (choice->used != choice->primary && !choice->covers)
		error_format(&text,
			     "%s steers, but what it misses is unknown, so limits only tighten "
			     "(PowerMeter= can name a meter to trust)",
			     used);
	else if (choice->used != choice->primary)
		error_format(&text, "%s steers, with %s added for what it misses%s", used,
			     format_watts(round(choice->added_watts)).text,
			     fault == METER_SLOW ? ", which the slow meter corrects" : "");
	else if (fault == METER_SLOW)
		error_format(&text, "the cap is as slow");
	else if (choice->covers)
		error_format(&text, "it is still used, and its watts are marked as modelled");
	else
		error_format(&text, "no limit is loosened until it works");
	return text;
}

struct error power_meter_note(const struct power_meters *meters)
{
	size_t primary = meters->panel.choice.primary;
	struct error note = {};

	if (power_has_meter(meters) && meters->verdicts[primary].fault != METER_SOUND)
		error_format(&note, "%s; %s", describe_fault(meters, primary).text,
			     describe_remedy(meters).text);
	return note;
}

/* Returns whether it changed. */
static bool update_verdict(struct power_meters *meters, size_t index)
{
	const struct judged_meter *meter = &meters->panel.meters[index];
	struct meter_verdict *verdict = &meters->verdicts[index];
	enum meter_fault before = verdict->fault;

	/* On probation it keeps the reason that it was given. */
	if (meter->fault != METER_SOUND && meter->sound_seconds > 0 &&
	    meter->judge.fault != meter->fault)
		return false;
	verdict->fault = meter->fault;
	if (meter->fault == METER_FAILED && meters->node.readings[index].absurd)
		verdict->fault = METER_IMPLAUSIBLE;
	if (verdict->fault != METER_SOUND)
		verdict->reason = reason_for(meters, index, meter->fault);
	return verdict->fault != before;
}

static void announce_primary(const struct power_meters *meters, struct actions *actions)
{
	const struct meter_choice *choice = &meters->panel.choice;
	const struct meter_verdict *verdict = &meters->verdicts[choice->primary];
	bool alone = choice->used == choice->primary;
	struct event event = { .type = "power_meter" };

	if (verdict->fault == METER_SOUND) {
		act_clear_warning(actions, "power_meter");
		if (meters->announced_used == choice->used)
			act_event(actions, event, "the power meter works again");
		else
			act_event(actions, event, "%s works, and steers from now on",
				  name_of(meters, choice->used));
	} else if (alone && meters->panel.meters[choice->primary].fault == METER_FAILED) {
		act_warn(actions, "power_meter", "the power meter has failed: %s",
			 verdict->reason.text);
		act_event(actions, event,
			  "the power meter has failed, so no limit is loosened until it works");
	} else {
		/* A slow meter with a fast one beside it leaves nothing to mend. */
		if (verdict->fault == METER_SLOW && !alone)
			act_clear_warning(actions, "power_meter");
		else
			act_warn(actions, "power_meter", "%s", power_meter_note(meters).text);
		act_event(actions, event, "%s", power_meter_note(meters).text);
	}
}

static void announce(struct power_meters *meters, struct actions *actions)
{
	const struct meter_choice *choice = &meters->panel.choice;
	struct event event = { .type = "power_meter" };
	bool changed = choice->used != meters->announced_used ||
		(choice->used != choice->primary && choice->covers != meters->announced_covered);

	for (size_t i = 0; i < meters->panel.count; i++) {
		if (!update_verdict(meters, i) || i < choice->primary)
			continue;
		if (i == choice->primary)
			changed = true;
		else if (meters->verdicts[i].fault != METER_SOUND)
			act_event(actions, event, "%s", describe_fault(meters, i).text);
		else
			act_event(actions, event, "%s works again", name_of(meters, i));
	}
	if (changed)
		announce_primary(meters, actions);
	meters->announced_used = choice->used;
	meters->announced_covered = choice->covers;
}

void power_meters_judge(struct power_meters *meters, const struct node_snapshot *node,
			const struct power_snapshot *snapshot, double seconds, bool knows_speeds,
			struct actions *actions)
{
	const struct settings *settings = node->settings;
	uint64_t interval_ns = MAX(settings->sample_interval_ns, settings->power.interval_ns);

	for (size_t i = 0; i < meters->panel.count; i++) {
		struct judged_meter *meter = &meters->panel.meters[i];

		meter->watts = meter->is_model ?
			power_modelled_watts(settings->power.layout, snapshot) :
			meters->node.readings[i].watts;
		meter->claimed_seconds =
			(double)meters->node.list.meters[i].interval_ns / NS_PER_SEC;
	}
	meter_panel_observe(&meters->panel, meter_witness_of(snapshot, knows_speeds), seconds,
			    (double)interval_ns / NS_PER_SEC);
	announce(meters, actions);
}

static void report_meter(const struct power_meters *meters, size_t index, json_t *entry)
{
	const struct meter *meter = &meters->node.list.meters[index];
	const struct judged_meter *judged = &meters->panel.meters[index];
	const struct meter_verdict *verdict = &meters->verdicts[index];
	const struct meter_choice *choice = &meters->panel.choice;
	const char *mirror = verdict->fault == METER_SOUND ? rapl_doubled(&meter->rapl) : NULL;

	json_put_text(entry, "name", meter->name);
	json_put_text(entry, "source", meter_source_name(meter->source));
	json_put_text(entry, "scope", meter_scope(meter));
	json_put_real(entry, "watts", judged->watts);
	json_put_bool(entry, "in_use", index == choice->used);
	json_put_text(entry, "fault", meter_fault_name(mirror ? METER_DOUBLED : verdict->fault));
	json_put_text(entry, "reason",
		      verdict->fault == METER_SOUND ? mirror : verdict->reason.text);
	json_put_bool(entry, "ok",
		      verdict->fault == METER_SOUND || !judged->has_worked ||
			      (verdict->fault == METER_SLOW && index != choice->used));
	json_put_real(entry, "difference_watts",
		      judged->difference.learned ? meter_difference_watts(judged) : NAN);
}

json_t *power_meters_report(const struct power_meters *meters)
{
	json_t *list = json_array();

	for (size_t i = 0; i < meters->panel.count; i++)
		report_meter(meters, i, json_add_object(list));
	return list;
}
