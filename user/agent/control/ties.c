// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Tells the owners of jobs that may be waiting for each other, once. */

#include "agent/control/reasons.h"
#include "policy/preempt/explain.h"

/* NULL if it has ended since the search. */
static struct step *find_step(const struct node_snapshot *node, struct sched_id id)
{
	struct job *job = job_find_id(node->jobs, id.job);
	struct step *step = job ? job_find_step(job, id.step) : NULL;

	return step && !group_is_over(&step->group) && !group_is_ending(&step->group) ? step : NULL;
}

static struct event blocked(struct step *step)
{
	return (struct event){ "blocked", step_or_job(step), .tell = true };
}

static void tell_of_lock(const struct node_snapshot *node, const struct tie *tie,
			 struct step *running, struct step *stuck, struct actions *actions)
{
	AUTO_FREE char *holder = name_other(node, running->group.job, tie->stuck);
	AUTO_FREE char *waiter = name_other(node, stuck->group.job, tie->running);
	const char *state = stuck->group.cgroup ? "is suspended" : "has not started";

	act_event(
		actions, blocked(running),
		"%s is blocked on a file lock that %s holds; that job %s, and keeps the lock until "
		"it runs or is cancelled (lslocks names the file)",
		group_label(&running->group).text, holder, state);
	act_event(actions, blocked(stuck),
		  "%s %s, and holds a file lock on which %s is blocked; if each waits for the "
		  "other, cancel one of them",
		  group_label(&stuck->group).text, state, waiter);
}

/* What the running one's job holds of what the other is short of, with no victim in sight. */
static struct amount withheld(const struct live_node *live, const struct tie *tie)
{
	struct amount shortage = NO_AMOUNT, held = NO_AMOUNT;

	for (const struct sched_job *entry = live->jobs; entry < live->jobs + live->job_count;
	     entry++) {
		enum wait_kind wait = entry->order.wait;

		if (same_sched_id(entry->id, tie->stuck) && wait != WAIT_NONE &&
		    wait != WAIT_VICTIMS && wait != WAIT_MIN_RUN)
			shortage = order_shortage(&entry->order);
		else if (entry->id.job == tie->running.job)
			held = amount_add(held, entry->order.holds);
	}
	for (int i = 0; i < LIVE_RESOURCES; i++)
		held.of[i] = shortage.of[i] > 0 ? held.of[i] : 0;
	return held;
}

/* Returns whether there was anything to tell. */
static bool tell_of_pipe(const struct node_snapshot *node, const struct round *round,
			 const struct tie *tie, struct step *stuck, struct actions *actions)
{
	struct amount held = withheld(&round->node, tie);
	const struct job *other = job_find_id(node->jobs, tie->running.job);
	AUTO_FREE char *name = name_other(node, stuck->group.job, tie->running);

	if (amount_is_zero(held) || stuck->seen.stopped)
		return false;
	act_event(
		actions, blocked(stuck),
		"%s shares a pipeline with %s, which holds %s, so each may wait for the other for "
		"ever; run the whole pipeline as one job, as in ballast run -- sh -c 'A | B'",
		group_label(&stuck->group).text, name,
		may_see(node, stuck->group.job, other) ? format_amount(held, held).text :
							 "what it needs");
	return true;
}

/* A stage is told of one other, however long its pipeline. */
static bool knows_of_pipe(const struct ties *ties, struct sched_id stuck)
{
	for (const struct tie *tie = ties->list; tie < ties->list + ties->count; tie++)
		if (tie->told && tie->kind == TIE_PIPE && same_sched_id(tie->stuck, stuck))
			return true;
	return false;
}

void scheduler_tell_ties(struct scheduler *scheduler, const struct node_snapshot *node,
			 struct actions *actions)
{
	struct ties *ties = &scheduler->ties;
	AUTO_ROUND struct round round = {};

	for (struct tie *tie = ties->list; tie < ties->list + ties->count; tie++) {
		struct step *running = find_step(node, tie->running);
		struct step *stuck = find_step(node, tie->stuck);

		if (tie->told || !running || !stuck || !step_is_stuck(stuck))
			continue;
		if (tie->kind == TIE_LOCK) {
			tell_of_lock(node, tie, running, stuck, actions);
			tie->told = true;
		} else if (!knows_of_pipe(ties, tie->stuck)) {
			if (!round.node.queues)
				round_run(scheduler, node, scheduler->outlook, NULL, &round);
			tie->told = tell_of_pipe(node, &round, tie, stuck, actions);
		}
	}
}
