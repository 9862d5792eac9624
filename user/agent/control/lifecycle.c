// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "agent/control/lifecycle.h"

#include <sys/wait.h>

#include "base/process.h"
#include "base/signal_name.h"
#include "base/units.h"
#include "policy/outcome.h"

#define STRAY_GRACE_NS NS_PER_SEC
#define STATUS_PATIENCE_NS (500 * NS_PER_MS)

/* When to look again at a cgroup that is emptying or freezing: soon at first, then less often. */
static uint64_t next_poll_ns(uint64_t since_ns, uint64_t now)
{
	return now + CLAMP(subtract_or_zero(now, since_ns) / 4, NS_PER_MS, 100 * NS_PER_MS);
}

static struct action terminate(struct group *group, enum job_state verdict, uint64_t grace_ns)
{
	return (struct action){ DO_TERMINATE, { group }, .verdict = verdict, .grace_ns = grace_ns };
}

static struct action clear_out(struct group *group)
{
	return (struct action){ DO_CLEAR_OUT, { group }, .grace_ns = STRAY_GRACE_NS };
}

static void end_with_command(struct job *job, struct actions *actions)
{
	const struct step *command = job_main_step(job);

	if (!command || !command->group.kill_at_ns || group_is_ending(&job->group))
		return;
	for_each_step(other, job)
		if (other != command)
			act_with_text(actions,
				      terminate(&other->group, STATE_CANCELLED, STRAY_GRACE_NS),
				      "was cancelled, because its job's command has ended");
	act(actions, clear_out(&job->group));
}

/* The command first: when both are gone, the client left because its command had ended. */
static void follow_processes(const struct node_snapshot *node, struct step *step,
			     struct actions *actions)
{
	struct group *group = &step->group;

	if (step->seen.command_exited && group_is_active(group))
		act(actions, clear_out(group));
	else if (step->seen.command_exited && step_is_detached(step))
		act_with_text(actions, terminate(group, STATE_FAILED, 0),
			      "could not be started: its launcher was killed");
	else if (step->seen.command_exited)
		act_with_text(actions, terminate(group, STATE_CANCELLED, 0),
			      "was given up before it started");
	else if (step->seen.client_exited)
		act_with_text(actions,
			      terminate(group, STATE_CANCELLED, node->settings->kill_wait_ns),
			      "was cancelled, because its ballast run was killed");
	/* A command that is just exiting looks the same, but not for two ticks running. */
	else if (step->seen.ticks_outside > 1)
		act_with_text(
			actions, terminate(group, STATE_FAILED, 0),
			"is no longer limited or measured: something moved its process %" PRIu64
			" out of its cgroup",
			step->leader.pid);
}

static uint64_t follow_group(const struct node_snapshot *node, struct group *group,
			     struct actions *actions)
{
	uint64_t limit_ns = group->request.time_ns, now = node->now_ns;
	uint64_t elapsed_ns = group_elapsed_ns(group, now);
	uint64_t next_ns =
		group->freeze_began_ns ? next_poll_ns(group->freeze_began_ns, now) : NO_VALUE;

	if (limit_ns == NO_VALUE || group->state != STATE_RUNNING || group_is_ending(group))
		return next_ns;
	if (elapsed_ns < limit_ns)
		return earlier(next_ns, now + (limit_ns - elapsed_ns));
	act_with_text(actions, terminate(group, STATE_TIMEOUT, node->settings->kill_wait_ns),
		      "reached its time limit of %s", format_duration(limit_ns).text);
	return next_ns;
}

static bool is_being_placed(const struct step *step)
{
	return step->launch || step->scope_call;
}

static uint64_t follow_launcher(struct step *step, struct actions *actions)
{
	const struct job_batch *batch = &step->group.job->batch;

	if (!step_is_detached(step) || !group_is_launching(&step->group) || batch->has_launcher ||
	    is_being_placed(step) || step->seen.command_exited)
		return NO_VALUE;
	act(actions, (struct action){ DO_LAUNCH, .step = step });
	return batch->launcher_due_ns ?: NO_VALUE;
}

static uint64_t follow_step(const struct node_snapshot *node, struct step *step,
			    struct actions *actions)
{
	struct group *group = &step->group;
	bool due = node->now_ns >= group->kill_at_ns;

	if (group_is_over(group))
		return NO_VALUE;
	if (!group_is_ending(group)) {
		follow_processes(node, step, actions);
		return earlier(follow_launcher(step, actions), follow_group(node, group, actions));
	}
	if (is_being_placed(step))
		return NO_VALUE;
	if (due && step->seen.populated)
		act(actions, (struct action){ DO_KILL, .group = group });
	return next_poll_ns(due ? group->kill_at_ns : group->ending_since_ns, node->now_ns);
}

uint64_t lifecycle_decide(const struct node_snapshot *node, struct job *job,
			  struct actions *actions)
{
	uint64_t next_ns = NO_VALUE;

	report_ooms(node, job, actions);
	following_decide(node, job, actions);
	end_with_command(job, actions);
	for_each_step(step, job)
		next_ns = earlier(next_ns, follow_step(node, step, actions));
	return earlier(next_ns, follow_group(node, &job->group, actions));
}

bool step_has_ended(const struct node_snapshot *node, const struct step *step)
{
	const struct group *group = &step->group;
	/* If the kernel skipped the exit hook, the status comes with the last switch. */
	bool status_may_come = group->job->source->is_launched && group_is_active(group) &&
		node->now_ns <= group->ending_since_ns + STATUS_PATIENCE_NS &&
		group->usage.leader_status == NO_VALUE && !group->usage.incomplete;

	return group_is_ending(group) && !is_being_placed(step) && !step->seen.populated &&
		!status_may_come;
}

bool job_has_ended(struct job *job)
{
	for_each_step(step, job)
		if (!group_is_over(&step->group))
			return false;
	return group_is_ending(&job->group) || job_main_step(job);
}

bool job_is_steady(struct job *job)
{
	for_each_group(group, job)
		if (group->limits.work || group->freeze_began_ns || group_is_ending(group))
			return false;
	return !checkpoint_is_under_way(job);
}

enum job_state group_conclude(const struct node_snapshot *node, struct group *group,
			      const struct group *command)
{
	uint64_t status =
		command->start_time_ns == NO_VALUE ? NO_VALUE : command->usage.leader_status;
	AUTO_FREE char *oom = NULL;

	status = group->reported_status = status == NO_VALUE ? command->reported_status : status;
	group->exit_code = status == NO_VALUE ? NO_VALUE : (uint64_t)exit_code_of((int)status);
	if (group->verdict != STATE_WAITING)
		return group->verdict;
	switch (outcome_of(&(struct ending){ status, !TAILQ_EMPTY(&group->job->steps),
					     group->job->source->is_launched,
					     usage_has_oom(&group->usage) })) {
	case OUTCOME_COMPLETED:
		group_clear_reason(group);
		return STATE_COMPLETED;
	case OUTCOME_OUT_OF_MEMORY:
		oom = explain_oom(node, group);
		group_set_reason(group, "%s", oom);
		return STATE_OOM;
	case OUTCOME_UNKNOWN:
		group_set_reason(group, "ended unseen, so its exit status is unknown");
		break;
	case OUTCOME_SIGNALLED:
		group_set_reason(group, "was killed by SIG%s",
				 signal_name(WTERMSIG(status)) ?: "RT");
		break;
	case OUTCOME_FAILED:
		group_set_reason(group, "exited with status %d", (int)WEXITSTATUS(status));
	}
	return STATE_FAILED;
}
