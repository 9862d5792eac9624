/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* What the files behind isolation.h share. */

#include "agent/sample/snapshot.h"
#include "apply/gpu_access.h"

/* What was read back in no other way is looked at once in this many rounds. */
#define ISOLATION_SWEEP_ROUNDS 60

/* isolation_users.c knows the exempt users' uids, so that their logins need not wait for it. */

#define EXEMPT_USERS_LIMIT 4096

struct exemptions {
	uint64_t *uids;
	size_t count;
	bool loaded;
	struct work *lookup;
	uint64_t lookup_due_ns; /* NO_VALUE: none is */
};

/* The first has the second look everyone up again. */
void exemptions_reload(struct exemptions *exemptions);
void exemptions_follow(struct agent *agent, struct exemptions *exemptions);

/* Returns whether that has changed anything. */
bool exemptions_note(struct agent *agent, struct exemptions *exemptions,
		     const struct user_identity *user);
void exemptions_clear(struct exemptions *exemptions);

/* isolation_plan.c says what is wanted. It reads nothing but its arguments. */

bool node_denies_users(const struct node_snapshot *node);

/* For every job, or with `only` for that one. It points into the jobs. The caller clears it. */
struct gpu_access access_wanted(const struct node_snapshot *node,
				const struct exemptions *exemptions, const struct job *only);

/* The UUID of one of the job's GPUs whose devices are unknown, or NULL. */
const char *gpu_without_devices(const struct node_snapshot *node, const struct job *job);

/* isolation_report.c says what has come of a change, in the events and in the status. */

struct announced {
	bool isolates, denies_users;
};

void isolation_report(struct agent *agent, struct announced *announced,
		      const struct gpu_access *access, int r, const struct error *error);

/* isolation_filter.c tells the device program, on v2 and hybrid nodes. */

struct filter_state {
	struct device_filter *filter;
	bool is_stale; /* it has to be replaced */
	struct gpu_rules rules; /* that it has, in order */
	struct job_cgroup *cgroups; /* by job */
	size_t cgroup_count;
};

/* `launching` is a job whose cgroup may be new, or 0. With `audit` the rules are read back. */
int filter_follow(struct agent *agent, struct filter_state *state, const struct gpu_access *access,
		  uint64_t launching, bool audit, struct error *error);
int filter_lift(struct agent *agent, struct filter_state *state, struct error *error);
void filter_clear(struct filter_state *state);

/* isolation_v1.c has a worker tell the devices controller. */

struct v1_state {
	struct work *round;
	struct announced announced;
	bool thorough_due; /* the next round writes everything */
	bool has_failed; /* since the last one that did, and succeeded */
	struct access_device *devices; /* as of the last round */
	size_t device_count;
};

int v1_journal(struct agent *agent, const struct gpu_access *access, struct error *error);

/* Unless a round is still under way, starts one, which empties `access` and reports by itself. */
void v1_follow(struct agent *agent, struct v1_state *state, struct gpu_access *access,
	       uint64_t number);
void v1_clear(struct v1_state *state);
