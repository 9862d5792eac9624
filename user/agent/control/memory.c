// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause

#include "agent/control/lifecycle.h"
#include "agent/jobs/limits.h"
#include "base/units.h"
#include "policy/stall.h"

static void lift_stall(const struct node_snapshot *node, struct group *group,
		       struct actions *actions)
{
	struct limits *limits = &group->limits;
	const struct stall_sample sample = { node->tick_ns, group->rates.interval_ns,
					     group->usage.memory_bytes,
					     group->rates.interval_memory_wait_ns,
					     limits->written };
	uint64_t stalled_ns = 0;

	if (group->state == STATE_RUNNING && !limits->high_lifted)
		stalled_ns = stall_duration_ns(&sample, &group->stalled_since_ns);
	else
		group->stalled_since_ns = 0;
	if (stalled_ns == 0 || stalled_ns < node->settings->stall_timeout_ns)
		return;
	limits->high_lifted = group->job->unsaved = true;
	act(actions, (struct action){ DO_LIMITS, .group = group });
	act_event(actions,
		  (struct event){ "stall", group, true, "memory.high",
				  event_value(limits->ceilings.memory_high),
				  event_value(limits->ceilings.memory_max) },
		  "%s has been stalled for %s against its soft limit of %s, which is lifted to "
		  "the hard limit of %s; ask for more with --mem",
		  group_label(group).text, format_duration(stalled_ns).text,
		  format_size(limits->ceilings.memory_high).text,
		  format_size(limits->ceilings.memory_max).text);
}

void lift_stalls(const struct node_snapshot *node, struct job *job, struct actions *actions)
{
	if (node->cgroup_mode != CGROUP_V2 || !job_permits(job, CONTROL_MEMORY))
		return;
	for_each_group(group, job)
		if (group->rates.tick_ns == node->tick_ns && !step_repeats_ceilings(group))
			lift_stall(node, group, actions);
}

bool group_reached_its_ceiling(const struct group *group)
{
	return is_near_ceiling(group->usage.memory_peak_bytes,
			       group_limits(group).of[LIMIT_MEMORY]);
}

/* The group whose ceiling was reached: the step's own, its job's, or none of them. */
static const struct group *find_full_group(struct group *group)
{
	if (group_reached_its_ceiling(group) && !step_repeats_ceilings(group))
		return group;
	if (group->step != WHOLE_JOB)
		return find_full_group(&group->job->group);
	for_each_step(step, group->job)
		if (step->group.usage.oom_kills && !step_repeats_ceilings(&step->group) &&
		    group_reached_its_ceiling(&step->group))
			return &step->group;
	return NULL;
}

char *explain_oom(const struct node_snapshot *node, struct group *group)
{
	const struct group *full = find_full_group(group), *shown = full ?: &group->job->group;
	uint64_t limit = group_limits(shown).of[LIMIT_MEMORY];
	AUTO_FREE char *advice = full ? ceilings_advise(limit, shown->usage.memory_peak_bytes,
							ceilings_for_request(node, 0).memory_max,
							shown->step != WHOLE_JOB) :
					xstrdup("it was within its own limit, but the node or its "
						"user's share was full");

	return xasprintf("ran out of memory on %s: the kernel killed process %" PRIu64
			 " (%s); limit %s, peak %s; %s",
			 node->name, group->usage.oom_pid, group->usage.oom_comm,
			 format_size(limit).text, format_size(shown->usage.memory_peak_bytes).text,
			 advice);
}

void report_ooms(const struct node_snapshot *node, struct job *job, struct actions *actions)
{
	for_each_step(step, job) {
		AUTO_FREE char *explanation = NULL;

		if (step->oom_reported || !usage_has_oom(&step->group.usage))
			continue;
		step->oom_reported = job->unsaved = true;
		explanation = explain_oom(node, &step->group);
		act_event(actions, (struct event){ "oom", &step->group, .tell = true }, "%s %s",
			  group_label(&step->group).text, explanation);
	}
}
