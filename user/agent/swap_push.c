// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "agent/swap_push.h"

#include "agent/events.h"
#include "agent/limits.h"
#include "agent/sampling.h"
#include "agent/scheduler.h"
#include "agent/store.h"
#include "agent/tenants.h"
#include "agent/work.h"
#include "apply/cgroup_memory.h"
#include "base/file.h"
#include "base/units.h"

/* A push cannot be called off, so it goes in pieces. */
#define PIECE_BYTES (256 * MIB)
#define STALL_LIMIT_NS (5 * NS_PER_SEC)
#define UNPUSHABLE_NS (600 * NS_PER_SEC)

struct push {
	char *cgroup;
	uint64_t bytes;
	uint64_t freed_bytes;
};

static int reclaim(void *data, struct error *error)
{
	struct push *push = data;
	uint64_t before = cgroup_use_bytes(push->cgroup);

	cgroup_reclaim(push->cgroup, subtract_or_zero(before, push->bytes));
	push->freed_bytes = subtract_or_zero(before, cgroup_use_bytes(push->cgroup));
	return 0;
}

static void free_push(void *data)
{
	struct push *push = data;

	free(push->cgroup);
	free(push);
}

static void note_stall(struct step *step, uint64_t now)
{
	struct standing *standing = &step->standing;

	standing->push_stalled_ns = standing->push_stalled_ns ?: now;
	if (now - standing->push_stalled_ns < STALL_LIMIT_NS)
		return;
	standing->push_stalled_ns = 0;
	standing->unpushable_until_ns = now + UNPUSHABLE_NS;
	event_record(step->group.job->agent,
		     (struct event){ .type = "push_failed", .group = step_front(step) },
		     "the kernel will not move the last %s of %s to swap, so that counts as locked",
		     format_size(step->group.usage.anon_bytes).text,
		     group_label(&step->group).text);
}

static void on_pushed(void *owner, void *data, int r, const struct error *error)
{
	const struct push *push = data;
	struct step *step = owner;
	struct agent *agent = step->group.job->agent;

	step->standing.pushing = false;
	journal_drop(agent->journal, push->cgroup, ceiling_file(reclaim_lever()));
	limits_apply(agent, &step->group);
	sample_job(step->group.job);
	if (push->freed_bytes < MIN(push->bytes, MIB) / 2) {
		note_stall(step, monotonic_ns());
		return;
	}
	step->standing.push_stalled_ns = 0;
	scheduler_wake(agent);
}

static void set_loan(struct job *job, uint64_t bytes)
{
	job->group.limits.extra_swap_bytes = bytes;
	store_save(job);
	limits_refresh(job);
}

static bool loan_is_written(const struct group *group)
{
	return !group->limits.work &&
		group->limits.written.swap_max == limits_wanted(group).swap_max;
}

static void announce(struct step *step, int64_t wanted_mib)
{
	struct job *job = step->group.job;
	const struct usage *usage = &job->group.usage;
	uint64_t before = limits_wanted(&job->group).swap_max;
	uint64_t all_mib =
		round_up_to_mib(known_bytes(usage->memory_bytes) + known_bytes(usage->swap_bytes));

	step->standing.announced_push = true;
	step->standing.anon_before_push_bytes = MAX(step->standing.anon_before_push_bytes,
						    known_bytes(step->group.usage.anon_bytes));
	set_loan(job, MAX(job->group.limits.extra_swap_bytes, all_mib * MIB));
	event_record(job->agent,
		     (struct event){ "push", step_front(step), true, "memory.swap.max",
				     event_value(before),
				     event_value(limits_wanted(&job->group).swap_max) },
		     "%s of the %s that %s has in memory goes to swap, until it runs again",
		     format_size(wanted_mib * MIB).text,
		     format_size(step->group.usage.anon_bytes).text,
		     group_label(&step->group).text);
}

/* Without memory.reclaim the push lowers a ceiling for a while, which a crash must not leave. */
static int protect_ceiling(struct step *step, struct error *error)
{
	AUTO_FREE char *path = xasprintf("%s/memory.reclaim", step->group.cgroup);

	if (path_exists(path))
		return 0;
	return journal_remember(step->group.job->agent->journal, step->group.cgroup,
				ceiling_file(reclaim_lever()), error);
}

void push_to_swap(struct step *step, int64_t wanted_mib)
{
	static const struct work_steps steps = { reclaim, on_pushed, free_push };
	struct group *group = &step->group;
	struct error error;
	struct push *push;

	if (group->state != STATE_SUSPENDED || step->standing.pushing)
		return;
	if (!step->standing.announced_push)
		announce(step, wanted_mib);
	if (!loan_is_written(group) || !loan_is_written(&group->job->group) ||
	    protect_ceiling(step, &error) < 0) {
		note_stall(step, monotonic_ns());
		return;
	}
	/* The kernel takes cache first, and that is not what the waiting job is short of. */
	push = xcalloc(1, sizeof(*push));
	push->cgroup = xstrdup(group->cgroup);
	push->bytes = MIN(wanted_mib * MIB + known_bytes(group->usage.cache_bytes), PIECE_BYTES);
	step->standing.pushing = true;
	work_start(group->job->agent, &group->limits.work, &steps, step, push);
}

/* A page that is read back keeps its place in swap, so the count of those alone would not do. */
static uint64_t loan_in_use(struct job *job)
{
	uint64_t over_ceiling = subtract_or_zero(known_bytes(job->group.usage.swap_bytes),
						 job->group.limits.ceilings.swap_max);
	uint64_t away = 0;

	for_each_step(step, job)
		if (group_is_active(&step->group))
			away += subtract_or_zero(step->standing.anon_before_push_bytes,
						 known_bytes(step->group.usage.anon_bytes));
	return MIN(over_ceiling, away) / MIB * MIB;
}

void recall_swap_loan(struct job *job)
{
	const struct limits *limits = &job->group.limits;
	uint64_t lent = limits->extra_swap_bytes, before = limits_wanted(&job->group).swap_max;
	uint64_t used = loan_in_use(job);

	if (used >= lent)
		return;
	for_each_step(step, job)
		if (step_is_displaced(step) || step->standing.pushing)
			return;
	set_loan(job, used);
	for_each_step(step, job)
		if (used == 0)
			step->standing.anon_before_push_bytes = 0;
	if (used == 0 && before != NO_VALUE)
		event_record(job->agent,
			     (struct event){ "limit", &job->group, false, "memory.swap.max",
					     event_value(before),
					     event_value(limits->ceilings.swap_max) },
			     "the pages of %s are back from swap, so its swap ceiling is %s again",
			     group_label(&job->group).text,
			     format_size(limits->ceilings.swap_max).text);
}

void push_adopt(struct step *step)
{
	struct journal *journal = step->group.job->agent->journal;
	const char *file = ceiling_file(reclaim_lever()), *cgroup = step->group.cgroup;
	const char *original = cgroup ? journal_original(journal, cgroup, file) : NULL;

	if (original && attribute_write(cgroup, file, "%s", original) == 0)
		journal_drop(journal, cgroup, file);
}
