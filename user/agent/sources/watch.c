// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Jobs that are someone else's cgroup, named by --watch: measured, and never touched. */

#include "agent/sources/sources.h"
#include "base/file.h"

static bool is_asked_for(const struct agent *agent, const char *cgroup)
{
	for (size_t i = 0; i < agent->options.watched_count; i++)
		if (streq(agent->options.watched[i], cgroup))
			return true;
	return false;
}

int job_from_cgroup(struct agent *agent, const struct job_source *source, const char *cgroup,
		    uid_t uid, bool on_time, struct job **ret, struct error *error)
{
	/* The id is taken only if the job stays, since a failure may be tried again and again. */
	struct job *job = job_new(agent->jobs->last_id + 1, source, &agent->node->boot_id);
	int r;

	job->uid = uid;
	job->group.name = job_name_for(basename(cgroup));
	job->group.cgroup = xstrdup(cgroup);
	r = usage_watch(agent, &job->group, 0, on_time, error);
	if (r < 0) {
		job_free(job);
		return r;
	}
	store_new_job_id(agent);
	group_set_state(&job->group, STATE_RUNNING, monotonic_ns());
	usage_adopt(agent, &job->group, 0);
	job_add(agent, job);
	*ret = job;
	return 0;
}

static int open_watched(struct agent *agent, void **ret_state, struct error *error)
{
	int r = 0;

	for (size_t i = 0; r == 0 && i < agent->options.watched_count; i++) {
		const char *cgroup = agent->options.watched[i];
		struct stat status = {};
		struct job *job;

		host.files->stat(cgroup, &status);
		if (!job_with_cgroup(agent->jobs, cgroup))
			r = job_from_cgroup(agent, &watch_source, cgroup, status.st_uid, false,
					    &job, error);
	}
	return r;
}

static void end_those_gone(struct agent *agent, void *state)
{
	for_each_job(job, agent) {
		const char *cgroup = job->group.cgroup;

		if (job->source == &watch_source && cgroup &&
		    (!path_exists(cgroup) || !is_asked_for(agent, cgroup)))
			group_clear_out(agent, &job->group, 0);
	}
}

static const char *objection(struct agent *agent, const struct job *job, enum control control)
{
	return "was not started by ballast run, so it cannot be changed here";
}

const struct job_source watch_source = {
	.name = "watch",
	.objection = objection,
	.open = open_watched,
	.tick = end_those_gone,
};
