/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* What the agent's clients can ask about logins. */

#include "agent/core/state.h"

/* With a uid other than NO_VALUE, it names no other user. */
json_t *logins_status(struct agent *agent, uint64_t only_uid);

/* Returns 1 if there was anything against the user, and 0 if not. */
int logins_forgive(struct agent *agent, uint64_t uid, struct error *error);
