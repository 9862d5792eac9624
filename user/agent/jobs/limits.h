/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* The limits that a group should have now, and why. */

#include "agent/jobs/source.h"

struct limit_values group_limits(const struct group *group);

/* The quota that the cgroups which its processes have moved to share with its own. */
uint64_t followed_quota(const struct group *group);

/* Runtimes look for their limits in their own cgroup, so a step with none repeats its job's. */
bool step_repeats_ceilings(const struct group *group);

/* Which numbers decided the ceilings, or NULL. The caller frees it. */
char *group_explain_limits(const struct group *group);
