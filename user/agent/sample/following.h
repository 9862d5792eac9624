/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* Reads what jobs have outside their own cgroups. */

#include "agent/sample/sample.h"

struct loose_list {
	struct loose *list;
	size_t count;
};

struct loose_list sample_loose(struct agent *agent);

static inline void loose_list_free(struct loose_list *loose)
{
	free(loose->list);
}

#define AUTO_LOOSE CLEANUP(loose_list_free)

static inline bool loose_is_of(const struct loose *process, const struct group *group)
{
	return process->group.job == group->job->id &&
		(group->step == WHOLE_JOB || process->group.step == group->step);
}

/* Pidfds of those that `picks` picks, and that were still loose once they were held. */
size_t loose_open(struct agent *agent,
		  bool (*picks)(const struct loose *process, const void *context),
		  const void *context, int **ret_pidfds);

/* Whether every process in and under the cgroup is a loose one of that job. */
bool cgroup_has_only(struct agent *agent, const char *cgroup, const struct job *job);

/* The same, of whichever job. */
bool cgroup_is_about_to_be_followed(struct agent *agent, const char *cgroup);

/* Their figures, which must be read before the job's. */
void sample_followed(struct agent *agent, struct job *job);
void sample_followed_loads(struct job *job);

/* Whether other containers depend on what is in it. A job's command is never such a thing. */
bool followed_is_shared(const struct followed_cgroup *followed);

/* Whether a process of the group is left outside its cgroup, but for what other jobs share. */
bool sample_outside_populated(struct agent *agent, const struct group *group);

/* Of these daemon_kinds, as bits, those that run outside the job and never ran inside it. */
unsigned sample_outside_daemons(struct agent *agent, const struct job *job, unsigned kinds);
