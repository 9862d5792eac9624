// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "agent/watch.h"

#include <sys/stat.h>

#include "agent/lifecycle.h"
#include "agent/store.h"

static bool is_asked_for(const struct agent *agent, const char *cgroup)
{
	for (size_t i = 0; i < agent->options.watched_count; i++)
		if (streq(agent->options.watched[i], cgroup))
			return true;
	return false;
}

static bool is_watched(struct agent *agent, const char *cgroup)
{
	for_each_job(job, agent)
		if (job->group.cgroup && streq(job->group.cgroup, cgroup))
			return true;
	return false;
}

static int add_watched_job(struct agent *agent, const char *cgroup, struct error *error)
{
	struct job *job = job_new(agent, store_new_job_id(agent), SOURCE_WATCH);
	struct stat status;
	int r = probes_watch(agent->probes, group_id(&job->group), cgroup, 0, error);

	if (r < 0) {
		job_free(job);
		return r;
	}
	job->uid = stat(cgroup, &status) == 0 ? status.st_uid : 0;
	job->group.name = job_name_for(strrchr(cgroup, '/') + 1);
	job->group.cgroup = xstrdup(cgroup);
	group_set_state(&job->group, STATE_RUNNING, monotonic_ns());
	job_add(job);
	return 0;
}

int watch_open(struct agent *agent, struct error *error)
{
	int r = 0;

	for (size_t i = 0; r == 0 && i < agent->options.watched_count; i++)
		if (!is_watched(agent, agent->options.watched[i]))
			r = add_watched_job(agent, agent->options.watched[i], error);
	return r;
}

void watch_tick(struct agent *agent)
{
	for_each_job(job, agent) {
		const char *cgroup = job->group.cgroup;

		if (job->source == SOURCE_WATCH && cgroup &&
		    (access(cgroup, F_OK) < 0 || !is_asked_for(agent, cgroup)))
			job_complete(job);
	}
}
