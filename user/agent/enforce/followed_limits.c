// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * A followed cgroup gets its job's limits, and their sum is watched. What its runtime has set is in
 * the journal, and stands wherever it is lower.
 */

#include "agent/core/work.h"
#include "agent/enforce/followed.h"
#include "apply/cgroup.h"
#include "apply/cgroup_limit.h"
#include "apply/cgroup_memory.h"
#include "apply/cgroup_shared.h"
#include "base/file.h"
#include "policy/following.h"

static const enum limit followed_limits[] = { LIMIT_SWAP, LIMIT_MEMORY, LIMIT_TASKS };

static uint64_t parse_original(const char *text)
{
	return streq(text, "max") ? NO_VALUE : strtoull(text, NULL, 10);
}

/* A service manager turns a controller on only for the units that ask for it. */
static void offer_controller(const char *cgroup, const char *controller)
{
	AUTO_FREE char *level = xstrdup(cgroup);

	if (cgroup_has_controller(cgroup, controller))
		return;
	for (char *slash = level + strlen(cgroup_top()); slash; slash = strchr(slash + 1, '/')) {
		*slash = '\0';
		if (!cgroup_file_lists(level, "cgroup.subtree_control", controller))
			attribute_write(level, "cgroup.subtree_control", "+%s", controller);
		*slash = '/';
	}
}

/*
 * Gives what the file holds, and what it should hold. If those differ, the journal has the
 * runtime's value.
 */
static int plan_limit(struct agent *agent, struct followed_cgroup *followed, enum limit limit,
		      uint64_t wanted, uint64_t *ret_present, uint64_t *ret_target,
		      struct error *error)
{
	const char *cgroup = followed->cgroup, *file = limit_file(limit);
	const char *original = journal_original(agent->journal, cgroup, file);
	uint64_t written = followed->written.of[limit];
	int r;

	*ret_present = *ret_target = NO_VALUE;
	if (wanted == NO_VALUE && !original)
		return 0;
	offer_controller(cgroup, limit_kinds[limit].controller);
	r = cgroup_read_limit(cgroup, limit, ret_present);
	if (r < 0)
		return error_errno(error, r, "cannot read %s/%s", cgroup, file);
	/* With none written by this agent, the value is the last one's. */
	if (original && written != NO_VALUE && *ret_present != written) {
		journal_drop(agent->journal, cgroup, file);
		original = NULL;
	}
	if (limit < CEILING_COUNT && wanted != NO_VALUE)
		wanted -= wanted % getpagesize();
	*ret_target = MIN(wanted, original ? parse_original(original) : *ret_present);
	followed->written.of[limit] = *ret_present;
	return *ret_target == *ret_present ? 0 :
					     journal_remember(agent->journal, cgroup, file, error);
}

static void report(struct agent *agent, struct followed_cgroup *followed, const struct error *error)
{
	if (!followed->failing && cgroup_is_populated(followed->cgroup))
		event_record(agent, (struct event){ "error", followed->host, .tell = true },
			     "a limit of %s is not enforced outside its cgroup: %s",
			     group_label(followed->host).text, error->text);
	followed->failing = true;
}

/* One that does not fit is left to the watch on the sum. */
static void on_ceilings_written(struct agent *agent, void *owner, void *data, int r,
				const struct error *error)
{
	const struct ceilings_write *write = data;
	struct followed_cgroup *followed = owner;

	memcpy(followed->written.of, write->written.of, CEILING_COUNT * sizeof(uint64_t));
	if (r < 0 && r != -EAGAIN)
		report(agent, followed, error);
}

static void write_quota(struct agent *agent, struct followed_cgroup *followed, uint64_t quota_us)
{
	struct error error;

	if (quota_us != NO_VALUE)
		offer_controller(followed->cgroup, "cpu");
	shared_quota_check(agent->journal, followed->cgroup);
	if (shared_quota_set(agent->journal, followed->cgroup, quota_us, &error) < 0)
		report(agent, followed, &error);
}

static void write_limits(struct agent *agent, struct followed_cgroup *followed,
			 struct limit_values wanted)
{
	static const struct work_steps steps = { LANE_MEMORY, write_ceilings, on_ceilings_written,
						 free };
	struct limit_values present = NO_LIMITS, target = NO_LIMITS;
	struct error error;

	write_quota(agent, followed, wanted.of[LIMIT_QUOTA]);
	for (size_t i = 0; i < ARRAY_SIZE(followed_limits); i++) {
		enum limit limit = followed_limits[i];
		int r = plan_limit(agent, followed, limit, wanted.of[limit], &present.of[limit],
				   &target.of[limit], &error);

		if (r == 0 && limit >= CEILING_COUNT && target.of[limit] != present.of[limit]) {
			r = cgroup_write_limit(agent->journal, followed->cgroup, limit,
					       target.of[limit], &error);
			followed->written.of[limit] = r < 0 ? present.of[limit] : target.of[limit];
		}
		if (r < 0) {
			target.of[limit] = present.of[limit];
			report(agent, followed, &error);
		}
	}
	if (!same_ceilings(target, present))
		work_start(agent, &followed->work, &steps, followed,
			   work_data_new(struct ceilings_write, followed->cgroup, target, present,
					 followed->usage.anon_bytes < target.of[LIMIT_MEMORY] ?
						 LOWER_BY_RECLAIM :
						 LOWER_IF_IT_FITS));
}

static struct limit_values wanted_for(const struct group *host_group, uint64_t quota_us)
{
	struct limit_values wanted = group_limits(host_group);
	struct limit_values whole = group_limits(&host_group->job->group);

	for (enum limit limit = 0; limit < LIMIT_COUNT; limit++)
		wanted.of[limit] = MIN(wanted.of[limit], whole.of[limit]);
	wanted.of[LIMIT_QUOTA] = MIN(quota_us, followed_quota(host_group));
	return wanted;
}

static void watch_sum(struct agent *agent, struct group *group)
{
	struct limits *limits = &group->limits;
	uint64_t wanted =
		following_is_enforced(agent) ? memory_bound(group_limits(group)) : NO_VALUE;
	uint64_t bound = next_memory_bound(
		group->job->group.limits.force || limits->force ? 0 : limits->bound_bytes, wanted,
		group_held_bytes(group));

	group->job->unsaved |= bound != limits->bound_bytes;
	limits->bound_bytes = bound;
	if (group_exceeds_bound(group))
		job_wake(group->job);
	host.probes->set_following(agent->probes, group_id(group), group->job->source->follows,
				   bound == NO_VALUE ? 0 : bound);
}

/* The job's own cgroup is the first part. */
static size_t list_loads(const struct job *job, double **ret)
{
	size_t count = 0;

	ARRAY_APPEND(*ret, count, job->group.cpu_load > 0 ? job->group.cpu_load : 0);
	for_each_followed(followed, job) {
		ARRAY_APPEND(*ret, count, followed->cpu_load);
		(*ret)[0] = MAX((*ret)[0] - followed->cpu_load, 0);
	}
	return count;
}

void followed_apply_limits(struct agent *agent, struct job *job)
{
	bool enforced = following_is_enforced(agent);
	AUTO_FREE double *loads = NULL;
	uint64_t part_us;
	size_t count;

	if (!job->group.usage.has_outside || !job->source->follows)
		return;
	for_each_group(group, job)
		if (group_is_live(group) && group->usage.has_outside)
			watch_sum(agent, group);
	count = list_loads(job, &loads);
	part_us = quota_part(enforced ? followed_quota(&job->group) : NO_VALUE, loads, count);
	job->group.limits.own_quota_us = count > 1 && part_us != NO_VALUE ? part_us : 0;
	for_each_followed(followed, job)
		if (!followed->work)
			write_limits(agent, followed,
				     enforced ? wanted_for(followed->host, part_us) : NO_LIMITS);
	followed_apply_holds(agent, job);
}
