/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* A user who has a slice. logins.c follows them, and login_notices.c tells them of their limits. */

#include "agent/enforce/slice_limits.h"
#include "agent/sources/sources.h"
#include "policy/user_limits.h"

struct login {
	LIST_ENTRY(login) link;
	struct job *job; /* NULL after logout, while the slice's limits are being put back */
	uint64_t empty_since_ns; /* 0 while the slice has a process */
	struct user_identity identity;
	bool identified;
	struct work *lookup;
	uint64_t lookup_due_ns; /* 0: at once; NO_VALUE: it has succeeded */
	struct user_limits limits;
	struct slice slice;

	unsigned greetings_left; /* attempts: the terminal comes a moment after the slice */
	uint64_t counts[USER_LIMITS]; /* of the kernel's refusals, at the last look */
	uint64_t quiet_until_ns[USER_LIMITS];
};

/* Once a second: tells the user of their limits and of hitting one, or logs whom one would hit. */
void login_give_notices(struct agent *agent, struct login *login, bool enforced, uint64_t now);
