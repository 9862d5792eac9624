// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "agent/watch.h"

#include <sys/stat.h>

#include "agent/lifecycle.h"
#include "agent/sampling.h"
#include "agent/store.h"
#include "base/file.h"

static bool is_asked_for(const struct agent *agent, const char *cgroup)
{
	for (size_t i = 0; i < agent->options.watched_count; i++)
		if (streq(agent->options.watched[i], cgroup))
			return true;
	return false;
}

struct job *job_with_cgroup(struct agent *agent, const char *cgroup)
{
	for_each_job(job, agent)
		if (job->group.cgroup && streq(job->group.cgroup, cgroup))
			return job;
	return NULL;
}

int watch_cgroup(struct agent *agent, enum job_source source, const char *cgroup, uid_t uid,
		 const char *name, struct job **ret, struct error *error)
{
	/* The id is taken only once this cannot fail. */
	struct group_id id = { agent->last_job_id + 1, WHOLE_JOB };
	int r = host.probes->watch(agent->probes, id, cgroup, 0, error);
	struct job *job;

	if (r < 0)
		return r;
	job = *ret = job_new(agent, store_new_job_id(agent), source);
	job->uid = uid;
	job->group.name = job_name_for(name);
	job->group.cgroup = xstrdup(cgroup);
	group_set_state(&job->group, STATE_RUNNING, monotonic_ns());
	usage_adopt(&job->group, 0);
	job_add(job);
	return 0;
}

int watch_open(struct agent *agent, struct error *error)
{
	int r = 0;

	for (size_t i = 0; r == 0 && i < agent->options.watched_count; i++) {
		const char *cgroup = agent->options.watched[i];
		struct stat status = {};
		struct job *job;

		host.files->stat(cgroup, &status);
		if (!job_with_cgroup(agent, cgroup))
			r = watch_cgroup(agent, SOURCE_WATCH, cgroup, status.st_uid,
					 basename(cgroup), &job, error);
	}
	return r;
}

void watch_tick(struct agent *agent)
{
	for_each_job(job, agent) {
		const char *cgroup = job->group.cgroup;

		if (job->source == SOURCE_WATCH && cgroup &&
		    (!path_exists(cgroup) || !is_asked_for(agent, cgroup)))
			job_complete(job);
	}
}
