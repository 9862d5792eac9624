// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "agent/core/work.h"
#include "agent/enforce/followed.h"
#include "apply/cgroup_memory.h"
#include "base/file.h"

struct reclaim {
	uint64_t bytes, freed_bytes;
	char path[];
};

static int run_reclaim(void *data, struct error *error)
{
	struct reclaim *reclaim = data;
	uint64_t before = cgroup_use_bytes(reclaim->path);

	cgroup_reclaim(reclaim->path, subtract_or_zero(before, reclaim->bytes));
	reclaim->freed_bytes = subtract_or_zero(before, cgroup_use_bytes(reclaim->path));
	return 0;
}

static void note_progress(struct step *step, bool progress)
{
	uint64_t *stalled_ns = &step->schedule.swap_out_stalled_ns;

	*stalled_ns = progress ? 0 : *stalled_ns ?: monotonic_ns();
}

static void on_reclaimed(struct agent *agent, void *owner, void *data, int r,
			 const struct error *error)
{
	const struct reclaim *reclaim = data;
	bool progress = reclaim->freed_bytes >= MIN(reclaim->bytes, MIB) / 2;
	struct step *step = owner;

	step->group.limits.swapping_out = false;
	journal_drop(agent->journal, reclaim->path, limit_file(reclaim_limit()));
	limits_apply(agent, &step->group);
	sample_job(agent, step->group.job);
	note_progress(step, progress);
	job_wake(step->group.job);
	if (progress)
		agent->notify->capacity_changed(agent);
}

static bool swap_limit_is_written(const struct group *group)
{
	return !group->limits.work &&
		group->limits.written.of[LIMIT_SWAP] == group_limits(group).of[LIMIT_SWAP];
}

/* Without memory.reclaim a ceiling is lowered for a while, which a crash must not leave. */
static int protect_ceiling(struct agent *agent, const char *cgroup)
{
	AUTO_FREE char *path = xasprintf("%s/memory.reclaim", cgroup);
	struct error unused;

	if (path_exists(path))
		return 0;
	return journal_remember(agent->journal, cgroup, limit_file(reclaim_limit()), &unused);
}

/* The step's own, or one that its processes have moved to. */
static const char *fullest_cgroup(const struct agent *agent, const struct group *group)
{
	uint64_t most = subtract_or_zero(group->usage.anon_bytes, group->usage.outside_anon_bytes);
	const char *cgroup = group->cgroup;

	for_each_followed(followed, group->job) {
		if (following_is_enforced(agent) && followed_is_of(followed, group) &&
		    known_bytes(followed->usage.anon_bytes) > most) {
			most = followed->usage.anon_bytes;
			cgroup = followed->cgroup;
		}
	}
	return cgroup;
}

void swap_out(struct agent *agent, struct step *step, uint64_t bytes)
{
	static const struct work_steps steps = { LANE_MEMORY, run_reclaim, on_reclaimed, free };
	struct group *group = &step->group;
	const char *cgroup = fullest_cgroup(agent, group);

	if (!swap_limit_is_written(group) || !swap_limit_is_written(&group->job->group) ||
	    protect_ceiling(agent, cgroup) < 0) {
		note_progress(step, false);
		return;
	}
	group->limits.swapping_out = true;
	work_start(agent, &group->limits.work, &steps, step,
		   work_data_new(struct reclaim, cgroup, .bytes = bytes));
}

void swap_out_adopt(struct agent *agent, const char *cgroup)
{
	const char *file = limit_file(reclaim_limit());
	const char *original = cgroup ? journal_original(agent->journal, cgroup, file) : NULL;

	if (original && attribute_write(cgroup, file, "%s", original) == 0)
		journal_drop(agent->journal, cgroup, file);
}
