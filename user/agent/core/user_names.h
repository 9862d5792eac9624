/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* Users' names, looked up so that a dead directory server cannot stall the agent. */

#include "agent/core/state.h"

#define NAME_PATIENCE_NS (500 * NS_PER_MS)

struct user_names *user_names_new(void);
void user_names_free(struct user_names *names);

/* Starts a look-up if one is due. Returns until when its answer is worth waiting for, or 0. */
uint64_t user_name_fetch(struct agent *agent, uid_t uid);

struct user_name {
	char text[LOGIN_NAME_MAX];
};

/* As it is known now: the number, as text, until it has been fetched. */
struct user_name user_name(const struct user_names *names, uid_t uid);

bool user_name_is_known(const struct user_names *names, uid_t uid);

/*
 * Whose limits a uid counts against. That is the uid itself, unless it is a subordinate uid without
 * an account: all of one owner's count as one more person, whose number is above every uid.
 */
uint64_t person_of(struct user_names *names, uid_t uid);
