// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "agent/adoption.h"

#include "agent/freezer.h"
#include "agent/launch.h"
#include "agent/lifecycle.h"
#include "agent/limits.h"
#include "agent/sampling.h"
#include "agent/source.h"
#include "base/process.h"

static void adopt_group(struct group *group, pid_t leader)
{
	if (!group_is_active(group))
		return;
	usage_adopt(group, leader);
	if (!job_has_limits(group->job))
		return;
	limits_adopt(group);
	freezer_adopt(group);
}

static void adopt_step(struct step *step)
{
	if (group_is_over(&step->group))
		return;
	step->leader.pidfd = process_reopen((pid_t)step->leader.pid, step->leader.start_ticks);
	step->client.pidfd = process_reopen((pid_t)step->client.pid, step->client.start_ticks);
	step_follow(step);
	adopt_group(&step->group, (pid_t)step->leader.pid);
	if (source_of(step->group.job)->is_launched && group_is_launching(&step->group) &&
	    !group_is_ending(&step->group) && step->leader.pidfd >= 0)
		launch_step(step);
	/* The last agent may have died before it sent the signal. */
	group_ask_to_leave(&step->group);
}

static void lose_to_reboot(struct group *group)
{
	if (group_is_over(group))
		return;
	/* Until it is finished, nothing may take it for a group that has a cgroup. */
	group->state = STATE_WAITING;
	group->holds = 0;
	group->verdict = STATE_FAILED;
	group->kill_at_ns = 1;
	group->running_since_ns = NO_VALUE;
	group->usage.incomplete = true;
	free(TAKE_PTR(group->cgroup));
	group_set_reason(group, "was lost when the node restarted");
}

/* An agent may die between recording a job's end and removing its cgroups. */
static void clear_remains(struct job *job)
{
	if (source_of(job)->is_launched && job->group.cgroup && job_is_of_this_boot(job))
		launch_undo(&job->group);
}

void jobs_adopt(struct agent *agent)
{
	struct job *finished;

	TAILQ_FOREACH(finished, &agent->finished, link)
		clear_remains(finished);
	for_each_job(job, agent) {
		job_attend(job);
		if (!job_is_of_this_boot(job)) {
			lose_to_reboot(&job->group);
			for_each_step(step, job)
				lose_to_reboot(&step->group);
			continue;
		}
		adopt_group(&job->group, 0);
		for_each_step(step, job)
			adopt_step(step);
		group_ask_to_leave(&job->group);
	}
	host.probes->drop_unwatched(agent->probes);
}
