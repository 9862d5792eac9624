// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Turns the controller's plan into actions, and says what changed. */
#include "agent/control/power.h"
#include "base/units.h"

#define QUOTA_PRECISION 0.005
#define GPU_LIMIT_PRECISION 0.004 /* of its top */

/* A cap adjusts something at most readings. Just after it is set, each change gets an event. */
#define TALKATIVE_READINGS 10
#define STAGE_EVENT_GAP_NS (10 * NS_PER_SEC)
#define ADJUSTMENT_EVENT_GAP_NS (60 * NS_PER_SEC)

static bool may_announce(const struct power *power, const struct node_snapshot *node,
			 uint64_t last_ns, uint64_t gap_ns)
{
	return power->readings <= power->cap_reading + TALKATIVE_READINGS || last_ns == 0 ||
		node->now_ns - last_ns >= gap_ns;
}

static json_t *quota_value(double cpus)
{
	return cpus > 0 ? json_real(round(cpus * 1000) / 1000) : json_null();
}

static void announce_quota(const struct power *power, const struct node_snapshot *node,
			   struct job *job, struct actions *actions)
{
	double cpus = job->group.limits.power_quota_cpus,
	       told_cpus = job->power.announced_quota_cpus;
	struct event event = { "power_quota", &job->group, .what = "quota_cpus" };

	if ((cpus > 0) == (told_cpus > 0) ||
	    !may_announce(power, node, job->power.announced_ns, STAGE_EVENT_GAP_NS))
		return;
	event.from = quota_value(told_cpus);
	event.to = quota_value(cpus);
	if (cpus > 0)
		act_event(actions, event,
			  "%s, of priority %" PRId64 ", is held to %.2f CPUs: the node draws %s "
			  "under a cap of %s",
			  group_label(&job->group).text, job->priority, cpus,
			  format_watts(power->watts).text, format_watts(power->cap_watts).text);
	else
		act_event(actions, event, "%s is no longer held back for power: %s",
			  group_label(&job->group).text,
			  power->verdict.useless & ACTUATOR_QUOTA ? "that saved no watts" :
				  power->cap_watts > 0		  ? "the cap allows it" :
								    "the cap is off");
	job->power.announced_quota_cpus = cpus;
	job->power.announced_ns = node->now_ns;
}

/* Returns whether anything changed. */
static bool limit_job(const struct power *power, const struct node_snapshot *node, struct job *job,
		      struct power_limit limit, struct actions *actions)
{
	struct group *group = &job->group;
	double held = group->limits.power_quota_cpus;
	double wanted = limit.quota_cpus == NO_QUOTA ? 0 : limit.quota_cpus;
	bool requota = fabs(wanted - held) > QUOTA_PRECISION * held;
	bool refreeze = limit.frozen != !!(group->holds & HOLD_POWER);

	if (requota) {
		job->unsaved |= wanted == 0 || held == 0;
		group->limits.power_quota_cpus = wanted;
		act(actions, (struct action){ DO_LIMITS, .group = group });
	}
	announce_quota(power, node, job, actions);
	if (refreeze && limit.frozen)
		act_with_text(actions, (struct action){ DO_HOLD, { group }, .holds = HOLD_POWER },
			      "the power cap of %s leaves no watts for priority %" PRId64,
			      format_watts(power->cap_watts).text, job->priority);
	else if (refreeze)
		act_with_text(actions,
			      (struct action){ DO_RELEASE, { group }, .holds = HOLD_POWER },
			      "the power cap allows it");
	return requota || refreeze;
}

static json_t *watts_value(double watts)
{
	return isfinite(watts) ? json_real(watts) : json_null();
}

static void announce_gpu(struct power *power, const struct node_snapshot *node,
			 const struct power_view *view, size_t index, struct actions *actions)
{
	const struct power_gpu *gpu = &view->gpus[index];
	struct job *job = gpu->job ? view->jobs[gpu->job - view->entries] : NULL;
	struct gpu_part *part = &power->gpus.parts[index];
	bool limited = gpu_part_is_limited(part);
	const char *mood = node->observing ? "if enforcing: " : "";
	struct event event = { "power_gpu", job ? &job->group : NULL, .what = "limit_watts" };
	AUTO_FREE char *whose = NULL;
	uint64_t number;

	if (limited == part->announced_limited || index >= node->gpus.count ||
	    (power->cap_watts > 0 &&
	     !may_announce(power, node, part->announced_ns, STAGE_EVENT_GAP_NS)))
		return;
	number = node->gpus.list[index].reading.index;
	whose = power_gpu_is_idle(gpu) ? xstrdup("which is idle") :
		job ? xasprintf("of %s at priority %" PRId64, group_label(&job->group).text,
				job->priority) :
		      xstrdup("which no job has");
	event.from = watts_value(gpu->limit_watts);
	event.to = watts_value(MIN(part->planned_watts, gpu->top_watts));
	if (limited)
		act_event(actions, event,
			  "%sGPU %" PRIu64
			  ", %s, is limited to %s: the node draws %s under a cap of %s",
			  mood, number, whose, format_watts(part->planned_watts).text,
			  format_watts(power->watts).text, format_watts(power->cap_watts).text);
	else
		act_event(actions, event, "%sGPU %" PRIu64 " has its own power limit back: %s",
			  mood, number,
			  power->cap_watts > 0 ? "the cap allows it" : "the cap is off");
	part->announced_limited = limited;
	part->announced_ns = node->now_ns;
}

/* Returns whether anything changed. A watt or two more is not worth a write. */
static bool limit_gpu(struct gpu_part *part, double watts)
{
	const struct power_gpu *gpu = &part->state;
	double before_watts = isnan(part->planned_watts) ? INFINITY : part->planned_watts;

	if (!part->knows_limit)
		return false;
	if (watts >= gpu->top_watts)
		part->planned_watts = INFINITY;
	else if (watts < before_watts ||
		 watts > before_watts + GPU_LIMIT_PRECISION * gpu->top_watts)
		part->planned_watts = MAX(floor(watts), gpu->least_watts);
	return part->planned_watts != before_watts;
}

static bool limits_gpus(const struct power *power)
{
	for (size_t i = 0; i < power->gpus.count; i++)
		if (gpu_part_is_limited(&power->gpus.parts[i]))
			return true;
	return false;
}

/* Every kind of enforcement is off until it is configured, and says what it would do. */
static void tell_of_gpus(struct power *power, const struct node_snapshot *node,
			 struct actions *actions)
{
	struct ladder_mark mark = power->controller.mark;
	double watts = 0;

	if (power->cap_watts == 0 || node->settings->gpus.power)
		power->told_of_gpus = false;
	else if (!power->told_of_gpus && (mark.reaches_jobs || mark.stages > 0)) {
		for_each_gpu(gpu, node)
			watts += fmax(gpu->reading.watts, 0);
		power->told_of_gpus = watts > 0;
		if (power->told_of_gpus)
			act_event(actions, (struct event){ .type = "power_gpu" },
				  "the cap slows only CPUs, while the GPUs draw %s%s; with [gpus] "
				  "Power=yes it would %slower their power limits too, by priority",
				  format_watts(watts).text,
				  power_meter_sees_gpus(&power->meters) ? " of it" : " besides",
				  power_meter_sees_gpus(&power->meters) ? "" : "count that, and ");
	}
}

static uint64_t lowest_ceiling(const struct power *power)
{
	uint64_t khz = NO_VALUE;

	for (size_t i = 0; i < power->part_count; i++)
		khz = MIN(khz, power->parts[i].ceiling_khz);
	return khz;
}

char *power_describe_shedding(const struct power *power)
{
	struct ladder_mark mark = power->controller.mark, below = power->controller.rest.marks[0];
	char *text;

	if (power->cap_watts > 0 && !power->verdict.useless && mark.stages > SPARE_PART &&
	    mark.reaches_jobs && below.reaches_jobs && below.priority < mark.priority)
		return xasprintf("priority %" PRId64 " jobs are slowed, "
				 "and those below them get the watts that are left",
				 mark.priority);
	text = power_describe_mark(mark, power->verdict.useless, lowest_ceiling(power) != NO_VALUE);
	if (text || !limits_gpus(power))
		return text;
	return mark.reaches_jobs ?
		xasprintf("the GPUs of priority %" PRId64 " and below are limited", mark.priority) :
		xstrdup("GPUs with no active job are limited");
}

static void announce_shedding(struct power *power, const struct node_snapshot *node,
			      struct actions *actions)
{
	struct ladder_mark mark = power->controller.mark, told = power->announced_mark;
	bool same_stage = mark.reaches_jobs == told.reaches_jobs &&
		mark.priority == told.priority && ceil(mark.stages) == ceil(told.stages);
	uint64_t khz = lowest_ceiling(power);
	AUTO_FREE char *state = NULL, *numbers = NULL;

	if (!power->unannounced ||
	    !may_announce(power, node, power->announced_ns,
			  same_stage ? ADJUSTMENT_EVENT_GAP_NS : STAGE_EVENT_GAP_NS))
		return;
	state = power_describe_shedding(power);
	numbers = power->cap_watts == 0 ?
		xstrdup("the cap is off") :
		xasprintf("the node drew %s under a cap of %s, and should now draw %s",
			  format_watts(power->watts).text, format_watts(power->cap_watts).text,
			  format_watts(power->verdict.planned_watts).text);
	act_event(actions,
		  (struct event){ "power_shed", NULL, false, "lowest_ceiling_khz",
				  event_value(power->announced_khz ?: NO_VALUE), event_value(khz) },
		  "%s%s%s%s: %s", node->observing ? "if enforcing: " : "",
		  state ?: "nothing is shed", khz == NO_VALUE ? "" : ", down to ",
		  khz == NO_VALUE ? "" : format_khz(khz).text, numbers);
	power->announced_mark = mark;
	power->announced_khz = khz;
	power->announced_ns = node->now_ns;
	power->unannounced = false;
}

void power_follow_plan(struct power *power, const struct node_snapshot *node,
		       const struct power_view *view, const struct power_plan *plan,
		       struct actions *actions)
{
	bool changed = false;

	for (size_t i = 0; i < power->part_count; i++) {
		const struct power_policy *leader = view->policies[i].leader;
		uint64_t khz = plan->ceilings_khz[leader ? (size_t)(leader - view->policies) : i];

		changed |= power->parts[i].ceiling_khz != khz;
		power->parts[i].ceiling_khz = khz;
	}
	power_pass_ceilings(power, node);
	for (size_t i = 0; i < view->snapshot.job_count; i++)
		if (view->entries[i].may_throttle)
			changed |= limit_job(power, node, view->jobs[i], plan->limits[i], actions);
	power->shedding_unsaved |= changed;
	for (size_t i = 0; i < view->snapshot.gpu_count; i++) {
		changed |= limit_gpu(&power->gpus.parts[i], plan->gpu_limits_watts[i]);
		announce_gpu(power, node, view, i, actions);
	}
	power->unannounced |= changed;
	announce_shedding(power, node, actions);
	tell_of_gpus(power, node, actions);
}

struct power_rules power_rules_of(const struct power *power, const struct node_snapshot *node)
{
	const struct settings *settings = node->settings;

	return (struct power_rules){
		.cap_watts = power->cap_watts,
		.floor_cpus = settings->power.floor_cpus,
		/* A cluster's budget holds only if no member ever passes its share. */
		.may_probe = settings->power.probe && settings->cluster.safe_watts == 0,
	};
}
