/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* Where jobs want more CPUs than their pool has, the watts go to the highest priorities. */

#include "policy/power/snapshot.h"

/* A pool that is this busy hides how much its jobs want. */
#define SATURATED 0.99

/* By job: the quota that leaves each higher priority in its pool what it wants, or NO_QUOTA. */
void contention_quotas(const struct power_snapshot *snapshot, double floor_cpus, double *ret_cpus);
