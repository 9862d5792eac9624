/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* Users' names, looked up so that a dead directory server cannot stall the agent. */

#include <sys/types.h>

struct user_names;

struct user_names *user_names_new(void);
void user_names_free(struct user_names *names);

/* The number, as text, for as long as the name is unknown. Valid until user_names_free(). */
const char *user_name(struct user_names *names, uid_t uid);
