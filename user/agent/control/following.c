// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* What to do and say about the processes that a job has outside its cgroup. */

#include "policy/following.h"
#include "agent/control/lifecycle.h"
#include "agent/jobs/limits.h"
#include "base/units.h"

/* Less than this share of a peak is within the kernel's own rounding. */
#define SUMMED_SHARE 50

static struct event told(const char *type, struct group *group)
{
	return (struct event){ type, group, .tell = true };
}

static void end_excess(struct group *group, struct actions *actions)
{
	struct short_text held = format_size(group_held_bytes(group));
	struct short_text bound = format_size(group->limits.bound_bytes);

	if (job_permits(group->job, CONTROL_END)) {
		group->oom_cause = step_repeats_ceilings(group) || group->step == WHOLE_JOB ?
			OOM_JOB :
			OOM_STEP;
		act_with_text(actions,
			      (struct action){ DO_TERMINATE, { group }, .verdict = STATE_OOM },
			      "holds %s with its processes in other cgroups, over its limit of %s; "
			      "ask for more with --mem",
			      held.text, bound.text);
		return;
	}
	if (!group->job->following.told_excess)
		act_event(
			actions, told("oom", group),
			"%s holds %s, over its limit of %s, so its processes in other cgroups are "
			"killed",
			group_label(group).text, held.text, bound.text);
	group->job->following.told_excess = true;
	act(actions, (struct action){ DO_KILL_OUTSIDE, .group = group });
}

static void say_excess(struct job *job, struct actions *actions)
{
	struct group *group = &job->group;
	uint64_t bound = memory_bound(group_limits(group));

	if (job->following.told_excess || known_bytes(group->usage.anon_peak_bytes) <= bound)
		return;
	job->following.told_excess = job->unsaved = true;
	act_event(actions, told("would_limit", group),
		  "%s has held %s with its processes in other cgroups, over its limit of %s; "
		  "FollowProcesses=yes would have ended it",
		  group_label(group).text, format_size(group->usage.anon_peak_bytes).text,
		  format_size(bound).text);
}

void following_decide(const struct node_snapshot *node, struct job *job, struct actions *actions)
{
	const struct usage *usage = &job->group.usage;

	if (!usage->has_outside)
		return;
	job->following.memory_summed =
		usage->loose_peak_bytes > known_bytes(usage->anon_peak_bytes) / SUMMED_SHARE;
	if (!job->source->follows)
		return;
	if (!node->settings->follow_processes || node->observing) {
		say_excess(job, actions);
		return;
	}
	for_each_group(group, job) {
		if (group_exceeds_bound(group)) {
			end_excess(group, actions);
			return;
		}
	}
}

void report_first_move(const struct node_snapshot *node, struct job *job, const char *cgroup,
		       struct actions *actions)
{
	bool enforced = node->settings->follow_processes && !node->observing;

	if (job->following.told)
		return;
	job->following.told = job->unsaved = true;
	act_event(actions, (struct event){ "follow", &job->group, .tell = !enforced },
		  "a process of %s has moved to %s; it is counted with the job, %s",
		  group_label(&job->group).text, cgroup,
		  enforced ? "and limited, suspended and ended with it" :
			     "but not limited, suspended or ended with it, as it would be under "
			     "FollowProcesses=yes");
}

void report_left_running(struct group *group, struct actions *actions)
{
	act_event(actions, told("would_end", group),
		  "%s leaves processes running in other cgroups, which are no longer counted with "
		  "it; FollowProcesses=yes would have ended them",
		  group_label(group).text);
}

void report_daemons(struct job *job, unsigned kinds, struct actions *actions)
{
	for (unsigned i = 0; i < DAEMON_KINDS; i++) {
		const struct daemon_kind *kind = &daemon_kinds[i];
		AUTO_FREE char *text = NULL;

		/* With --scope, systemd-run does the work itself, and has been followed. */
		if (!(kinds & 1U << i) || json_list_has(job->following.daemons, kind->name) ||
		    (streq(kind->name, "systemd") && job->group.usage.has_outside))
			continue;
		job->following.daemons = job->following.daemons ?: json_array();
		json_array_append_new(job->following.daemons, json_text(kind->name));
		job_mark_unsaved(job);
		text = xasprintf("%s has called on %s, which runs outside it: what that starts is "
				 "not counted, limited or ended with the job; %s",
				 group_label(&job->group).text, kind->phrase, kind->remedy);
		act_event(actions, told("outside_daemon", &job->group), "%s", text);
		act_with_text(actions, (struct action){ DO_TELL_OWNER, .group = &job->group }, "%s",
			      text);
	}
}
