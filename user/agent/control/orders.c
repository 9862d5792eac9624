// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "agent/control/reasons.h"
#include "base/units.h"
#include "policy/preempt/explain.h"

#define TELL_INTERVAL_NS (10 * NS_PER_SEC)
/* Past the head of the queue, a reason is made again only so often, however many rounds run. */
#define EXPLAIN_INTERVAL_NS NS_PER_SEC
#define ALWAYS_EXPLAINED 100
#define PRESSURE_KILL_WAIT_NS NS_PER_SEC /* the kernel's OOM killer would not wait for longer */

static void leave_queue(struct schedule *schedule, uint64_t now)
{
	schedule->place = 0;
	schedule->told_ns = 0;
	schedule->since_ns = now;
	free(TAKE_PTR(schedule->waits_for));
}

void admit_step(struct scheduler *scheduler, const struct node_snapshot *node, struct step *step,
		struct actions *actions)
{
	struct job *job = step->group.job;

	leave_queue(&step->schedule, node->now_ns);
	own_cpus_reserve(node, job, actions);
	gpus_reserve(node, job, actions);
	if (!job->group.cgroup && node->under_systemd)
		job->group.cgroup = xasprintf("%s/ballast-%" PRIu64 ".%s/job", job->parent_cgroup,
					      job->id, job->batch.submitted ? "service" : "scope");
	else if (!job->group.cgroup)
		job->group.cgroup = xasprintf("%s/%" PRIu64, job->parent_cgroup, job->id);
	step->group.cgroup =
		xasprintf("%s/" STEP_CGROUP_PREFIX "%u", job->group.cgroup, step->group.step);
	if (step->group.step == 0)
		power_admit_job(scheduler->power, node, job, actions);
	act(actions, (struct action){ DO_LAUNCH, .step = step });
}

static char *explain_preemption(const struct node_snapshot *node, const struct round *round,
				size_t index)
{
	const struct sched_job *victim = &round->node.jobs[index];
	const struct job *job = round->steps[index]->group.job;
	const struct job *claimant = job_find_id(node->jobs, victim->notes.claimant.job);
	AUTO_FREE char *claimant_name = name_other(node, job, victim->notes.claimant);
	struct user_name user = owner_name(node, job);
	const struct victim_names names = { claimant_name, user.text,
					    queue_of(node->settings, job)->name,
					    claimant ? claimant->priority : 0 };

	return order_explain_preemption(&round->node, victim, &names);
}

static void warn(const struct node_snapshot *node, const struct round *round, size_t index,
		 struct actions *actions)
{
	const struct sched_job *victim = &round->node.jobs[index];
	struct step *step = round->steps[index];
	uint64_t grace_ns =
		victim->order.kind == ORDER_NONE ? round->node.queues[victim->queue].grace_ns : 0;
	AUTO_FREE char *why = explain_preemption(node, round, index);

	act_event(actions, (struct event){ "preempt_warning", step_or_job(step), .tell = true },
		  "%s will be %s %s%s, %s", group_label(&step->group).text,
		  victim->order.lethal ? "killed" : "suspended", grace_ns ? "in " : "now",
		  grace_ns ? format_duration(grace_ns).text : "", why);
	if (step->schedule.warn_signal)
		act(actions, (struct action){ DO_SIGNAL, .step = step });
	/* At once, but not before: after a crash, a second warning is better than none. */
	act(actions, (struct action){ DO_SAVE, .group = &step->group });
}

static bool runs_alone(const struct step *step)
{
	for_each_step(other, step->group.job)
		if (other != step &&
		    (group_is_active(&other->group) || group_is_launching(&other->group)))
			return false;
	return true;
}

static void preempt(const struct node_snapshot *node, const struct round *round, size_t index,
		    struct actions *actions)
{
	const struct sched_job *victim = &round->node.jobs[index];
	uint64_t grace_ns = round->node.queues[victim->queue].grace_ns;
	struct step *step = round->steps[index];
	AUTO_FREE char *why = explain_preemption(node, round, index);
	struct group *held = &step->group;

	step->schedule.preempted_by = victim->notes.claimant.job;
	if (victim->notes.cause == CAUSE_PRESSURE)
		grace_ns = MIN(grace_ns, PRESSURE_KILL_WAIT_NS);
	if (victim->order.kind == ORDER_KILL) {
		act_with_text(actions,
			      (struct action){ DO_TERMINATE,
					       { &step->group },
					       .grace_ns = grace_ns,
					       .verdict = STATE_PREEMPTED },
			      "was preempted %s", why);
		return;
	}
	/* If a checkpoint is refused, the job has run all along. */
	if (victim->order.checkpoint)
		checkpoint_begin(node, step->group.job);
	else
		step->schedule.since_ns = node->now_ns;
	if (runs_alone(step) || job_is_preempted_whole(step->group.job))
		held = step_or_job(step);
	step->schedule.freezing = step->schedule.preempted = true;
	act_with_text(actions, (struct action){ DO_HOLD, { held }, .holds = HOLD_PREEMPTION },
		      "preempted %s", why);
}

static void release(struct group *group, const char *why, struct actions *actions)
{
	if (!(group->holds & HOLD_PREEMPTION))
		return;
	act_with_text(actions, (struct action){ DO_RELEASE, { group }, .holds = HOLD_PREEMPTION },
		      "%s", why);
	if (group->holds != HOLD_PREEMPTION)
		group_set_reason(group, "no longer preempted, but still held by %s",
				 group->holds & HOLD_POWER	   ? "the power cap" :
					 group->holds & HOLD_GUARD ? "the guard" :
								     "ballast suspend");
}

static void resume(struct scheduler *scheduler, const struct node_snapshot *node, struct step *step,
		   const struct order *order, struct actions *actions)
{
	AUTO_FREE char *why = xasprintf("it needs %s, and finds %s free",
					format_amount(order->need, order->need).text,
					format_amount(order->free, order->need).text);
	const char *said = amount_is_zero(order->need) ? "what it needs is free" : why;

	leave_queue(&step->schedule, node->now_ns);
	own_cpus_reserve(node, step->group.job, actions);
	step->schedule.preempted = step->schedule.swap_out_announced = false;
	power_admit_job(scheduler->power, node, step->group.job, actions);
	release(&step->group, said, actions);
	release(&step->group.job->group, said, actions);
	checkpoint_begin_restore(node, step->group.job, actions);
}

/* Every reason in a queue changes when its head starts, but seldom in length. */
static void overwrite(char **kept, const char *text)
{
	size_t size = strlen(text) + 1;

	*kept = memcpy(xreallocarray(*kept, size, 1), text, size);
}

/* A suspended job keeps the reason that says who preempted it. */
static void keep_waiting(struct reasons *reasons, size_t index, bool explains_all,
			 struct actions *actions)
{
	const struct node_snapshot *node = reasons->node;
	const struct round *round = reasons->round;
	struct step *step = round->steps[index];
	struct schedule *schedule = &step->schedule;
	struct group *group = step_or_job(step);
	struct action say = { DO_TELL, .group = group };

	schedule->place = round->node.jobs[index].order.place;
	if (!explains_all && schedule->place > ALWAYS_EXPLAINED && schedule->told_ns &&
	    group->reason)
		return;
	overwrite(&schedule->waits_for, explain_wait(reasons, index));
	if (!step_awaits_admission(step))
		return;
	overwrite(&group->reason, schedule->waits_for);
	if (step->no_wait ||
	    (schedule->told_ns &&
	     (schedule->place == schedule->told_place || group->job->batch.submitted ||
	      node->now_ns < schedule->told_ns + TELL_INTERVAL_NS)))
		return;
	if (!schedule->told_ns)
		say = (struct action){ DO_EVENT, .event = { "wait", group, .tell = true } };
	act_with_text(actions, say, "%s %s", group_label(group).text, group->reason);
	schedule->told_ns = node->now_ns;
	schedule->told_place = schedule->place;
}

static void keep_notes(struct step *step, const struct sched_notes *new, struct actions *actions)
{
	struct sched_notes *old = &step->schedule.notes;

	if (old->cause != new->cause || old->owed != new->owed ||
	    !same_sched_id(old->claimant, new->claimant)) {
		job_mark_unsaved(step->group.job);
		act(actions, (struct action){ DO_WAKE, .group = &step->group });
	}
	*old = *new;
}

/* Returns whether it must wait after all, and then gives it the reason. */
static bool veto_start(const struct power *power, const struct node_snapshot *node,
		       const struct sched_job *entry, struct step *step)
{
	struct error for_power, for_gate;
	bool has_watts = step_has_watts(power, node, step, &for_power);

	if (!order_is_vetoed(entry, has_watts, step_is_gated(node, step, &for_gate)) &&
	    own_cpus_are_free(node, step->group.job, &for_gate) &&
	    gpus_are_free(node, step->group.job, &for_gate))
		return false;
	if (step_awaits_admission(step))
		group_set_reason(step_or_job(step), "%s",
				 has_watts ? for_gate.text : for_power.text);
	return true;
}

static void follow(struct scheduler *scheduler, struct reasons *reasons, size_t index,
		   struct actions *actions)
{
	const struct node_snapshot *node = reasons->node;
	const struct round *round = reasons->round;
	const struct sched_job *entry = &round->node.jobs[index];
	const struct order *order = &entry->order;
	struct step *step = round->steps[index];

	if (order->kind == ORDER_START && veto_start(scheduler->power, node, entry, step))
		return;
	keep_notes(step, &entry->notes, actions);
	if (order->warn)
		warn(node, round, index, actions);
	if (order->kind == ORDER_START && entry->phase == PHASE_WAITING)
		admit_step(scheduler, node, step, actions);
	else if (order->kind == ORDER_START)
		resume(scheduler, node, step, order, actions);
	else if (order->kind == ORDER_FREEZE || order->kind == ORDER_KILL || order->checkpoint)
		preempt(node, round, index, actions);
	else if (order->kind == ORDER_WITHDRAW)
		act_event(actions,
			  (struct event){ "preempt_withdrawn", step_or_job(step), .tell = true },
			  "the warning to %s is withdrawn: nobody needs its resources now",
			  group_label(&step->group).text);
	else if (order->wait != WAIT_NONE)
		keep_waiting(reasons, index, scheduler->explained_ns == node->now_ns, actions);
	if (order->swap_out_mib > 0)
		swap_out_step(node, step, order->swap_out_mib, actions);
	else
		step->schedule.swap_out_stalled_ns = 0;
}

void orders_follow(struct scheduler *scheduler, const struct node_snapshot *node,
		   const struct round *round, struct actions *actions)
{
	CLEANUP(reasons_free)
	struct reasons reasons = { scheduler->power, node, round, .latest = 0 };

	if (node->now_ns >= scheduler->explained_ns + EXPLAIN_INTERVAL_NS)
		scheduler->explained_ns = node->now_ns;
	for (size_t i = 0; i < round->node.job_count; i++)
		if (round->steps[i])
			follow(scheduler, &reasons, i, actions);
}
