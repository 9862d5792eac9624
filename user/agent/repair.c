// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "agent/repair.h"

#include <sys/inotify.h>

#include "agent/events.h"
#include "agent/limits.h"
#include "agent/source.h"
#include "apply/cgroup_memory.h"
#include "base/units.h"

#define ROUND_INTERVAL_NS NS_PER_SEC

/* Each job is read once in this many rounds anyway: a controller is taken away without a write. */
#define ROUNDS_PER_SWEEP 60

struct repair {
	sd_event_source *timer;
	/* The watches' own loop, run once a round: a cgroup's events must not wake the agent. */
	sd_event *watches;
	uint64_t rounds;
};

static void report_repair(struct agent *agent, struct group *group, const char *file,
			  uint64_t found, uint64_t ours, struct short_text (*format)(uint64_t))
{
	event_record(agent,
		     (struct event){ "repair", group, false, file, event_value(found),
				     event_value(ours) },
		     "something else set %s of %s to %s; putting back %s", file,
		     group_label(group).text, found == NO_VALUE ? "max" : format(found).text,
		     format(ours).text);
}

static struct short_text format_quota(uint64_t quota_us)
{
	struct short_text text;

	snprintf(text.text, sizeof(text.text), "%g CPUs",
		 (double)quota_us / (double)cgroup_quota_for(1));
	return text;
}

/* By the rule, the lower of the two is the request. */
static void take_as_request(struct group *group)
{
	uint64_t bytes = MIN(group->limits.managers.memory_high, group->limits.managers.memory_max);

	if (bytes == NO_VALUE)
		return;
	group->request.mem_bytes = round_up_to_mib(bytes) * MIB;
	limits_compute(group);
}

bool limits_follow_manager(struct group *group)
{
	const char *manager = group->job ? source_of(group->job)->manager : NULL;
	struct limits *limits = &group->limits;
	const struct ceilings written = limits->written;
	bool changed = false;

	if (!manager || limits->work || !group_is_active(group))
		return false;
	for (enum ceiling_kind kind = 0; kind < CEILING_KINDS; kind++) {
		uint64_t *known = ceiling_value(&limits->written, kind), found = NO_VALUE;
		uint64_t *theirs = ceiling_value(&limits->managers, kind);

		/* No limit at all is no allocation: if the value was ours, it is repaired. */
		if (cgroup_check_ceiling(group->cgroup, written, kind, &found) <= 0 ||
		    (found == NO_VALUE && *theirs == NO_VALUE))
			continue;
		if (*known != NO_VALUE)
			event_record(group->job->agent,
				     (struct event){ "allocation", group, false, ceiling_file(kind),
						     event_value(*known), event_value(found) },
				     "%s changes %s of %s from %s to %s, which stands", manager,
				     ceiling_file(kind), group_label(group).text,
				     format_size(*known).text,
				     found == NO_VALUE ? "max" : format_size(found).text);
		*known = *theirs = found;
		if (kind != CEILING_SWAP)
			take_as_request(group);
		changed = group->job->unsaved = true;
	}
	return changed;
}

/* A value that we have not set is not ours to guard. */
static void check_ceilings(struct agent *agent, struct group *group)
{
	const struct ceilings written = group->limits.written;
	struct ceilings wanted = limits_wanted(group);

	for (enum ceiling_kind kind = 0; kind < CEILING_KINDS; kind++) {
		uint64_t *ours = ceiling_value(&group->limits.written, kind), found = NO_VALUE;
		int r = *ours == NO_VALUE ||
				*ceiling_value(&group->limits.managers, kind) != NO_VALUE ?
			0 :
			cgroup_check_ceiling(group->cgroup, written, kind, &found);

		/* A file that has gone, with its controller, limits nothing. */
		if (r != 0)
			*ours = found;
		/* The wanted value is the last agent's, which died before it could note that. */
		if (r > 0 && found != *ceiling_value(&wanted, kind))
			report_repair(agent, group, ceiling_file(kind),
				      ceiling_file_value(group->limits.written, kind),
				      ceiling_file_value(written, kind), format_size);
	}
}

static void check_quota(struct agent *agent, struct group *group)
{
	uint64_t *ours = &group->limits.written_quota_us, found;

	if (*ours != NO_VALUE && cgroup_read_quota(group->cgroup, &found) == 0 && found != *ours) {
		report_repair(agent, group, cgroup_quota_file(), found, *ours, format_quota);
		*ours = found;
	}
}

static int on_write(sd_event_source *source, const struct inotify_event *event, void *limits)
{
	((struct limits *)limits)->trusted = false;
	return 0;
}

/* A group that cannot be watched is read in every round. */
static void keep_watching(const struct repair *repair, struct group *group)
{
	struct limits *limits = &group->limits;
	uint64_t turn = repair->rounds + (group->job ? group->job->id : 0);

	if (!limits->watch || turn % ROUNDS_PER_SWEEP == 0)
		limits->trusted = false;
	if (!limits->watch && repair->watches)
		host.loop->watch(repair->watches, &limits->watch, group->cgroup, IN_MODIFY,
				 on_write, limits);
}

static void check_group(struct agent *agent, struct group *group)
{
	struct limits *limits = &group->limits;

	if (group->job && (!group_is_active(group) || group_is_ending(group)))
		return;
	keep_watching(agent->repair, group);
	if (limits->work)
		return;
	if (!limits->trusted) {
		limits_follow_manager(group);
		check_ceilings(agent, group);
	}
	/* On v1 the quota is in another hierarchy, which is not watched. */
	if (!limits->trusted || agent->cgroup_mode != CGROUP_V2)
		check_quota(agent, group);
	if (limits->written_quota_us != NO_VALUE && (!limits->trusted || group->cpu_load != 0))
		cgroup_read_throttled(group->cgroup, &group->throttled_ns);
	limits->trusted = true;
	limits_apply_alone(agent, group);
}

static int on_round(sd_event_source *timer, uint64_t usec, void *context)
{
	struct agent *agent = context;

	while (agent->repair->watches && sd_event_run(agent->repair->watches, 0) > 0)
		continue;
	agent->repair->rounds++;
	if (agent->all_jobs.cgroup)
		check_group(agent, &agent->all_jobs);
	for_each_job(job, agent) {
		if (!job_has_limits(job))
			continue;
		check_group(agent, &job->group);
		for_each_step(step, job)
			check_group(agent, &step->group);
	}
	timer_set(timer, monotonic_ns() + ROUND_INTERVAL_NS);
	return 0;
}

void repair_forget(struct group *group)
{
	group->limits.watch = sd_event_source_disable_unref(group->limits.watch);
}

void repair_open(struct agent *agent)
{
	struct repair *repair = agent->repair = xcalloc(1, sizeof(*repair));

	sd_event_new(&repair->watches);
	repair->timer = timer_new(agent, on_round, agent);
	timer_set(repair->timer, monotonic_ns() + ROUND_INTERVAL_NS);
}

void repair_close(struct repair *repair)
{
	if (!repair)
		return;
	sd_event_source_disable_unref(repair->timer);
	sd_event_unref(repair->watches);
	free(repair);
}
