// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause

#include <fnmatch.h>

#include "agent/control/lifecycle.h"
#include "agent/control/scheduler.h"
#include "agent/jobs/limits.h"
#include "base/units.h"
#include "policy/advice.h"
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

void note_most_memory(const struct node_snapshot *node, struct job *job)
{
	struct memory_outlook outlook = memory_outlook(node);
	uint64_t capacity_bytes = node_capacity(node).of[RESOURCE_MEMORY] * MIB;
	uint64_t outer_bytes = job->group.usage.oom_site.outer_limit_bytes ?: NO_VALUE;

	job->most_mem_bytes = most_memory_bytes(MIN(capacity_bytes, outer_bytes / MIB * MIB),
						(outlook.machine_mib - outlook.outside_mib) * MIB);
}

static uint64_t ceiling_of(const struct group *group)
{
	return group_limits(group).of[LIMIT_MEMORY];
}

bool group_reached_its_ceiling(const struct group *group)
{
	const struct oom_site *site = &group->usage.oom_site;

	if (site->at_ns)
		return site->limit_bytes && site->levels_out == 0;
	return is_near_ceiling(group->usage.memory_peak_bytes, ceiling_of(group));
}

/* The step of the group's latest victim, or NULL. */
static struct group *victims_step(struct group *group)
{
	if (group->step != WHOLE_JOB)
		return group;
	for_each_step(step, group->job)
		if (usage_has_oom(&step->group.usage) &&
		    step->group.usage.oom_pid == group->usage.oom_pid)
			return &step->group;
	return NULL;
}

static bool is_users_slice(const char *cgroup, int64_t levels_out)
{
	AUTO_FREE char *path = xstrdup(cgroup ?: "");

	for (char *slash; levels_out > 0 && (slash = strrchr(path, '/')); levels_out--)
		*slash = '\0';
	return fnmatch("*/user-[0-9]*.slice", path, 0) == 0;
}

/* For a kill that no hook of this version saw. */
static enum oom_cause guess_cause(const struct group *step, const struct group *whole)
{
	if (step && !step_repeats_ceilings(step) && group_reached_its_ceiling(step))
		return OOM_STEP;
	return group_reached_its_ceiling(whole) ? OOM_JOB : OOM_UNKNOWN;
}

static int64_t levels_inside_job(const struct group *group)
{
	const char *rest = skip_prefix(group->cgroup ?: "", group->job->group.cgroup ?: "");
	int64_t levels = 0;

	for (; rest && *rest; rest++)
		levels += *rest == '/';
	return levels;
}

static void find_cause(const struct node_snapshot *node, struct group *group)
{
	const struct group *step = victims_step(group), *whole = &group->job->group;
	const struct oom_site *site = &group->usage.oom_site;
	int64_t levels_out = site->levels_out - levels_inside_job(group);

	if (!site->at_ns) {
		group->oom_cause = group->oom_cause ?: guess_cause(step, whole);
		return;
	}
	group->oom_limit_bytes = site->limit_bytes;
	group->oom_cause = oom_cause_of(&(struct full_cgroup){
		.limit_bytes = site->limit_bytes,
		.levels_out = levels_out,
		.is_all_jobs =
			group->job->source->is_launched && !node->under_systemd && levels_out == 1,
		.is_users_slice = is_users_slice(whole->cgroup, levels_out),
		.job_ceiling = ceiling_of(whole),
		.step_ceiling = step && !step_repeats_ceilings(step) ? ceiling_of(step) : NO_VALUE,
	});
}

/* The step if its own ceiling was reached, and otherwise the job. */
static const struct group *group_to_advise(struct group *group)
{
	return (group->oom_cause == OOM_STEP ? victims_step(group) : NULL) ?: &group->job->group;
}

char *advise_after_oom(const struct node_snapshot *node, struct group *group)
{
	const struct job *job = group->job;
	const struct group *shown;
	uint64_t most_bytes = job->most_mem_bytes;
	bool is_own;

	find_cause(node, group);
	shown = group_to_advise(group);
	is_own = group->oom_cause == OOM_JOB || group->oom_cause == OOM_STEP;
	if (shown != &job->group && job->group.request.mem_bytes)
		most_bytes = job->group.request.mem_bytes;
	return oom_advise(&(struct shortage){
		.cause = group->oom_cause,
		.limit_bytes = is_own ? ceiling_of(shown) : group->oom_limit_bytes,
		.requested_bytes = shown->request.mem_bytes,
		.peak_bytes = known_bytes(shown->usage.memory_peak_bytes),
		.most_bytes = most_bytes ?: (uint64_t)node_capacity(node).of[RESOURCE_MEMORY] * MIB,
	});
}

char *explain_oom(const struct node_snapshot *node, struct group *group)
{
	AUTO_FREE char *advice = advise_after_oom(node, group);
	const struct group *shown = group_to_advise(group);

	return xasprintf("ran out of memory on %s: the kernel killed process %" PRIu64
			 " (%s); limit %s, peak %s; %s",
			 node->name, group->usage.oom_pid, group->usage.oom_comm,
			 format_size(ceiling_of(shown)).text,
			 format_size(shown->usage.memory_peak_bytes).text, advice);
}

void report_ooms(const struct node_snapshot *node, struct job *job, struct actions *actions)
{
	for_each_group(group, job)
		if (usage_has_oom(&group->usage) && !group_is_over(group))
			find_cause(node, group);
	for_each_step(step, job) {
		AUTO_FREE char *explanation = NULL;

		if (step->oom_reported || !usage_has_oom(&step->group.usage))
			continue;
		step->oom_reported = job->unsaved = true;
		note_most_memory(node, job);
		explanation = explain_oom(node, &step->group);
		act_event(actions, (struct event){ "oom", &step->group, .tell = true }, "%s %s",
			  group_label(&step->group).text, explanation);
	}
}

void report_leftover(const struct node_snapshot *node, struct job *job, struct actions *actions)
{
	if (job->tmpfs_left_bytes)
		act_event(actions, (struct event){ "leftover", &job->group, .tell = true },
			  "%s left %s in tmpfs or shared memory on %s, which no job can have until "
			  "it is deleted; look in /dev/shm, and with ipcs -m",
			  group_label(&job->group).text, format_size(job->tmpfs_left_bytes).text,
			  node->name);
}
