/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* The real agent, enforcing on the made-up node. */

#include "agent/agent.h"

#define FUZZ_MAX_JOBS 6
#define FUZZ_MAX_USER_PRIORITY 5

void fuzz_agent_open(struct agent *agent);

/* Runs the event loop until nothing is left to do. */
void fuzz_agent_settle(struct agent *agent);

/* Lets a second pass. */
void fuzz_agent_tick(struct agent *agent);
