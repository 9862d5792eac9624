// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Writes a group's limits to its cgroup. A memory ceiling can block, so those go to a worker. */

#include "agent/core/work.h"
#include "agent/enforce/enforce.h"
#include "apply/cgroup.h"
#include "apply/cgroup_limit.h"
#include "apply/cgroup_memory.h"

#define RECLAIM_INTERVAL_NS (3 * NS_PER_SEC)

struct limit_values cgroup_limits_wanted(const struct agent *agent, const struct group *group)
{
	struct limit_values wanted = group_limits(group);
	uint64_t *quota_us = &wanted.of[LIMIT_QUOTA];

	/* v1 refuses a quota above one that is further out, where v2 lets the lower count. */
	if (agent->node->cgroup_mode == CGROUP_V2 || *quota_us == NO_VALUE || !group->job)
		return wanted;
	*quota_us = MIN(*quota_us, group_limits(&group->job->group).of[LIMIT_QUOTA]);
	*quota_us = MIN(*quota_us, group->job->outer_quota_us ?: NO_VALUE);
	return wanted;
}

/* What the slice is about to get counts too, since v1 will not lower it below a job's. */
void cgroup_limits_read_outer(const struct agent *agent, struct job *job)
{
	const struct job *login;
	bool has_quota = false;

	if (agent->node->cgroup_mode == CGROUP_V2 || !agent->node->under_systemd ||
	    !job->group.cgroup)
		return;
	for_each_group(group, job)
		has_quota |= group_limits(group).of[LIMIT_QUOTA] != NO_VALUE;
	if (!has_quota)
		return;
	login = job->parent_cgroup ? job_with_cgroup(agent->jobs, job->parent_cgroup) : NULL;
	job->outer_quota_us = MIN(cgroup_outer_quota(job->group.cgroup),
				  login ? login->group.limits.given.of[LIMIT_QUOTA] : NO_VALUE);
}

static int write_journalled(struct agent *agent, struct group *group, struct error *error)
{
	struct limit_values wanted = cgroup_limits_wanted(agent, group);
	uint64_t *written = group->limits.written.of;

	for (enum limit limit = CEILING_COUNT; limit < LIMIT_COUNT; limit++) {
		int r = wanted.of[limit] == written[limit] ?
			0 :
			cgroup_write_limit(agent->journal, group->cgroup, limit, wanted.of[limit],
					   error);

		if (r < 0)
			return r;
		written[limit] = wanted.of[limit];
	}
	return 0;
}

int cgroup_limits_install(struct agent *agent, struct group *group, struct error *error)
{
	int r = cgroup_write_ceilings(group->cgroup, group_limits(group), &group->limits.written,
				      LOWER_IF_IT_FITS, error);

	cgroup_limits_read_outer(agent, group->job);
	return r										?:
		cgroup_set_swappiness(group->cgroup, agent->settings->memory.swappiness, error) ?:
		write_journalled(agent, group, error);
}

/* By the rule, the lower of the two is the request. */
static void take_as_request(struct agent *agent, struct group *group)
{
	const uint64_t *given = group->limits.given.of;
	uint64_t bytes = MIN(given[LIMIT_HIGH], given[LIMIT_MEMORY]);

	if (bytes == NO_VALUE)
		return;
	group->request.mem_bytes = round_up_to_mib(bytes) * MIB;
	job_compute_ceilings(snapshot(agent), group->job);
}

bool limits_follow_manager(struct agent *agent, struct group *group)
{
	const char *manager = group->job ? group->job->source->manager : NULL;
	struct limits *limits = &group->limits;
	const struct limit_values written = limits->written;
	bool changed = false;

	if (!manager || limits->work || !group_is_active(group))
		return false;
	for (enum limit limit = 0; limit < CEILING_COUNT; limit++) {
		uint64_t known = written.of[limit], found = NO_VALUE;

		/* No limit at all is no allocation: if the value was ours, it is repaired. */
		if (cgroup_check_limit(group->cgroup, written, limit, &found) <= 0 ||
		    (found == NO_VALUE && limits->given.of[limit] == NO_VALUE))
			continue;
		if (known != NO_VALUE)
			event_record(agent,
				     (struct event){ "allocation", group, false, limit_file(limit),
						     event_value(known), event_value(found) },
				     "%s changes %s of %s from %s to %s, which stands", manager,
				     limit_file(limit), group_label(group).text,
				     format_size(known).text,
				     found == NO_VALUE ? "max" : format_size(found).text);
		limits->written.of[limit] = limits->given.of[limit] = found;
		if (limit != LIMIT_SWAP)
			take_as_request(agent, group);
		changed = group->job->unsaved = true;
	}
	return changed;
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

int write_ceilings(void *data, struct error *error)
{
	struct ceilings_write *write = data;

	return cgroup_write_ceilings(write->path, write->wanted, &write->written, write->lowering,
				     error);
}

static void set_pending(struct agent *agent, struct group *group, bool pending)
{
	struct short_text ceiling = format_size(group_limits(group).of[LIMIT_MEMORY]);

	if (pending == group->limits.pending)
		return;
	group->limits.pending = pending;
	if (step_repeats_ceilings(group))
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

static void on_ceilings_written(struct agent *agent, void *owner, void *data, int r,
				const struct error *error)
{
	const struct ceilings_write *write = data;
	struct group *group = owner;

	memcpy(group->limits.written.of, write->written.of, CEILING_COUNT * sizeof(uint64_t));
	if (r < 0 && r != -EAGAIN) {
		report_failure(agent, group, error);
	} else if (r == -EAGAIN && write->lowering == LOWER_BY_FORCE) {
		group_terminate(agent, group, STATE_OOM, 0,
				"does not fit in the %s that was forced on it",
				format_size(write->wanted.of[LIMIT_MEMORY]).text);
	} else if (!same_ceilings(write->wanted, group_limits(group)) || group->limits.force) {
		cgroup_limits_write(agent, group);
	} else {
		group->limits.failing = false;
		set_pending(agent, group, r == -EAGAIN);
	}
	if (group->job) {
		job_mark_unsaved(group->job);
		job_wake(group->job);
	}
}

static enum lowering choose_lowering(struct agent *agent, struct group *group,
				     struct limit_values wanted)
{
	struct limits *limits = &group->limits;
	uint64_t now = monotonic_ns();

	if (limits->force)
		return LOWER_BY_FORCE;
	if (group->usage.anon_bytes > wanted.of[LIMIT_MEMORY])
		sample_memory(agent);
	if ((limits->pending && now < limits->retry_ns) ||
	    !reclaim_could_fit(wanted, group->usage.anon_bytes, group->usage.swap_bytes,
			       agent->node->memory.swap_free_bytes))
		return LOWER_IF_IT_FITS;
	limits->retry_ns = now + RECLAIM_INTERVAL_NS;
	return LOWER_BY_RECLAIM;
}

void cgroup_limits_write(struct agent *agent, struct group *group)
{
	static const struct work_steps steps = { LANE_MEMORY, write_ceilings, on_ceilings_written,
						 free };
	struct limit_values wanted = group_limits(group);
	struct limits *limits = &group->limits;
	struct ceilings_write *write;
	struct error error;

	if (group->job ? !group_is_active(group) : !group->cgroup)
		return;
	if (write_journalled(agent, group, &error) < 0)
		report_failure(agent, group, &error);
	if (limits->work)
		return;
	/* What the manager has just written must not be overwritten unseen. */
	if (!same_ceilings(wanted, limits->written) && limits_follow_manager(agent, group))
		wanted = group_limits(group);
	if (same_ceilings(wanted, limits->written)) {
		limits->force = false;
		set_pending(agent, group, false);
		return;
	}
	write = work_data_new(struct ceilings_write, group->cgroup, wanted, limits->written,
			      choose_lowering(agent, group, wanted));
	limits->force = false;
	work_start(agent, &limits->work, &steps, group, write);
}
