// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Sends a frozen victim's memory to swap, under a swap limit that lasts until its pages return. */

#include "agent/control/scheduler.h"
#include "agent/jobs/limits.h"
#include "base/units.h"

/* A reclaim cannot be called off, so it goes in pieces. */
#define PIECE_BYTES (256 * MIB)
#define STALL_LIMIT_NS (5 * NS_PER_SEC)
#define UNSWAPPABLE_NS (600 * NS_PER_SEC)

/* Returns the swap limit that it had. */
static uint64_t set_extra_swap(struct job *job, uint64_t bytes, struct actions *actions)
{
	uint64_t before = group_limits(&job->group).of[LIMIT_SWAP];

	job->group.limits.extra_swap_bytes = bytes;
	act(actions, (struct action){ DO_SAVE, .group = &job->group });
	act(actions, (struct action){ DO_LIMITS, .group = &job->group });
	return before;
}

static void grant_extra_swap(struct step *step, int64_t wanted_mib, struct actions *actions)
{
	struct schedule *schedule = &step->schedule;
	struct group *whole = &step->group.job->group;
	uint64_t bytes = extra_swap_to_grant(known_bytes(whole->usage.memory_bytes),
					     known_bytes(whole->usage.swap_bytes));
	uint64_t before;

	schedule->swap_out_announced = true;
	schedule->anon_before_swap_out_bytes = MAX(schedule->anon_before_swap_out_bytes,
						   known_bytes(step->group.usage.anon_bytes));
	before = set_extra_swap(whole->job, MAX(whole->limits.extra_swap_bytes, bytes), actions);
	act_event(actions,
		  (struct event){ "push", step_or_job(step), true, "memory.swap.max",
				  event_value(before),
				  event_value(group_limits(whole).of[LIMIT_SWAP]) },
		  "%s of the %s that %s has in memory goes to swap, until it runs again",
		  format_size(wanted_mib * MIB).text,
		  format_size(step->group.usage.anon_bytes).text, group_label(&step->group).text);
}

void swap_out_step(const struct node_snapshot *node, struct step *step, int64_t wanted_mib,
		   struct actions *actions)
{
	struct schedule *schedule = &step->schedule;
	struct group *group = &step->group;
	/* The kernel takes cache first, and that is not what the waiting job is short of. */
	uint64_t bytes = MIN(wanted_mib * MIB + known_bytes(group->usage.cache_bytes), PIECE_BYTES);

	if (group->state != STATE_SUSPENDED || group->limits.swapping_out)
		return;
	if (!schedule->swap_out_announced)
		grant_extra_swap(step, wanted_mib, actions);
	if (!schedule->swap_out_stalled_ns ||
	    node->now_ns - schedule->swap_out_stalled_ns < STALL_LIMIT_NS) {
		act(actions, (struct action){ DO_SWAP_OUT, .step = step, .bytes = bytes });
		return;
	}
	schedule->swap_out_stalled_ns = 0;
	schedule->unswappable_until_ns = node->now_ns + UNSWAPPABLE_NS;
	act_event(actions, (struct event){ .type = "push_failed", .group = step_or_job(step) },
		  "the kernel will not move the last %s of %s to swap, so that counts as locked",
		  format_size(group->usage.anon_bytes).text, group_label(group).text);
}

void shrink_extra_swap(struct job *job, struct actions *actions)
{
	const struct limits *limits = &job->group.limits;
	uint64_t missing_bytes = 0, used, before;

	for_each_step(step, job) {
		if (step_is_preempted(step) || step->group.limits.swapping_out ||
		    job->group.holds & HOLD_GUARD)
			return;
		if (group_is_active(&step->group))
			missing_bytes +=
				subtract_or_zero(step->schedule.anon_before_swap_out_bytes,
						 known_bytes(step->group.usage.anon_bytes));
	}
	used = extra_swap_in_use(known_bytes(job->group.usage.swap_bytes),
				 limits->ceilings.swap_max, missing_bytes);
	if (used >= limits->extra_swap_bytes)
		return;
	before = set_extra_swap(job, used, actions);
	if (used > 0)
		return;
	for_each_step(step, job)
		step->schedule.anon_before_swap_out_bytes = 0;
	if (before != NO_VALUE)
		act_event(actions,
			  (struct event){ "limit", &job->group, false, "memory.swap.max",
					  event_value(before),
					  event_value(limits->ceilings.swap_max) },
			  "the pages of %s are back from swap, so its swap ceiling is %s again",
			  group_label(&job->group).text,
			  format_size(limits->ceilings.swap_max).text);
}
