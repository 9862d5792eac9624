// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Says what Enforce= would do to external jobs, and where it is set and cannot work. */

#include "agent/sources/external.h"
#include "base/units.h"

#define BUSY_CPUS 0.1

/* Whether only the settings or --observe keep the agent from it. */
static bool is_spared(const struct agent *agent, const struct job *job, enum control control)
{
	const struct external_terms *terms = &external_of(job)->terms;

	return terms->section && !(control == CONTROL_POWER ? terms->no_quota : terms->no_freeze) &&
		(agent->options.observe || !(terms->enforce & control));
}

/* The highest priority that the cap throttles, or would if it could. */
static int64_t highest_throttled(const struct power *power)
{
	struct ladder_mark mark = power->controller.mark;

	if (power->cap_watts == 0 || isnan(power->watts))
		return INT64_MIN;
	if (!power->verdict.reachable)
		return INT64_MAX;
	if (!mark.reaches_jobs)
		return INT64_MIN;
	return mark.priority - (mark.stages <= STAGE_QUOTA);
}

/* The highest that would give way, if the CPUs that are in use were counted as held. */
static int64_t highest_preempted(const struct agent *agent)
{
	int64_t highest = INT64_MIN;
	double cpus = 0;

	for_each_busy_job(job, agent)
		if (job->group.state == STATE_RUNNING && job->source->is_external &&
		    job->group.cpu_load >= BUSY_CPUS)
			cpus += job->group.cpu_load;
	if (cpus == 0)
		return INT64_MIN;
	for_each_job(job, agent) {
		if (job->group.state == STATE_RUNNING && job->source->is_launched &&
		    job->group.request.cpus > 0) {
			cpus += job->group.request.cpus;
			highest = MAX(highest, job->priority - 1);
		}
	}
	return cpus > cpumask_count(&agent->node->online) + BUSY_CPUS ? highest : INT64_MIN;
}

/* One event for all, and none again for the same jobs until the shortage has passed. */
static void tell_what_would_be(struct agent *agent, enum control control, int64_t highest)
{
	bool is_quota = control == CONTROL_POWER;
	AUTO_FREE char *others = NULL;
	struct job *first = NULL;
	size_t count = 0;

	for_each_busy_job(job, agent) {
		struct external *external = external_of(job);

		if (!external_is_live(job))
			continue;
		if (is_quota ? agent->power->cap_watts == 0 : highest == INT64_MIN)
			external->told &= ~control;
		if ((external->told & control) || !(job->group.cpu_load >= BUSY_CPUS) ||
		    external->terms.priority > highest || !is_spared(agent, job, control))
			continue;
		external->told |= control;
		first = first ?: job;
		count++;
	}
	if (!first)
		return;
	others = count > 1 ? xasprintf(", and so would %zu more", count - 1) : xstrdup("");
	event_record(agent, (struct event){ .type = "not_enforced", .group = &first->group },
		     "%s is only measured; with Enforce=%s under [%s] it would be %s%s",
		     group_label(&first->group).text, is_quota ? "power" : "suspend",
		     external_of(first)->terms.section,
		     is_quota ? "throttled for the power cap" :
				"suspended for a job of higher priority",
		     others);
}

/* A runtime takes a moment to set a new cgroup up. */
static bool warn_if_lacking(struct agent *agent, struct job *job, enum control control)
{
	const struct external *external = external_of(job);
	bool is_quota = control == CONTROL_POWER;

	if (!(external->terms.enforce & control) || job_permits(job, control) ||
	    agent->options.observe ||
	    (is_quota ? external->terms.no_quota : external->terms.no_freeze) ||
	    agent->node->tick_ns < NS_PER_SEC +
			    MAX(job->group.running_since_ns,
				is_quota ? external->no_quota_until_ns :
					   external->no_freeze_until_ns))
		return false;
	agent_warn(agent, "external jobs",
		   "Enforce=%s is NOT ENFORCED on job %" PRIu64 ", which %s",
		   is_quota ? "power" : "suspend", job->id,
		   external_objection(agent, job, control) ?: "is being set up");
	return true;
}

void externals_give_notices(struct agent *agent)
{
	bool warned = false;

	for_each_busy_job(job, agent)
		if (!warned && external_is_live(job))
			warned = warn_if_lacking(agent, job, CONTROL_POWER) ||
				warn_if_lacking(agent, job, CONTROL_SUSPEND);
	if (!warned)
		agent_clear_warning(agent, "external jobs");
	tell_what_would_be(agent, CONTROL_POWER, highest_throttled(agent->power));
	tell_what_would_be(agent, CONTROL_SUSPEND, highest_preempted(agent));
}
