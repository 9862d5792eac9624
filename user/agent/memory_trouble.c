// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "agent/memory_trouble.h"

#include "agent/events.h"
#include "agent/limits.h"
#include "apply/cgroup_memory.h"
#include "base/units.h"

static bool is_near(uint64_t bytes, uint64_t ceiling)
{
	return bytes != NO_VALUE && ceiling != NO_VALUE && bytes >= ceiling - ceiling / 10;
}

/* Above memory.high, reclaim has failed. At it, the job is stalled if it mostly waits for reclaim.
 */
static bool is_stalled(struct group *group, uint64_t interval_ns)
{
	struct limits *limits = &group->limits;
	uint64_t used = group->usage.memory_bytes, high = limits->written.memory_high;
	uint64_t waited_before_ns = limits->memory_wait_ns;

	if (group->job->agent->cgroup_mode != CGROUP_V2 || group->state != STATE_RUNNING ||
	    high >= limits->written.memory_max || !is_near(used, high))
		return false;
	cgroup_read_memory_wait(group->cgroup, &limits->memory_wait_ns);
	return used > high || limits->memory_wait_ns - waited_before_ns > interval_ns / 2;
}

void end_long_stall(struct group *group, uint64_t interval_ns, uint64_t now)
{
	struct agent *agent = group->job->agent;
	struct limits *limits = &group->limits;
	struct ceilings ceilings = limits->ceilings;

	if (group->step == 0 || limits->high_lifted || !is_stalled(group, interval_ns)) {
		limits->stalled_since_ns = 0;
		return;
	}
	/* It began somewhere in the last interval; the deadline counts from the earliest. */
	if (!limits->stalled_since_ns)
		limits->stalled_since_ns = now - interval_ns;
	if (now - limits->stalled_since_ns < agent->settings->stall_timeout_ns)
		return;
	limits->high_lifted = true;
	limits_refresh(group->job);
	event_record(agent,
		     (struct event){ "stall", group, true, "memory.high",
				     event_value(ceilings.memory_high),
				     event_value(ceilings.memory_max) },
		     "%s has been stalled for %s against its soft limit of %s, which is lifted to "
		     "the hard limit of %s; ask for more with --mem",
		     group_label(group).text, format_duration(now - limits->stalled_since_ns).text,
		     format_size(ceilings.memory_high).text, format_size(ceilings.memory_max).text);
}

bool group_reached_its_ceiling(const struct group *group)
{
	return is_near(group->usage.memory_peak_bytes, limits_wanted(group).memory_max);
}

/* The group whose ceiling was reached: the step's own, its job's, or none of them. */
static const struct group *find_full_group(struct group *group)
{
	if (group_reached_its_ceiling(group) && group->step != 0)
		return group;
	if (group->step != WHOLE_JOB)
		return find_full_group(&group->job->group);
	for_each_step(step, group->job)
		if (step->group.usage.oom_kills && step->group.step != 0 &&
		    group_reached_its_ceiling(&step->group))
			return &step->group;
	return NULL;
}

static char *suggest(const struct group *full)
{
	const struct agent *agent = full->job->agent;
	uint64_t most = limits_for_request(agent, 0).memory_max;
	uint64_t limit = limits_wanted(full).memory_max;
	/* Nothing shows how much more it wanted, only that this was too little. */
	uint64_t next = MIN(2 * MAX(limit, full->usage.memory_peak_bytes), most);

	if (limit >= most)
		return xstrdup("that is all that this node gives a job");
	return xasprintf("next time ask%s for more, such as --mem %" PRIu64 "M",
			 full->step == WHOLE_JOB ? "" : " the step", next / MIB);
}

char *explain_oom(struct group *group)
{
	const struct group *full = find_full_group(group), *shown = full ?: &group->job->group;
	AUTO_FREE char *advice = full ? suggest(full) :
					xstrdup("it was within its own limit, but the node or its "
						"user's share was full");

	return xasprintf("ran out of memory on %s: the kernel killed process %" PRIu64
			 " (%s); limit %s, peak %s; %s",
			 group->job->agent->node, group->usage.oom_pid, group->usage.oom_comm,
			 format_size(limits_wanted(shown).memory_max).text,
			 format_size(shown->usage.memory_peak_bytes).text, advice);
}

void report_oom(struct step *step)
{
	struct group *group = &step->group;
	AUTO_FREE char *explanation = NULL;

	if (step->oom_reported || !usage_has_oom(&group->usage))
		return;
	step->oom_reported = true;
	group->job->unsaved = true;
	explanation = explain_oom(group);
	event_record(group->job->agent, (struct event){ "oom", group, .tell = true }, "%s %s",
		     group_label(group).text, explanation);
}
