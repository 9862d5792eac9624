/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* The real agent, enforcing on the simulated node. */

#include "agent/node/parts.h"

#define FUZZ_MAX_JOBS 6
#define FUZZ_MAX_USER_PRIORITY 5

/* Returns NULL, or why it did not start. */
const char *fuzz_start_agent(void);
