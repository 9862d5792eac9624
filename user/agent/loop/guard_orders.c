// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Carries out the guard's orders. Each is told after it is begun, since a log can be slow. */

#include "agent/control/guard_notices.h"
#include "agent/jobs/notices.h"
#include "agent/loop/guard_parts.h"
#include "agent/loop/loop.h"
#include "base/units.h"

#define QUIET_NS (600 * NS_PER_SEC)
#define TRIFLE_BYTES (4 * MIB)

static bool may_repeat(uint64_t *said_ns)
{
	uint64_t now = monotonic_ns();

	if (*said_ns && now < *said_ns + QUIET_NS)
		return false;
	*said_ns = now;
	return true;
}

enum audience {
	LOG_ONLY,
	OWNER_TOO, /* if they have a terminal: the culprit still runs, and a save can block */
	ABSENT_OWNER, /* a job's own terminal hears of it from the freezer */
};

static bool is_attended(struct job *job)
{
	const struct step *command = job_main_step(job);

	return command && !step_is_detached(command);
}

static void PRINTF_LIKE(5) say(struct agent *agent, const struct culprit *culprit, const char *type,
			       enum audience audience, const char *format, ...)
{
	AUTO_FREE char *text = format_arguments(format);
	AUTO_FREE char *message = xasprintf("%s %s", culprit->tree.name, text);
	struct job *job = culprit->job ? job_find_id(agent->jobs, culprit->job) : NULL;

	if (job || culprit->is_service)
		event_record(agent,
			     (struct event){ type, job ? &job->group : NULL,
					     .tell = audience == OWNER_TOO },
			     "%s", message);
	else
		event_record_for(agent, culprit->tree.uid, (struct event){ .type = type },
				 xstrdup(message));
	if (audience == OWNER_TOO && !(job && (job->owner_unknown || is_attended(job))))
		user_tell(culprit->tree.uid, message);
	else if (audience == ABSENT_OWNER && job)
		job_tell_absent_owner(agent, job, message);
	else if (audience == ABSENT_OWNER)
		user_notify(agent, culprit->tree.uid, message);
}

void guard_name_culprit(struct agent *agent, const struct guard_outlook *outlook,
			struct culprit *culprit)
{
	AUTO_FREE char *blame = describe_blame(agent->node, outlook->trouble, culprit);
	AUTO_FREE char *intent = describe_intent(outlook, culprit);

	if (!may_repeat(&culprit->named_ns))
		return;
	if (culprit->objection)
		say(agent, culprit, "guard_left_alone", LOG_ONLY,
		    "is at fault: %s; it is left alone, as it %s", blame, culprit->objection);
	else
		say(agent, culprit, "would_guard", LOG_ONLY, "%s: %s; [guard] is not enforced",
		    intent, blame);
}

void guard_report_no_culprit(struct agent *agent)
{
	const struct trouble *trouble = &agent->guard->trouble;
	AUTO_FREE char *state = describe_trouble(agent->node, trouble);

	if (may_repeat(&agent->guard->unexplained_ns))
		event_record(agent, (struct event){ .type = "guard_no_culprit" },
			     "%s, but no job or process tree is at fault; tmpfs and shared memory "
			     "hold %s",
			     state, format_size(trouble->last.shared_bytes).text);
}

static void freeze(struct agent *agent, const struct guard_outlook *outlook,
		   struct culprit *culprit, const struct suspect *suspect)
{
	AUTO_FREE char *blame = describe_blame(agent->node, outlook->trouble, culprit);
	AUTO_FREE char *prospect = describe_prospect(outlook, culprit);
	struct job *job = culprit_job(agent, culprit);

	if (job)
		group_hold(agent, &job->group, HOLD_GUARD, "by the guard: %s; %s", blame, prospect);
	else
		tree_confine(agent, culprit, suspect);
	say(agent, culprit, "guard_freeze", ABSENT_OWNER, "is frozen: %s; %s", blame, prospect);
}

/* As a victim of preemption is. Returns false if its swap limit is not the agent's to raise. */
static bool swap_out_job(struct agent *agent, struct culprit *culprit, struct job *job,
			 uint64_t bytes)
{
	const struct node_snapshot *node = snapshot(agent);
	struct step *largest = NULL;

	if (!job_has_limits(job) || !job_permits(job, CONTROL_MEMORY) || TAILQ_EMPTY(&job->steps))
		return false;
	sample_job(agent, job);
	for_each_step(step, job)
		if (group_is_active(&step->group) &&
		    node->now_ns >= step->schedule.unswappable_until_ns &&
		    known_bytes(step->group.usage.anon_bytes) >
			    (largest ? largest->group.usage.anon_bytes : TRIFLE_BYTES))
			largest = step;
	culprit->state.page_out_failed = !largest;
	if (largest)
		decide_and_apply(agent, swap_out_step, node, largest,
				 (int64_t)(MIN(bytes, largest->group.usage.anon_bytes) / MIB));
	agent->guard->processes_stale = true;
	return true;
}

static void page_out(struct agent *agent, struct culprit *culprit, uint64_t bytes)
{
	struct job *job = culprit_job(agent, culprit);
	uint64_t all_bytes = culprit->state.resident_bytes + bytes;

	paged_out_expect(&agent->guard->paged_out);
	if (!job) {
		swap_limits_raise(agent, culprit->tree.origin, all_bytes);
		swap_limits_raise(agent, culprit->tree.cgroup, all_bytes);
	} else if (job->source->is_launched && agent->node->under_systemd) {
		swap_limits_raise(agent, job->parent_cgroup, all_bytes);
	}
	if (!job || !swap_out_job(agent, culprit, job, bytes))
		tree_page_out(agent, culprit, bytes);
}

static void kill_culprit(struct agent *agent, const struct guard_outlook *outlook,
			 struct culprit *culprit, uint64_t bytes)
{
	AUTO_FREE char *state = describe_trouble(agent->node, outlook->trouble), *why = NULL;
	struct job *job = culprit_job(agent, culprit);
	uint64_t freed_bytes = job ? culprit->state.resident_bytes : 0;
	size_t count = 0;

	for (; !job && count < culprit->process_count && freed_bytes < bytes; count++) {
		const struct watched_process *process =
			process_table_find(&agent->guard->processes, culprit->pids[count]);

		/* Such as make, whose end would free nothing. */
		if (!process || (count && process->resident_bytes < freed_bytes / count / 8))
			break;
		freed_bytes += process->resident_bytes;
	}
	why = xasprintf("%s, and swap cannot take the %s that this frees", state,
			format_size(freed_bytes).text);
	if (job)
		group_terminate(agent, &job->group, STATE_OOM, 0, "was killed by the guard: %s",
				why);
	else
		tree_kill(agent, culprit, count);
	if (job || count == culprit->process_count)
		say(agent, culprit, "guard_kill", ABSENT_OWNER, "is killed: %s", why);
	else
		say(agent, culprit, "guard_kill", ABSENT_OWNER,
		    "has the largest %zu of its %zu processes killed: %s", count,
		    culprit->process_count, why);
}

/* Of those processes, as many run as fit. After a signal, they all do. */
static void give_turns(struct agent *agent, struct culprit *culprit, const pid_t *pids,
		       size_t count, bool signalled)
{
	const struct guard *guard = agent->guard;
	pid_t *waiters = NULL;
	size_t candidates = 0;

	for (size_t i = 0; !signalled && i < count; i++)
		ARRAY_APPEND(waiters, candidates, pids[i]);
	REPLACE_PTR(culprit->waiters, waiters);
	culprit->waiter_count =
		turns_choose_waiters(&guard->processes, &guard->trouble, waiters, candidates);
	tree_give_turns(agent, culprit);
}

static void resume(struct agent *agent, const struct guard_outlook *outlook,
		   struct culprit *culprit, bool signalled)
{
	struct job *job = culprit_job(agent, culprit);
	AUTO_FREE char *why = !guard_enforces(agent) ? xstrdup("the guard is no longer enforced") :
		signalled			     ? xstrdup("it has been sent a signal") :
			    xasprintf("%s has %s available", agent->node->name,
				      format_size(outlook->trouble->last.available_bytes).text);

	if (job) {
		for_each_step(step, job)
			step->schedule.swap_out_announced &= step_is_preempted(step);
		group_release(agent, &job->group, HOLD_GUARD, why);
	} else if (culprit->state.stage == STAGE_HELD) {
		give_turns(agent, culprit, culprit->pids, culprit->process_count, signalled);
	} else {
		tree_release(agent, culprit);
	}
	if (culprit->state.stage != STAGE_HELD)
		say(agent, culprit, "guard_resume", ABSENT_OWNER, "is let go: %s", why);
	else if (!culprit->waiter_count)
		say(agent, culprit, "guard_resume", ABSENT_OWNER,
		    "is thawed, and may grow as far as there is room: %s", why);
	else
		say(agent, culprit, "guard_resume", ABSENT_OWNER,
		    "is thawed, with %zu of its processes left to wait for a turn: %s",
		    culprit->waiter_count, why);
}

void guard_carry_out(struct agent *agent, const struct guard_outlook *outlook,
		     struct culprit *culprit, struct guard_order order,
		     const struct suspect *suspect)
{
	const struct culprit_state before = culprit->state;
	AUTO_FREE char *blame = NULL;

	if (culprit->paged_out_bytes && order.kind != GUARD_PAGE_OUT && !before.busy) {
		say(agent, culprit, "guard_page_out", LOG_ONLY, "has had %s sent to swap",
		    format_size(culprit->paged_out_bytes).text);
		culprit->paged_out_bytes = 0;
	}
	if (order.kind == GUARD_NONE)
		return;
	blame = describe_blame(agent->node, outlook->trouble, culprit);
	culprit_advance(&culprit->state, order, outlook->trouble->last.now_ns);
	if (order.kind == GUARD_WARN && may_repeat(&culprit->warned_ns)) {
		say(agent, culprit, "guard_warn", OWNER_TOO, "will be frozen if this goes on: %s",
		    blame);
	} else if (order.kind == GUARD_HOLD) {
		tree_confine(agent, culprit, suspect);
		if (before.stage != STAGE_HELD)
			say(agent, culprit, "guard_hold", OWNER_TOO, "is kept from growing: %s",
			    blame);
	} else if (order.kind == GUARD_FREEZE) {
		freeze(agent, outlook, culprit, suspect);
	} else if (order.kind == GUARD_PAGE_OUT) {
		page_out(agent, culprit, order.bytes);
	} else if (order.kind == GUARD_KILL) {
		kill_culprit(agent, outlook, culprit, order.bytes);
	} else if (order.kind == GUARD_NEXT_TURN) {
		give_turns(agent, culprit, culprit->waiters, culprit->waiter_count,
			   before.signalled);
	} else if (order.kind == GUARD_END_TURN) {
		ARRAY_APPEND(culprit->waiters, culprit->waiter_count, culprit->youngest);
		tree_give_turns(agent, culprit);
	} else if (order.kind == GUARD_RESUME || order.kind == GUARD_RELEASE) {
		resume(agent, outlook, culprit, before.signalled);
	}
	culprit->growth_bytes = 0;
	culprit->state.busy = culprit->work != NULL;
}
