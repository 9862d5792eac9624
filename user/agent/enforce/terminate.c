// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The beginning of a job's end. */

#include <signal.h>

#include "agent/enforce/followed.h"
#include "agent/jobs/store.h"
#include "apply/cgroup.h"
#include "apply/cgroup_limit.h"
#include "apply/systemd.h"
#include "base/process.h"

void limits_report_refusals(struct agent *agent, struct group *group)
{
	struct group *limited =
		group->request.tasks_max || !group->job ? group : &group->job->group;

	if (!limited->request.tasks_max || limited->limits.tasks_refused || !group->cgroup ||
	    !cgroup_was_refused_a_task(group->cgroup))
		return;
	limited->limits.tasks_refused = true;
	event_record(agent, (struct event){ "tasks_max", limited, .tell = true },
		     "%s was refused a new process or thread: its --tasks-max is %" PRIu64,
		     group_label(limited).text, limited->request.tasks_max);
}

static void set_verdict(struct group *group, enum job_state verdict, uint64_t grace_ns,
			const char *reason)
{
	uint64_t now = monotonic_ns();

	if (group_is_over(group) || group_is_ending(group))
		return;
	group->verdict = verdict;
	group->ending_since_ns = now;
	group->kill_at_ns = group_is_active(group) ? now + grace_ns : now;
	if (reason)
		group_set_reason(group, "%s", reason);
	/* A call that is still to be sent names a pid, which may soon be another's. */
	if (group->step != WHOLE_JOB)
		host.systemd->abandon(&step_of(group)->scope_call);
	job_mark_unsaved(group->job);
	job_wake(group->job);
}

unsigned group_send_sigterm(struct agent *agent, struct group *group)
{
	unsigned count = 0;

	if (!group_is_ending(group) || group->sigterm_sent)
		return 0;
	if (group->job->source->is_launched && group->step != WHOLE_JOB && group_is_active(group) &&
	    (cgroup_is_populated(group->cgroup) || group->usage.has_outside)) {
		/* Or the next agent would take the signal for someone else's. */
		store_save(agent, group->job);
		count = cgroup_signal(group->cgroup, SIGTERM) +
			followed_signal(agent, group, SIGTERM);
		cgroup_signal(group->cgroup, SIGCONT);
		followed_signal(agent, group, SIGCONT);
	}
	group_release(agent, group, group->holds, NULL);
	group->sigterm_sent = group->job->unsaved = true;
	return count;
}

/* A job's steps end with it. Returns how many processes of the group itself got SIGTERM. */
static unsigned begin_ending(struct agent *agent, struct group *group, enum job_state verdict,
			     uint64_t grace_ns, const char *reason)
{
	/*
	 * systemd removes a cgroup as soon as it is empty. Newer kernels count a step's refusal in
	 * its job's cgroup, if the limit is there.
	 */
	limits_report_refusals(agent, group);
	if (group->step != WHOLE_JOB)
		limits_report_refusals(agent, &group->job->group);
	set_verdict(group, verdict, grace_ns, reason);
	if (group->step == WHOLE_JOB) {
		for_each_step(step, group->job)
			set_verdict(&step->group, verdict, grace_ns, reason);
		for_each_step(step, group->job)
			group_send_sigterm(agent, &step->group);
	}
	return group_send_sigterm(agent, group);
}

void group_terminate(struct agent *agent, struct group *group, enum job_state verdict,
		     uint64_t grace_ns, const char *format, ...)
{
	AUTO_FREE char *reason = format_arguments(format);

	if (group->step == 0)
		group = &group->job->group;
	if (group_is_over(group) || group_is_ending(group))
		return;
	event_record(agent, (struct event){ job_state_names[verdict], group, .tell = true },
		     "%s %s", group_label(group).text, reason);
	begin_ending(agent, group, verdict, grace_ns, reason);
}

void group_clear_out(struct agent *agent, struct group *group, uint64_t grace_ns)
{
	/* On v1, a command that was killed while frozen has yet to die, and is no stray. */
	bool dying = group->step != WHOLE_JOB && !process_has_exited(step_of(group)->leader.pidfd);
	uint64_t strays =
		subtract_or_zero(begin_ending(agent, group, STATE_WAITING, grace_ns, NULL), dying);

	if (strays)
		event_record(agent, (struct event){ "strays", group, .tell = true },
			     "ending %" PRIu64 " process%s that %s left behind", strays,
			     strays == 1 ? "" : "es", group_label(group).text);
}
