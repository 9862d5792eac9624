/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* A user who has a slice. logins.c follows them, and login_notices.c tells them of their limits. */

#include "agent/enforce/slice_limits.h"
#include "agent/sources/penalties.h"
#include "agent/sources/sources.h"
#include "policy/user_limits.h"

#define NOTICE_QUIET_NS (600 * NS_PER_SEC) /* between two notices of one limit */

struct login {
	LIST_ENTRY(login) link;
	struct job *job; /* NULL after logout, while the slice's limits are being put back */
	uint64_t empty_since_ns; /* 0 while the slice has a process */
	struct user_identity identity;
	bool identified;
	struct work *lookup;
	uint64_t lookup_due_ns; /* 0: at once; NO_VALUE: it has succeeded */
	struct user_limits limits;
	struct limit_values configured; /* what those come to, bursts and penalties aside */
	struct slice slice;
	struct account *account; /* NULL without Burst or Penalties */
	double quota_cpus; /* by those; 0: none */
	char *penalty; /* as penalty_describe() gives it */

	uint64_t looks; /* since the login, one a second */
	unsigned greetings_left; /* attempts: the terminal comes a moment after the slice */
	uint64_t counts[USER_LIMITS]; /* of the kernel's refusals, at the last look */
	uint64_t quiet_until_ns[USER_LIMITS];
};

struct logins {
	LIST_HEAD(, login) list;
	struct agent *agent;
	struct slice everyone; /* user.slice */
	struct timer *timer;
	bool all_seen; /* at the last look, so a session that is new now has only just begun */
	uint64_t oom_kills; /* that this agent has found */
	struct penalties penalties;
};

/* Each job's private data. */
struct session {
	uint64_t inode; /* of the slice's cgroup: a quick new login has another */
	uint64_t told_oom_kills; /* NO_VALUE: all so far */
};

static inline struct session *session_of(const struct job *job)
{
	return job->source_data;
}

static inline bool logins_are_enforced(const struct agent *agent)
{
	return agent->settings->users.enforce && !agent->options.observe;
}

/* Once a second: tells the user of their limits and of hitting one, or logs whom one would hit. */
void login_give_notices(struct agent *agent, struct login *login, uint64_t now);

/* Tells the user of kills for memory since the last call. Returns how many there were. */
uint64_t login_report_kills(struct agent *agent, struct job *job);
