// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Makes jobs and steps of cgroups that exist already. */

#include "agent/sources/external.h"
#include "base/file.h"

#define WALKED_CGROUPS_LIMIT 1000

const char *cgroup_from_top(const char *cgroup)
{
	const char *rest = skip_prefix(cgroup, cgroup_top());

	return !rest || (*rest && *rest != '/') ? NULL : rest + (*rest == '/');
}

uint64_t owner_of_tree(const char *cgroup)
{
	return user_tree_parse(cgroup_from_top(cgroup) ?: "", &(size_t){ 0 });
}

/* Cgroup v1 has no such count, but there no user is given a tree. */
bool cgroup_is_small(const char *cgroup)
{
	uint64_t count = 0;

	attribute_read_field(cgroup, "cgroup.stat", "nr_descendants", &count);
	return count <= WALKED_CGROUPS_LIMIT;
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

int step_from_cgroup(struct agent *agent, struct job *job, const char *cgroup, const char *name,
		     struct step **ret, struct error *error)
{
	struct step *step = step_new(job, job->next_step);
	int r;

	step->group.name = xstrdup(name);
	step->group.cgroup = xstrdup(cgroup);
	r = usage_watch(agent, &step->group, 0, false, error);
	if (r < 0) {
		step_free(step);
		return r;
	}
	job->next_step++;
	group_set_state(&step->group, STATE_RUNNING, monotonic_ns());
	if (job->group.frozen)
		group_set_state(&step->group, STATE_SUSPENDED, monotonic_ns());
	job_wake(job);
	*ret = step;
	return 0;
}
