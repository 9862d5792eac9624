/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/*
 * What containers, pods and watched cgroups have in common. Each is an external job: a cgroup that
 * another program makes, writes to and removes. See docs/reference/containers.md.
 */

#include "agent/sources/sources.h"
#include "measure/container_path.h"

/* What the settings allow for one job. */
struct external_terms {
	const char *section; /* that has its Enforce= */
	unsigned enforce; /* enum control */
	int64_t priority;
	const char *no_quota, *no_freeze; /* objections that no Enforce= lifts; NULL: none */
};

/* Each job's private data. */
struct external {
	uint64_t inode; /* of its cgroup: a container that restarts has another */
	bool announced; /* once its name is as good as it gets */
	uint64_t oom_kills_told;
	uint64_t no_quota_until_ns, no_freeze_until_ns; /* after giving way to its owner */

	/* The rest is not stored. */
	struct external_terms terms;
	struct overwrites overwrites;
	struct work *lookup; /* of its names, which its end waits for */
	bool lookup_again;
	uint64_t gone_ns; /* 0 while its cgroup is there */
	unsigned told; /* enum control: what an event has said would be done to it */
};

static inline struct external *external_of(const struct job *job)
{
	return job->source_data;
}

static inline bool external_is_live(const struct job *job)
{
	return job->source->is_external && group_is_live(&job->group) && !external_of(job)->gone_ns;
}

/* In found.c: the user whose user@UID.service has that cgroup, or NO_VALUE. */
uint64_t owner_of_tree(const char *cgroup);

/* external.c follows their lives. */
extern const struct field external_fields[];

/* As container_path_parse(). Outside users' own trees, only what root can have made counts. */
struct container_path container_path_of(const char *cgroup);

/* The live one of that source with just this cgroup, or NULL. */
struct job *external_at(struct agent *agent, const struct job_source *source, const char *cgroup);

/*
 * The one place where a cgroup becomes an external job. It returns 0 and no job if the cgroup is
 * counted with another job. The caller gives a new job its name and labels, and announces it.
 */
int external_add(struct agent *agent, const struct job_source *source, const char *cgroup,
		 uid_t uid, struct job **ret, struct error *error);
int external_add_step(struct agent *agent, struct job *job, const char *cgroup, const char *name,
		      struct error *error);
void external_announce(struct agent *agent, struct job *job);

/* Ends the record of a job whose cgroup may still be there, and undoes what was done to that. */
void external_end(struct agent *agent, struct job *job);

/* Ends the jobs and steps of that source whose cgroups have gone. `top` is as for cgroup_gone. */
void external_end_gone(struct agent *agent, const struct job_source *source, const char *top);

bool external_adopt(struct agent *agent, struct job *job);
void externals_tick(struct agent *agent);
void externals_close(struct agent *agent);

/* external_control.c decides what may be done to them, and gives way to their owners. */
void external_set_terms(struct agent *agent, struct job *job, struct external_terms terms);
void external_follow_owner(struct agent *agent, struct job *job);
const char *external_objection(struct agent *agent, const struct job *job, enum control control);
void external_write_limits(struct agent *agent, struct job *job);
bool external_may_idle(const struct job *job);

/* external_notices.c. Once a tick: says what Enforce= would do, and what it cannot. */
void externals_give_notices(struct agent *agent);

/* What each such source has in its struct job_source. */
#define EXTERNAL_SOURCE                                                         \
	.is_external = true, .data_size = sizeof(struct external),              \
	.defaults = &(struct external){}, .fields = external_fields,            \
	.objection = external_objection, .write_limits = external_write_limits, \
	.may_idle = external_may_idle, .adopt = external_adopt
