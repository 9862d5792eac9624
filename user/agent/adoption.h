/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* Taking over from an earlier agent, which may have died at any point. */

#include "agent/agent.h"

/* Carries on with the jobs that the store has read. */
void jobs_adopt(struct agent *agent);
