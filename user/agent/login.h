/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* A user who has a slice. logins.c follows them, and login_notices.c tells them of their limits. */

#include "agent/slice_keeper.h"
#include "policy/user_limits.h"

enum limit_kind {
	LIMIT_MEMORY,
	LIMIT_CPUS,
	LIMIT_TASKS,
	LIMIT_KINDS
};

struct login {
	LIST_ENTRY(login) link;
	struct job *job; /* NULL after logout, while the slice's limits are being put back */
	ino_t inode; /* of the slice's cgroup: a quick new login has another */
	struct user_identity identity;
	bool identified;
	struct work *lookup;
	struct user_limits limits;
	struct slice_keeper keeper;

	unsigned greetings_left; /* attempts: the terminal comes a moment after the slice */
	uint64_t counts[LIMIT_KINDS]; /* of the kernel's refusals, at the last look */
	uint64_t quiet_until_ns[LIMIT_KINDS];
};

/* Once a second: tells the user of their limits and of hitting one, or logs whom one would hit. */
void login_give_notices(struct login *login, bool enforced, uint64_t now);

/* "8G of memory, 4 CPUs and 2000 tasks", or NULL for none. The caller frees it. */
char *describe_user_limits(const struct user_limits *limits);
