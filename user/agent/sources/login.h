/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* A user who has a slice. logins.c follows them, and login_notices.c tells them of their limits. */

#include "agent/enforce/slice_limits.h"
#include "agent/sources/penalties.h"
#include "agent/sources/sources.h"
#include "base/file.h"
#include "policy/user_limits.h"

#define NOTICE_QUIET_NS (600 * NS_PER_SEC) /* between two notices of one limit */

/* A user's cron jobs on their way into the slice. */
struct cron_move {
	int *pidfds; /* of those that are stopped meanwhile */
	size_t count;
	uint64_t began_ns, retry_ns;
	struct systemd_call *call;
};

struct login {
	LIST_ENTRY(login) link;
	struct job *job; /* NULL after logout, while the slice's limits are being put back */
	uint64_t empty_since_ns; /* 0 while the slice has a process */
	struct user_identity identity;
	bool identified;
	struct work *lookup;
	uint64_t lookup_began_ns;
	uint64_t lookup_due_ns; /* 0: at once; NO_VALUE: it has succeeded */
	struct user_limits limits;
	struct limit_values configured; /* what those come to, bursts and penalties aside */
	struct slice slice;
	struct cron_move cron;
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
	const struct job_source *source;
	struct path_list cron_services; /* their cgroups */
	struct slice everyone; /* user.slice */
	struct timer *timer, *cron_timer;
	bool all_seen; /* at the last look, so a session that is new now has only just begun */
	uint64_t oom_kills; /* that this agent has found */
	struct penalties penalties;
};

/* Each job's private data. */
struct session {
	uint64_t inode; /* of the slice's cgroup: a quick new login has another */
	bool cron_stopped; /* so a next agent must continue those */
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

/* login.c. Makes a job of the user's slice; and gives a job, new or adopted, its login. */
int login_begin(struct agent *agent, struct logins *logins, const char *cgroup, uid_t uid,
		struct error *error);
void login_attach(struct logins *logins, struct job *job);
void login_name_after_user(struct agent *agent, struct job *job);
void login_show_limits(struct agent *agent, struct slice *slice);

/* The user's login, which is begun if they have none, even with no slice. NULL if it cannot be. */
struct login *login_for_cron(struct agent *agent, struct logins *logins, uid_t uid);

/* A login that cron keeps alive goes on in each new cgroup that its slice gets. */
void login_follow_slice(struct agent *agent, struct login *login);

/* cron.c counts what cron and at start with the user's login, and under Cron=yes moves it there. */
void cron_open(struct agent *agent, struct logins *logins);
void cron_close(struct logins *logins);
void cron_reload(struct agent *agent, struct logins *logins);
int cron_cgroup_found(struct agent *agent, struct logins *logins, const char *cgroup);
void cron_let_go(struct login *login);

/* Once a second: tells the user of their limits and of hitting one, or logs whom one would hit. */
void login_give_notices(struct agent *agent, struct login *login, uint64_t now);

/* Tells the user of kills for memory since the last call. Returns how many there were. */
uint64_t login_report_kills(struct agent *agent, struct job *job);
