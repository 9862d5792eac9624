// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The two back ends of a list of actions: one that enforces, and one that only logs. */

#include <signal.h>

#include "agent/enforce/actions.h"
#include "agent/enforce/followed.h"
#include "agent/jobs/notices.h"
#include "agent/jobs/store.h"
#include "apply/cgroup.h"
#include "base/process.h"

static int enforce(struct agent *agent, const struct action *action, struct error *error)
{
	struct group *group = action->group;

	switch (action->kind) {
	case DO_TELL_OWNER:
		job_tell_absent_owner(agent, group->job, action->text);
		break;
	case DO_LAUNCH:
		launch_step(agent, action->step);
		break;
	case DO_LIMITS:
		limits_apply(agent, group);
		break;
	case DO_HOLD:
		group_hold(agent, group, action->holds, "%s", action->text);
		break;
	case DO_RELEASE:
		group_release(agent, group, action->holds, action->text);
		break;
	case DO_SIGNAL:
		process_signal(action->step->leader.pidfd, (int)action->step->schedule.warn_signal);
		break;
	case DO_SWAP_OUT:
		swap_out(agent, action->step, action->bytes);
		break;
	case DO_TERMINATE:
		group_terminate(agent, group, action->verdict, action->grace_ns, "%s",
				action->text);
		break;
	case DO_CLEAR_OUT:
		group_clear_out(agent, group, action->grace_ns);
		break;
	case DO_KILL:
		cgroup_kill(group->cgroup);
		followed_signal(agent, group, SIGKILL);
		break;
	case DO_KILL_OUTSIDE:
		followed_signal(agent, group, SIGKILL);
		break;
	case DO_FREQUENCY:
		return policy_write(agent, action->policy, &action->setting, error);
	case DO_CPUSET:
		return cpuset_write(agent, group->job, action->text, error);
	default:
		abort();
	}
	return 0;
}

/* The events say what would be done. A frequency is noted, so that the governor goes on from it. */
static int observe(struct agent *agent, const struct action *action, struct error *error)
{
	if (action->kind == DO_FREQUENCY) {
		agent->node->policies[action->policy].applied = action->setting;
		agent->node->policies[action->policy].kernel.in_doubt = false;
	}
	return 0;
}

static int apply(struct agent *agent, const struct action *action, struct error *error)
{
	if (action->kind == DO_EVENT)
		event_record(agent, action->event, "%s", action->text);
	else if (action->kind == DO_TELL)
		group_tell(agent, action->group, "%s", action->text);
	else if (action->kind == DO_WARN && action->text)
		agent_warn(agent, action->topic, "%s", action->text);
	else if (action->kind == DO_WARN)
		agent_clear_warning(agent, action->topic);
	else if (action->kind == DO_SAVE)
		store_save(agent, action->group->job);
	else if (action->kind == DO_WAKE)
		job_wake(action->group->job);
	else
		return (agent->options.observe ? observe : enforce)(agent, action, error);
	return 0;
}

size_t actions_apply(struct agent *agent, struct actions *actions, struct error *error)
{
	struct error unwanted;
	size_t failures = 0;

	for (size_t i = 0; i < actions->count; i++) {
		failures += apply(agent, &actions->list[i], error ?: &unwanted) < 0;
		free(actions->list[i].text);
	}
	free(actions->list);
	*actions = (struct actions){};
	return failures;
}
