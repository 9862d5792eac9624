// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "agent/orders.h"

#include "agent/events.h"
#include "agent/explain.h"
#include "agent/freezer.h"
#include "agent/launch.h"
#include "agent/lifecycle.h"
#include "agent/power_admission.h"
#include "agent/store.h"
#include "agent/swap_push.h"
#include "base/process.h"
#include "base/units.h"

#define UNFREEZABLE_NS (60 * NS_PER_SEC)
#define TELL_INTERVAL_NS (10 * NS_PER_SEC)
#define PRESSURE_KILL_WAIT_NS NS_PER_SEC /* the kernel's OOM killer would not wait for longer */

static void leave_line(struct standing *standing)
{
	standing->place = 0;
	standing->told_ns = 0;
	free(TAKE_PTR(standing->waits_for));
}

void admit_step(struct step *step)
{
	leave_line(&step->standing);
	step->standing.since_ns = monotonic_ns();
	launch_step(step);
}

static size_t active_steps(struct job *job, size_t *ret_displaced)
{
	size_t count = 0;

	*ret_displaced = 0;
	for_each_step(step, job) {
		count += group_is_active(&step->group) || group_is_launching(&step->group);
		*ret_displaced += step_is_displaced(step);
	}
	return count;
}

/* A job none of whose steps runs is suspended as a whole, which also stops its clock. */
static void hold_idle_job(struct job *job)
{
	size_t displaced;
	const char *reason = NULL;

	for_each_step(step, job)
		if (!reason && step_is_displaced(step))
			reason = step->group.reason;
	if (active_steps(job, &displaced) == displaced && displaced > 0 &&
	    !(job->group.holds & HOLD_PREEMPTION))
		group_hold(&job->group, HOLD_PREEMPTION, "%s",
			   reason ?: "all its steps are displaced");
}

void follow_freezes(struct job *job)
{
	bool under_way = false;

	for_each_step(step, job) {
		struct standing *standing = &step->standing;

		if (standing->freezing && !step_is_displaced(step))
			standing->unfreezable_until_ns = monotonic_ns() + UNFREEZABLE_NS;
		standing->freezing =
			step_is_displaced(step) && step->group.state != STATE_SUSPENDED;
		under_way |= standing->freezing;
	}
	if (!under_way)
		hold_idle_job(job);
}

static void warn(const struct tenancy *tenancy, size_t index)
{
	const struct sched_job *tenant = &tenancy->node.jobs[index];
	struct step *step = tenancy->steps[index];
	uint64_t grace_ns =
		tenant->order.kind == ORDER_NONE ? tenancy->node.queues[tenant->queue].grace_ns : 0;
	AUTO_FREE char *why = explain_displacement(tenancy, index);

	event_record(step->group.job->agent,
		     (struct event){ "preempt_warning", step_front(step), .tell = true },
		     "%s will be %s %s%s, %s", group_label(&step->group).text,
		     tenant->order.lethal ? "killed" : "suspended", grace_ns ? "in " : "now",
		     grace_ns ? format_duration(grace_ns).text : "", why);
	if (step->standing.warn_signal)
		process_signal(step->leader.pidfd, (int)step->standing.warn_signal);
	/* At once, but not before: after a crash, a second warning is better than none. */
	store_save(step->group.job);
}

static void displace(const struct tenancy *tenancy, size_t index)
{
	const struct sched_job *tenant = &tenancy->node.jobs[index];
	uint64_t grace_ns = tenancy->node.queues[tenant->queue].grace_ns;
	struct step *step = tenancy->steps[index];
	AUTO_FREE char *why = explain_displacement(tenancy, index);
	size_t displaced;

	step->standing.displaced_by = tenant->notes.claimant.job;
	if (tenant->order.kind == ORDER_KILL) {
		group_end(&step->group, STATE_PREEMPTED,
			  tenant->notes.cause == CAUSE_PRESSURE ?
				  MIN(grace_ns, PRESSURE_KILL_WAIT_NS) :
				  grace_ns,
			  "was preempted %s", why);
		return;
	}
	step->standing.since_ns = tenancy->node.now_ns;
	step->standing.freezing = true;
	group_hold(active_steps(step->group.job, &displaced) == 1 ? step_front(step) : &step->group,
		   HOLD_PREEMPTION, "displaced %s", why);
}

static void release(struct group *group, const char *why)
{
	if (!(group->holds & HOLD_PREEMPTION))
		return;
	group_release(group, HOLD_PREEMPTION, why);
	if (group->holds)
		group_set_reason(group, "no longer displaced, but still held by %s",
				 group->holds & HOLD_POWER ? "the power cap" : "ballast suspend");
}

static void resume(struct step *step, const struct order *order)
{
	AUTO_FREE char *why = xasprintf("it needs %s, and finds %s free",
					format_amount(order->need, order->need).text,
					format_amount(order->free, order->need).text);
	const char *said = amount_is_zero(order->need) ? "there is room for it" : why;

	leave_line(&step->standing);
	step->standing.since_ns = monotonic_ns();
	step->standing.announced_push = false;
	step->standing.push_stalled_ns = 0;
	power_admit_job(step->group.job);
	release(&step->group, said);
	release(&step->group.job->group, said);
}

/* A suspended job keeps the reason that says who displaced it. */
static void keep_waiting(const struct tenancy *tenancy, size_t index)
{
	struct step *step = tenancy->steps[index];
	struct standing *standing = &step->standing;
	struct group *front = step_front(step);
	uint64_t now = tenancy->node.now_ns;

	free(standing->waits_for);
	standing->waits_for = explain_wait(tenancy, index);
	standing->place = tenancy->node.jobs[index].order.place;
	if (!step_awaits_admission(step))
		return;
	group_set_reason(front, "%s", standing->waits_for);
	if (step->no_wait ||
	    (standing->told_ns &&
	     (standing->place == standing->told_place ||
	      now < standing->told_ns + TELL_INTERVAL_NS)))
		return;
	if (standing->told_ns)
		group_tell(front, "%s %s", group_label(front).text, front->reason);
	else
		event_record(front->job->agent, (struct event){ "wait", front, .tell = true },
			     "%s %s", group_label(front).text, front->reason);
	standing->told_ns = now;
	standing->told_place = standing->place;
}

static void keep_notes(struct step *step, const struct sched_job *tenant)
{
	const struct sched_notes *old = &step->standing.notes, *new = &tenant->notes;

	if (old->cause != new->cause || old->owed != new->owed ||
	    !same_sched_id(old->claimant, new->claimant)) {
		step->group.job->unsaved = true;
		job_wake(step->group.job);
	}
	step->standing.notes = *new;
}

static void obey(struct tenancy *tenancy, size_t index)
{
	const struct sched_job *tenant = &tenancy->node.jobs[index];
	const struct order *order = &tenant->order;
	struct step *step = tenancy->steps[index];
	struct error unused;

	/* An earlier start in this round may have closed a gate, which the next round will see. */
	if (order->kind == ORDER_START &&
	    (!step_has_watts(step, &unused) ||
	     (tenant->phase == PHASE_WAITING && !step_is_clear_to_start(step, &unused))))
		return;
	keep_notes(step, tenant);
	if (order->warn)
		warn(tenancy, index);
	if (order->kind == ORDER_START && tenant->phase == PHASE_WAITING)
		admit_step(step);
	else if (order->kind == ORDER_START)
		resume(step, order);
	else if (order->kind == ORDER_FREEZE || order->kind == ORDER_KILL)
		displace(tenancy, index);
	else if (order->kind == ORDER_WITHDRAW)
		event_record(step->group.job->agent,
			     (struct event){ "preempt_withdrawn", step_front(step), .tell = true },
			     "the warning to %s is withdrawn: nobody needs its room now",
			     group_label(&step->group).text);
	else if (order->wait != WAIT_NONE)
		keep_waiting(tenancy, index);
	if (order->swap_out_mib > 0)
		push_to_swap(step, order->swap_out_mib);
	else
		step->standing.push_stalled_ns = 0;
}

void orders_obey(struct tenancy *tenancy)
{
	for (size_t i = 0; i < tenancy->node.job_count; i++)
		if (tenancy->steps[i])
			obey(tenancy, i);
}
