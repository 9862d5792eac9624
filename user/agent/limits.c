// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "agent/limits.h"

#include "agent/events.h"
#include "agent/lifecycle.h"
#include "agent/repair.h"
#include "agent/source.h"
#include "agent/work.h"
#include "apply/cgroup_memory.h"
#include "base/meminfo.h"
#include "base/units.h"

#define RECLAIM_INTERVAL_NS (3 * NS_PER_SEC)

struct ceilings limits_for_request(const struct agent *agent, uint64_t mem_bytes)
{
	const struct settings *settings = agent->settings;
	struct ceilings ceilings = NO_CEILINGS;

	if (agent->has_memory_controller)
		ceilings = ceilings_compute(&settings->memory, settings->real_mib, mem_bytes / MIB);
	if (!agent->has_swap_accounting)
		ceilings.swap_max = NO_VALUE;
	return ceilings;
}

void limits_compute(struct group *group)
{
	const struct agent *agent = group->job->agent;
	struct limits *limits = &group->limits;
	/* The command's own cgroup repeats the job's: that is where runtimes look for their limit.
	 */
	bool own_request = group->step != WHOLE_JOB && group->step != 0;
	uint64_t mem_bytes = (own_request ? group : &group->job->group)->request.mem_bytes;

	free(TAKE_PTR(limits->basis));
	/* A manager's job with no request is one whose allocation is not known. */
	if (!job_permits(group->job, CONTROL_MEMORY) ||
	    (!mem_bytes && (own_request || source_of(group->job)->manager))) {
		limits->ceilings = NO_CEILINGS;
		return;
	}
	limits->ceilings = limits_for_request(agent, mem_bytes);
	limits->basis = agent->has_memory_controller ?
		ceilings_explain(&agent->settings->memory, agent->settings->real_mib,
				 mem_bytes / MIB) :
		xstrdup("none, because the memory controller is not available");
}

struct ceilings limits_wanted(const struct group *group)
{
	const struct limits *limits = &group->limits;
	const struct limits *whole = group->job ? &group->job->group.limits : limits;
	struct ceilings wanted = limits->ceilings, managers = limits->managers;

	for (enum ceiling_kind kind = 0; kind < CEILING_KINDS; kind++)
		if (*ceiling_value(&managers, kind) != NO_VALUE)
			*ceiling_value(&wanted, kind) = *ceiling_value(&managers, kind);
	if (limits->high_lifted || (group->step == 0 && whole->high_lifted))
		wanted.memory_high = wanted.memory_max;
	/* A loan to a job is of no use unless each of its steps may draw on it. */
	if (wanted.swap_max != NO_VALUE)
		wanted.swap_max += MAX(limits->extra_swap_bytes, whole->extra_swap_bytes);
	return wanted;
}

/* "Slurm has set memory.max, memory.high", or NULL. */
static char *explain_managers(const struct group *group)
{
	struct ceilings managers = group->limits.managers;
	char *text = NULL;

	for (enum ceiling_kind kind = 0; kind < CEILING_KINDS; kind++) {
		AUTO_FREE char *before = NULL;

		if (*ceiling_value(&managers, kind) == NO_VALUE)
			continue;
		before = text;
		text = before ? xasprintf("%s, %s", before, ceiling_file(kind)) :
				xasprintf("%s has set %s", source_of(group->job)->manager,
					  ceiling_file(kind));
	}
	return text;
}

char *limits_explain(const struct group *group)
{
	const struct limits *limits = &group->limits;
	AUTO_FREE char *pending = NULL, *managers = explain_managers(group);

	if (!limits->basis)
		return TAKE_PTR(managers);
	if (limits->pending)
		pending = xasprintf(
			"pending: it uses %s, so memory.max stays at %s until that falls; ",
			format_size(group->usage.memory_bytes).text,
			format_size(limits->written.memory_max).text);
	return xasprintf(
		"%s%s%s%s%s", managers ?: "", managers ? "; by the rule, " : "", pending ?: "",
		limits->high_lifted ? "memory.high was lifted after a stall; " : "", limits->basis);
}

/*
 * A quota on the job would slow its manager, so its busy steps have equal shares. An idle step,
 * like a script that waits for the others, has such a share too, for when it wakes.
 */
static double share_of_quota(const struct group *group)
{
	double cpus = group->job->group.limits.power_quota_cpus;
	unsigned active = 0, busy = 0;

	if (group->step == WHOLE_JOB || !job_permits(group->job, CONTROL_POWER))
		return 0;
	for_each_step(step, group->job)
		active += group_is_active(&step->group);
	for_each_step(step, group->job)
		busy += group_is_active(&step->group) && step->group.cpu_load > cpus / active / 4;
	return group->limits.power_quota_cpus ?: cpus / MAX(busy, 1);
}

static uint64_t wanted_quota_us(const struct group *group)
{
	uint64_t asked = cgroup_quota_for(group->limits.has_own_cpus ? 0 : group->request.cpus);

	if (group->job && source_of(group->job)->holds_manager)
		return cgroup_quota_for(share_of_quota(group));
	return MIN(asked, cgroup_quota_for(group->limits.power_quota_cpus));
}

static int write_quota(struct agent *agent, struct group *group, struct error *error)
{
	uint64_t quota_us = wanted_quota_us(group);
	int r = 0;

	if (quota_us != group->limits.written_quota_us)
		r = cgroup_set_quota(agent->journal, group->cgroup, quota_us, error);
	if (r == 0)
		group->limits.written_quota_us = quota_us;
	return r;
}

int limits_install(struct group *group, struct error *error)
{
	struct agent *agent = group->job->agent;

	return cgroup_write_ceilings(group->cgroup, limits_wanted(group), &group->limits.written, LOWER_IF_IT_FITS, error) ?:
		cgroup_set_swappiness(group->cgroup, agent->settings->memory.swappiness, error) ?:
		write_quota(agent, group, error);
}

/* Said once for as long as it lasts: the write is tried again at every check. */
static void report_failure(struct agent *agent, struct group *group, const struct error *error)
{
	if (!group->limits.failing && cgroup_is_populated(group->cgroup))
		event_record(agent, (struct event){ "error", group, .tell = true },
			     "a limit of %s is not enforced: %s", group_label(group).text,
			     error->text);
	group->limits.failing = true;
}

struct ceilings_write {
	struct agent *agent;
	char *cgroup;
	struct ceilings wanted, written;
	enum lowering lowering;
};

static int write_ceilings(void *data, struct error *error)
{
	struct ceilings_write *write = data;

	return cgroup_write_ceilings(write->cgroup, write->wanted, &write->written, write->lowering,
				     error);
}

static void free_write(void *data)
{
	struct ceilings_write *write = data;

	free(write->cgroup);
	free(write);
}

static void set_pending(struct agent *agent, struct group *group, bool pending)
{
	struct short_text ceiling = format_size(limits_wanted(group).memory_max);

	if (pending == group->limits.pending)
		return;
	group->limits.pending = pending;
	if (group->step == 0)
		return;
	if (pending)
		event_record(agent, (struct event){ .type = "limit_pending", .group = group },
			     "%s uses more than %s, so that ceiling is pending until it fits; "
			     "ballast update --force would kill instead",
			     group_label(group).text, ceiling.text);
	else
		event_record(agent, (struct event){ .type = "limit", .group = group },
			     "the ceiling of %s is now %s, and no longer pending",
			     group_label(group).text, ceiling.text);
}

static void on_ceilings_written(void *owner, void *data, int r, const struct error *error)
{
	struct ceilings_write *write = data;
	struct group *group = owner;

	group->limits.written = write->written;
	if (r < 0 && r != -EAGAIN) {
		report_failure(write->agent, group, error);
	} else if (r == -EAGAIN && write->lowering == LOWER_BY_FORCE) {
		group_end(group, STATE_OOM, 0, "does not fit in the %s that was forced on it",
			  format_size(write->wanted.memory_max).text);
	} else if (!same_ceilings(write->wanted, limits_wanted(group)) || group->limits.force) {
		limits_apply(write->agent, group);
	} else {
		group->limits.failing = false;
		set_pending(write->agent, group, r == -EAGAIN);
	}
	if (group->job) {
		group->job->unsaved = true;
		job_wake(group->job);
	}
}

/* Reclaim that cannot succeed would only strip the job of its cache, again and again. */
static bool reclaim_could_fit(const struct group *group, struct ceilings wanted)
{
	uint64_t swap_room = subtract_or_zero(wanted.swap_max, group->usage.swap_bytes);
	struct meminfo node = meminfo_read();

	swap_room = MIN(swap_room, node.swap_free_bytes);
	return subtract_or_zero(group->usage.anon_bytes, swap_room) <= wanted.memory_max;
}

static enum lowering choose_lowering(struct group *group, struct ceilings wanted)
{
	struct limits *limits = &group->limits;
	uint64_t now = monotonic_ns();

	if (limits->force)
		return LOWER_BY_FORCE;
	if ((limits->pending && now < limits->next_reclaim_ns) || !reclaim_could_fit(group, wanted))
		return LOWER_IF_IT_FITS;
	limits->next_reclaim_ns = now + RECLAIM_INTERVAL_NS;
	return LOWER_BY_RECLAIM;
}

void limits_apply_alone(struct agent *agent, struct group *group)
{
	static const struct work_steps steps = { write_ceilings, on_ceilings_written, free_write };
	struct ceilings wanted = limits_wanted(group);
	struct limits *limits = &group->limits;
	struct ceilings_write *write;
	struct error error;

	if (group->job ? !group_is_active(group) : !group->cgroup)
		return;
	if (write_quota(agent, group, &error) < 0)
		report_failure(agent, group, &error);
	if (limits->work)
		return;
	/* What the manager has just written must not be overwritten unseen. */
	if (!same_ceilings(wanted, limits->written) && limits_follow_manager(group))
		wanted = limits_wanted(group);
	if (same_ceilings(wanted, limits->written)) {
		limits->force = false;
		set_pending(agent, group, false);
		return;
	}
	write = xcalloc(1, sizeof(*write));
	*write = (struct ceilings_write){ agent, xstrdup(group->cgroup), wanted, limits->written,
					  choose_lowering(group, wanted) };
	limits->force = false;
	work_start(agent, &limits->work, &steps, group, write);
}

void limits_apply(struct agent *agent, struct group *group)
{
	if (agent->options.observe)
		return;
	limits_apply_alone(agent, group);
	if (group->job && group->step == WHOLE_JOB && source_of(group->job)->holds_manager)
		for_each_step(step, group->job)
			limits_apply_alone(agent, &step->group);
}

static void refresh_group(struct group *group)
{
	if (group_is_over(group))
		return;
	limits_compute(group);
	limits_apply(group->job->agent, group);
}

void limits_refresh(struct job *job)
{
	refresh_group(&job->group);
	for_each_step(step, job)
		refresh_group(&step->group);
	job->unsaved = true;
}

void limits_adopt(struct group *group)
{
	/* A clean stop has lifted the quota, and a crash may have left one that was never saved. */
	if (wanted_quota_us(group) != NO_VALUE ||
	    cgroup_quota_was_set(group->job->agent->journal, group->cgroup))
		cgroup_read_quota(group->cgroup, &group->limits.written_quota_us);
}
