// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause

#include "agent/loop/loop.h"
#include "apply/cgroup_cpu.h"
#include "base/process.h"

static void adopt_group(struct agent *agent, struct group *group, pid_t leader)
{
	if (!group_is_active(group))
		return;
	usage_adopt(agent, group, leader);
	if (!job_has_limits(group->job))
		return;
	limits_adopt(agent, group);
	freezer_reconcile(agent, group, true);
	/* Whatever the last agent wrote is written again. */
	if (group->step == WHOLE_JOB && cgroup_cpus_were_set(agent->journal, group->cgroup))
		group->job->written_cpuset = xstrdup("");
}

/* Without the job's command, its cgroups and their limits may be gone. */
static bool can_be_launched(const struct step *step)
{
	const struct step *command = job_main_step(step->group.job);

	/* A detached one goes on when its job is next looked at. */
	return step->group.job->source->is_launched && group_is_launching(&step->group) &&
		!step_is_detached(step) && !group_is_ending(&step->group) &&
		step->leader.pidfd >= 0 && !command->group.kill_at_ns &&
		!process_has_exited(command->leader.pidfd);
}

/* An agent may die between recording an end and removing the cgroups. */
static void clear_remains(struct agent *agent, const struct group *group)
{
	if (group->job->source->is_launched && group->cgroup && !group->job->of_earlier_boot)
		launch_undo(agent, group);
}

static void adopt_step(struct agent *agent, struct step *step)
{
	if (group_is_over(&step->group)) {
		if (step->group.step != 0)
			clear_remains(agent, &step->group);
		return;
	}
	step->leader.pidfd = process_reopen((pid_t)step->leader.pid, step->leader.start_ticks);
	step->client.pidfd = process_reopen((pid_t)step->client.pid, step->client.start_ticks);
	step_follow(agent, step);
	swap_out_adopt(agent, step->group.cgroup);
	adopt_group(agent, &step->group, (pid_t)step->leader.pid);
	if (can_be_launched(step))
		launch_step(agent, step);
	/* The last agent may have died before it sent the signal. */
	group_send_sigterm(agent, &step->group);
}

static void lose_to_reboot(struct group *group)
{
	/* Of a step that is over too: that name may be another's now, and its job has none. */
	free(TAKE_PTR(group->cgroup));
	if (group_is_over(group))
		return;
	/* Until it is finished, nothing may take it for a group that has a cgroup. */
	group->state = STATE_WAITING;
	group->holds = 0;
	group->verdict = STATE_FAILED;
	group->kill_at_ns = 1;
	group->running_since_ns = NO_VALUE;
	group->usage.incomplete = true;
	group_set_reason(group, "was lost when the node restarted");
}

void jobs_adopt(struct agent *agent)
{
	struct job *finished;

	TAILQ_FOREACH(finished, &agent->jobs->finished, link)
		clear_remains(agent, &finished->group);
	nesting_adopt(agent->jobs);
	for_each_job(job, agent) {
		job_supervise(agent, job);
		if (job->of_earlier_boot) {
			for_each_group(group, job)
				lose_to_reboot(group);
			continue;
		}
		if (!job->source->adopt || !job->source->adopt(agent, job))
			adopt_group(agent, &job->group, 0);
		for_each_step(step, job)
			adopt_step(agent, step);
		group_send_sigterm(agent, &job->group);
	}
	host.probes->drop_unwatched(agent->probes);
}
