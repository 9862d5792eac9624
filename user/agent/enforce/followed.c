// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "agent/enforce/followed.h"

#include <signal.h>

#include "agent/core/work.h"
#include "agent/sample/following.h"
#include "apply/cgroup.h"
#include "apply/cgroup_shared.h"
#include "base/process.h"
#include "policy/following.h"

static bool is_held(const struct agent *agent, const struct followed_cgroup *followed)
{
	const struct job *job = followed->host->job;

	return following_is_enforced(agent) && (job->group.holds | followed->host->holds) &&
		!checkpoint_is_under_way(job) && !followed_is_shared(followed);
}

void followed_apply_holds(struct agent *agent, struct job *job)
{
	struct error error;

	for_each_followed(followed, job)
		shared_freeze_set(agent->journal, followed->cgroup, is_held(agent, followed),
				  &error);
}

bool followed_are_frozen(const struct agent *agent, const struct group *group)
{
	/* Those are on their way back into the frozen cgroup. */
	if (following_is_enforced(agent) && group->job->source->is_launched &&
	    group->usage.loose_processes)
		return false;
	for_each_followed(followed, group->job)
		if (followed_is_of(followed, group) && is_held(agent, followed) &&
		    !cgroup_is_frozen(followed->cgroup) && cgroup_is_populated(followed->cgroup))
			return false;
	return true;
}

static bool is_of_group(const struct loose *process, const void *group)
{
	return loose_is_of(process, group);
}

static bool is_spared(const struct followed_cgroup *followed, const struct group *group)
{
	bool in_grace = !group->kill_at_ns || monotonic_ns() < group->kill_at_ns + MONITOR_GRACE_NS;

	return followed_is_shared(followed) ||
		(in_grace && monitors_a_container(followed->cgroup, followed->usage.anon_bytes));
}

unsigned followed_signal(struct agent *agent, const struct group *group, int number)
{
	AUTO_FREE int *pidfds = NULL;
	unsigned reached = 0;
	size_t count;

	if (!following_is_enforced(agent) || !group->job->source->follows)
		return 0;
	count = loose_open(agent, is_of_group, group, &pidfds);
	for (size_t i = 0; i < count; i++) {
		reached += process_signal(pidfds[i], number) == 0;
		close(pidfds[i]);
	}
	for_each_followed(followed, group->job) {
		if (!followed_is_of(followed, group) || is_spared(followed, group))
			continue;
		reached += cgroup_signal(followed->cgroup, number);
		if (number == SIGKILL)
			cgroup_kill(followed->cgroup);
	}
	return reached;
}

struct homecoming {
	int *pidfds;
	size_t count, moved;
	char path[];
};

static int move_back(void *data, struct error *error)
{
	struct homecoming *homecoming = data;

	for (size_t i = 0; i < homecoming->count; i++)
		homecoming->moved +=
			cgroup_move(homecoming->path, homecoming->pidfds[i], error) == 0;
	return 0;
}

static void free_homecoming(void *data)
{
	AUTO_FREE struct homecoming *homecoming = data;

	for (size_t i = 0; i < homecoming->count; i++)
		close(homecoming->pidfds[i]);
	free(homecoming->pidfds);
}

/* They may have had children meanwhile. */
static void on_moved_back(struct agent *agent, void *owner, void *data, int r,
			  const struct error *error)
{
	if (((const struct homecoming *)data)->moved)
		agent->notify->process_loose(agent);
}

void followed_bring_back(struct agent *agent, struct job *job)
{
	static const struct work_steps steps = { LANE_LAUNCH, move_back, on_moved_back,
						 free_homecoming };

	for_each_step(step, job) {
		struct homecoming *homecoming;

		if (job->following.returning || !group_is_live(&step->group))
			continue;
		homecoming = work_data_new(struct homecoming, step->group.cgroup);
		homecoming->count =
			loose_open(agent, is_of_group, &step->group, &homecoming->pidfds);
		if (homecoming->count)
			work_start(agent, &job->following.returning, &steps, job, homecoming);
		else
			free_homecoming(homecoming);
	}
}
