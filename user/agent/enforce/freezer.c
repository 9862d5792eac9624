// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause

#include "agent/enforce/followed.h"
#include "agent/jobs/delays.h"
#include "agent/jobs/store.h"
#include "agent/sample/sample.h"
#include "apply/cgroup.h"
#include "apply/cgroup_shared.h"
#include "base/file.h"

#define FREEZE_TIMEOUT_NS (10 * NS_PER_SEC)

enum reach {
	ALL_OF_IT,
	NOT_HELD_OTHERWISE, /* a job and its step can freeze the same cgroups */
};

/* The cgroups that freeze a group. Inside a manager's step, that leaves the step's own to it. */
static struct path_list freezers_of(const struct group *group, enum reach reach)
{
	struct path_list list = {};
	struct job *job = group->job;

	if (!job->source->holds_manager) {
		ARRAY_APPEND(list.paths, list.count, xstrdup(group->cgroup));
		return list;
	}
	for_each_step(step, job)
		if ((group == &job->group || group == &step->group) &&
		    group_is_active(&step->group) &&
		    (reach == ALL_OF_IT || !(job->group.holds | step->group.holds)))
			list_subdirectories(step->group.cgroup, &list);
	return list;
}

/* A manager may remove its cgroups at any moment, and systemd one that every process has left. */
static bool is_gone(const struct group *group, const char *cgroup)
{
	return (group->job->source->holds_manager || group->usage.has_outside) &&
		!path_exists(cgroup);
}

static int set_freeze(struct agent *agent, const struct group *group, bool freeze,
		      struct error *error)
{
	AUTO_PATH_LIST struct path_list list =
		freezers_of(group, freeze ? ALL_OF_IT : NOT_HELD_OTHERWISE);
	int failure = 0;

	for (size_t i = 0; i < list.count; i++) {
		const char *cgroup = list.paths[i];
		int r = 0;

		if (group->job->source->is_external)
			r = shared_freeze_set(agent->journal, cgroup, freeze, error);
		else if (cgroup_is_told_to_freeze(cgroup) != freeze)
			r = cgroup_set_freeze(agent->journal, cgroup, freeze, error);
		if (r < 0 && !is_gone(group, cgroup))
			failure = r;
	}
	followed_apply_holds(agent, group->job);
	return failure;
}

static bool is_frozen(const struct group *group)
{
	AUTO_PATH_LIST struct path_list list = freezers_of(group, ALL_OF_IT);

	for (size_t i = 0; i < list.count; i++)
		if (!cgroup_is_frozen(list.paths[i]) && !is_gone(group, list.paths[i]))
			return false;
	return true;
}

/* A manager's cgroup that is not in the journal is new, unless ballast restore has emptied that. */
static bool was_thawed(struct agent *agent, const struct group *group, bool adopting)
{
	AUTO_PATH_LIST struct path_list list = freezers_of(group, ALL_OF_IT);
	bool thawed = false;

	for (size_t i = 0; i < list.count; i++) {
		const char *cgroup = list.paths[i];

		if (cgroup_is_told_to_freeze(cgroup))
			return false;
		thawed |= !is_gone(group, cgroup) &&
			(adopting || !group->job->source->holds_manager ||
			 journal_original(agent->journal, cgroup, "cgroup.freeze"));
	}
	return thawed;
}

/* A step stands still when it or its job is frozen. */
static void show_states(struct agent *agent, struct job *job, uint64_t now)
{
	for_each_group(group, job)
		if (group_is_active(group))
			group_set_state(group,
					job->group.frozen || group->frozen ? STATE_SUSPENDED :
									     STATE_RUNNING,
					now);
	if (job->group.request.cpu_freq || job->group.request.pin)
		agent->notify->cpus_changed(agent);
	job_wake(job);
	agent->notify->capacity_changed(agent);
}

static struct event state_change(const char *type, struct group *group, enum job_state from,
				 enum job_state to)
{
	return (struct event){ type,
			       group,
			       true,
			       "state",
			       json_text(job_state_names[from]),
			       json_text(job_state_names[to]) };
}

static void give_up(struct agent *agent, struct group *group, const char *why)
{
	group_release(agent, group, group->holds, why);
	/* It has just ended, and systemd or its runtime has removed the cgroup. */
	if (!cgroup_inode(group->cgroup))
		return;
	group_set_reason(group, "could not be suspended: %s", why);
	event_record(agent, (struct event){ "freeze_failed", group, .tell = true },
		     "%s runs on: it %s", group_label(group).text, group->reason);
}

void group_hold(struct agent *agent, struct group *group, enum hold hold, const char *format, ...)
{
	AUTO_FREE char *reason = format_arguments(format);
	bool first = !group->holds && !checkpoint_is_under_way(group->job);
	struct error error;

	if (!group_is_live(group) || !job_permits(group->job, CONTROL_SUSPEND))
		return;
	group_set_reason(group, "%s", reason);
	job_count_suspension(group->job, monotonic_ns());
	group->holds |= hold;
	store_save(agent, group->job);
	if (first && set_freeze(agent, group, true, &error) < 0)
		give_up(agent, group, error.text);
	else if (first)
		group->freeze_began_ns = monotonic_ns();
	job_wake(group->job);
}

void group_release(struct agent *agent, struct group *group, uint64_t holds, const char *why)
{
	bool was_frozen = group->frozen;
	struct error error;

	if (!(group->holds & holds))
		return;
	job_count_suspension(group->job, monotonic_ns());
	group->holds &= ~holds;
	job_mark_unsaved(group->job);
	job_wake(group->job);
	if (group->holds)
		return;
	if (set_freeze(agent, group, false, &error) < 0 && is_frozen(group)) {
		event_record(agent, (struct event){ "error", group, .tell = true },
			     "%s stays suspended: %s", group_label(group).text, error.text);
		group->holds = HOLD_OWNER;
		return;
	}
	group->frozen = false;
	group->freeze_began_ns = 0;
	if (!group_is_ending(group))
		group_clear_reason(group);
	show_states(agent, group->job, monotonic_ns());
	if (was_frozen && why)
		event_record(agent, state_change("resume", group, STATE_SUSPENDED, STATE_RUNNING),
			     "%s runs again: %s", group_label(group).text, why);
}

void freezer_confirm(struct agent *agent, struct group *group)
{
	uint64_t now = monotonic_ns();

	if (!group->freeze_began_ns)
		return;
	if (is_frozen(group) && followed_are_frozen(agent, group)) {
		/* It may have grown since its last sample, and a waiter is given the rest. */
		sample_job(agent, group->job);
		job_count_suspension(group->job, now);
		group->frozen = true;
		group->freeze_began_ns = 0;
		group->suspensions++;
		show_states(agent, group->job, now);
		event_record(agent, state_change("suspend", group, STATE_RUNNING, STATE_SUSPENDED),
			     "%s is suspended: %s", group_label(group).text, group->reason);
	} else if (now >= group->freeze_began_ns + FREEZE_TIMEOUT_NS) {
		give_up(agent, group, "one of its tasks stayed in an uninterruptible wait for 10s");
	}
}

void freezer_follow_checkpoint(struct agent *agent, struct job *job)
{
	bool freeze = !checkpoint_is_under_way(job);
	struct error error;

	job_count_suspension(job, monotonic_ns());
	for_each_group(group, job) {
		if (!group->holds || !group_is_live(group) ||
		    (freeze && (group->frozen || group->freeze_began_ns)))
			continue;
		group->frozen = false;
		group->freeze_began_ns = freeze ? monotonic_ns() : 0;
		if (set_freeze(agent, group, freeze, &error) < 0 && freeze)
			give_up(agent, group, error.text);
	}
	show_states(agent, job, monotonic_ns());
}

void freezer_reconcile(struct agent *agent, struct group *group, bool adopting)
{
	struct error error;

	if (!group_is_active(group) || (group->holds && checkpoint_is_under_way(group->job)))
		return;
	if (group->holds && was_thawed(agent, group, adopting))
		group_release(agent, group, group->holds, "it was thawed from outside the agent");
	else if (group->holds && !job_permits(group->job, CONTROL_SUSPEND))
		group_release(agent, group, group->holds, "the agent may no longer suspend it");
	else if (!group->holds || group->job->source->holds_manager)
		set_freeze(agent, group, group->holds, &error);
	if (group->holds && !group->frozen && !group->freeze_began_ns) {
		group->freeze_began_ns = monotonic_ns();
		job_wake(group->job);
	}
}
