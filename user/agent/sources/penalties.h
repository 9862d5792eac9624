/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* Each user's bursts and penalties, which outlast their logins. The rule is policy/fair_use.h. */

#include "agent/sample/exempt_programs.h"
#include "policy/fair_use.h"

#include <sys/queue.h>

struct login;
struct logins;

/* Of a user who is logged in, or whose past still counts. */
struct account {
	LIST_ENTRY(account) link;
	uint64_t uid;
	struct fair_use use;
	double limit_cpus; /* their Cpus, as last known */

	/* The rest is not stored. */
	struct login *login; /* NULL while they are away */
	uint64_t job; /* whose counts these are, as of the last tick */
	uint64_t cpu_ns, exempt_ns;
	bool by_slice; /* cpu_ns is the kernel's count for the slice, and not the job's */
};

struct penalties {
	LIST_HEAD(, account) accounts;
	bool enforced; /* or else they are only what would have been */
	uint64_t tick_ns; /* up to which they are counted */
	bool unsaved;
	uint64_t saved_ns;
	struct exempt_programs *exempt;
};

/* penalties.c */
void penalties_open(struct agent *agent, struct penalties *penalties);
void penalties_reload(struct agent *agent, struct logins *logins);
void penalties_tick(struct agent *agent, struct logins *logins);
void penalties_close(struct agent *agent, struct penalties *penalties);
void penalties_log_out(struct login *login);

/* The quota for a user with those limits, in CPUs; 0 for none. */
double penalties_quota(struct agent *agent, struct penalties *penalties, struct login *login);

/* Leaves nothing against the user. False if there was nothing. */
bool penalties_forgive(struct agent *agent, struct logins *logins, uint64_t uid);

/* The real time that lies that far after the last tick. */
uint64_t penalties_time_ns(const struct penalties *penalties, uint64_t from_now_ns);

/* "limited to 2 CPUs (50% of 4 CPUs) until …, as a penalty for …", or NULL. The caller frees it. */
char *penalty_describe(const struct agent *agent, const struct penalties *penalties,
		       const struct account *account);

/* penalties_file.c. A load returns the time since the file was written. */
uint64_t penalties_load(struct agent *agent, struct penalties *penalties);
void penalties_save(struct agent *agent, struct penalties *penalties);
