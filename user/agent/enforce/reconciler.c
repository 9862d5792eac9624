// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Compares each limit with the kernel's, by the table in apply/limit_table.c, and mends it. */

#include "agent/core/work.h"
#include "agent/enforce/followed.h"
#include "agent/enforce/isolation.h"
#include "agent/enforce/slice_limits.h"
#include "apply/cgroup_limit.h"
#include "apply/cgroup_memory.h"

#define ROUND_INTERVAL_NS NS_PER_SEC

/* Each job is read once in this many rounds anyway: a controller is taken away without a write. */
#define ROUNDS_PER_SWEEP 60

struct reconciler {
	struct timer *timer;
	struct write_watches watches;
	uint64_t rounds, round_ns;
};

void limits_apply(struct agent *agent, struct group *group)
{
	if (agent->options.observe)
		return;
	if (group->job)
		job_mark_busy(group->job);
	if (group->job && group->job->source->write_limits) {
		group->job->source->write_limits(agent, group->job);
		return;
	}
	if (group->job) {
		cgroup_limits_read_outer(agent, group->job);
		followed_apply_limits(agent, group->job);
	}
	if (!group->job || group->step != WHOLE_JOB) {
		cgroup_limits_write(agent, group);
		return;
	}
	/* On v1 a quota falls from the inside out, and rises from the outside in. */
	if (agent->node->cgroup_mode != CGROUP_V2)
		for_each_step(step, group->job)
			if (group_is_active(&step->group) &&
			    cgroup_limits_wanted(agent, &step->group).of[LIMIT_QUOTA] <
				    step->group.limits.written.of[LIMIT_QUOTA])
				cgroup_limits_write(agent, &step->group);
	for_each_group(each, group->job)
		cgroup_limits_write(agent, each);
}

void limits_refresh(struct agent *agent, struct job *job)
{
	job_compute_ceilings(snapshot(agent), job);
	limits_apply(agent, &job->group);
}

static void report_repair(struct agent *agent, struct group *group, struct group *subject,
			  enum limit limit, struct limit_values written)
{
	uint64_t found = ceiling_file_value(group->limits.written, limit);
	uint64_t ours = ceiling_file_value(written, limit);

	event_record(agent,
		     (struct event){ "repair", subject, false, limit_file(limit),
				     event_value(found), event_value(ours) },
		     "something else set %s of %s to %s; putting back %s", limit_file(limit),
		     group_label(group).text,
		     found == NO_VALUE ? "max" : limit_kinds[limit].format(found).text,
		     limit_kinds[limit].format(ours).text);
}

/* A value that we have not set is not ours to guard. A slice's cgroup comes and goes. */
static void check(struct agent *agent, struct group *group, struct group *subject, enum limit first)
{
	const struct limit_values written = group->limits.written, wanted = group_limits(group);
	bool is_slice = !group->job && group != agent->all_jobs;

	for (enum limit limit = first; limit < LIMIT_COUNT; limit++) {
		uint64_t found = NO_VALUE;
		int r;

		if (written.of[limit] == NO_VALUE ||
		    (group->job && group->limits.given.of[limit] != NO_VALUE))
			continue;
		/* The guard has raised it for a moment. */
		if (limit == LIMIT_SWAP &&
		    journal_original(agent->journal, group->cgroup, limit_file(limit)))
			continue;
		r = cgroup_check_limit(group->cgroup, written, limit, &found);
		/* A ceiling's file that has gone, with its controller, limits nothing. */
		if (r > 0 || (r < 0 && limit < CEILING_COUNT && !is_slice))
			group->limits.written.of[limit] = found;
		/* The wanted value is the last agent's, which died before it could note that. */
		if (r > 0 && found != wanted.of[limit])
			report_repair(agent, group, subject, limit, written);
	}
}

void slice_reconcile(struct agent *agent, struct slice *slice)
{
	if (!agent->journal || slice->call || monotonic_ns() < slice->group.limits.retry_ns)
		return;
	check(agent, &slice->group, slice_subject(agent, slice), 0);
	slice_limits_write(agent, slice);
}

static void on_write(struct write_watch *watch)
{
	struct group *group =
		(struct group *)((char *)watch - offsetof(struct group, limits.watch));

	group->limits.trusted = false;
	if (group->job)
		job_mark_busy(group->job);
}

/* Each job's begin in another round. */
static uint32_t present_sweep(const struct reconciler *reconciler, const struct group *group)
{
	return (reconciler->rounds + (group->job ? group->job->id : 0)) / ROUNDS_PER_SWEEP;
}

bool limits_are_at_rest(const struct agent *agent, const struct group *group)
{
	const struct limits *limits = &group->limits;
	struct limit_values wanted;

	if (limits->work || limits->pending || limits->failing || limits->extra_swap_bytes ||
	    limits->power_quota_cpus > 0)
		return false;
	if (!agent->reconciler || !job_has_limits(group->job))
		return true;
	wanted = cgroup_limits_wanted(agent, group);
	for (enum limit limit = CEILING_COUNT; limit < LIMIT_COUNT; limit++)
		if (agent->node->cgroup_mode != CGROUP_V2 && wanted.of[limit] != NO_VALUE)
			return false;
	return write_watch_is_on(&limits->watch) && limits->trusted &&
		limits->sweep == present_sweep(agent->reconciler, group);
}

/* A group that cannot be watched is read in every round. */
static void check_cgroup(struct agent *agent, struct group *group)
{
	struct reconciler *reconciler = agent->reconciler;
	struct limits *limits = &group->limits;
	uint32_t sweep = present_sweep(reconciler, group);

	if (!write_watch_is_on(&limits->watch) || limits->sweep != sweep)
		limits->trusted = false;
	limits->sweep = sweep;
	if (!write_watch_is_on(&limits->watch))
		write_watch_start(&reconciler->watches, &limits->watch, group->cgroup);
	if (limits->work)
		return;
	if (!limits->trusted)
		limits_follow_manager(agent, group);
	/* On v1 all but the ceilings are in other hierarchies, which are not watched. */
	if (!limits->trusted || agent->node->cgroup_mode != CGROUP_V2) {
		check(agent, group, group, limits->trusted ? CEILING_COUNT : 0);
		cpuset_check(agent, group);
		limits_report_refusals(agent, group);
	}
	if (!limits->trusted || group->cpu_load != 0)
		sample_throttling(group);
	limits->trusted = true;
}

static void on_round(struct agent *agent, void *unused)
{
	struct reconciler *reconciler = agent->reconciler;

	write_watches_read(&reconciler->watches, on_write);
	reconciler->rounds++;
	reconciler->round_ns = monotonic_ns();
	if (agent->all_jobs->cgroup) {
		check_cgroup(agent, agent->all_jobs);
		limits_apply(agent, agent->all_jobs);
	}
	for_each_busy_job(job, agent) {
		if (!job_has_limits(job) || !group_is_live(&job->group))
			continue;
		for_each_group(group, job)
			if (group_is_live(group))
				check_cgroup(agent, group);
		limits_apply(agent, &job->group);
	}
	isolation_reconcile(agent);
	timer_set(reconciler->timer,
		  agent->settings->sample_interval_ns > ROUND_INTERVAL_NS ?
			  reconciler->round_ns + ROUND_INTERVAL_NS :
			  NO_VALUE);
}

/* A round rides on a tick where it can, since waking costs more than an empty round does. */
void reconciler_tick(struct agent *agent)
{
	if (agent->reconciler &&
	    monotonic_ns() + MIN(agent->settings->sample_interval_ns, ROUND_INTERVAL_NS) / 2 >=
		    agent->reconciler->round_ns + ROUND_INTERVAL_NS)
		on_round(agent, NULL);
}

/* A clean stop has put these back, and a crash may have left one that was never saved. */
void limits_adopt(struct agent *agent, struct group *group)
{
	struct limit_values wanted = group_limits(group);

	for (enum limit limit = CEILING_COUNT; limit < LIMIT_COUNT; limit++)
		if (wanted.of[limit] != NO_VALUE ||
		    cgroup_limit_was_written(agent->journal, group->cgroup, limit))
			cgroup_read_limit(group->cgroup, limit, &group->limits.written.of[limit]);
}

/* cgroupfs does not drop the watch on a directory that it removes. */
void limits_forget(struct group *group)
{
	work_abandon(&group->limits.work);
	write_watch_stop(&group->limits.watch);
	group->limits.pending = group->limits.swapping_out = false;
}

void reconciler_open(struct agent *agent)
{
	struct reconciler *reconciler = agent->reconciler = xcalloc(1, sizeof(*reconciler));

	isolation_open(agent);
	write_watches_open(&reconciler->watches);
	reconciler->timer = timer_new(agent, on_round, NULL);
}

void reconciler_close(struct agent *agent)
{
	AUTO_FREE struct reconciler *reconciler = TAKE_PTR(agent->reconciler);

	if (!reconciler)
		return;
	isolation_close(agent);
	timer_free(reconciler->timer);
	write_watches_close(&reconciler->watches);
}
