/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* Reads and writes any row of the table of limits in a cgroup. */

#include "apply/journal.h"
#include "apply/limit_table.h"

int cgroup_read_limit(const char *cgroup, enum limit limit, uint64_t *ret);

/* Returns 0 if the kernel still holds that one of `written`, and 1 with the value if it does not.
 */
int cgroup_check_limit(const char *cgroup, struct limit_values written, enum limit limit,
		       uint64_t *ret);

/* Journals it first. Not for the memory ceilings, which stay, and which cgroup_memory.h writes. */
int cgroup_write_limit(struct journal *journal, const char *cgroup, enum limit limit,
		       uint64_t value, struct error *error);
bool cgroup_limit_was_written(const struct journal *journal, const char *cgroup, enum limit limit);

/* The lowest quota of the cgroups above it. */
uint64_t cgroup_outer_quota(const char *cgroup);

/* v1 and older kernels count that where the fork was tried, and newer ones where the limit is. */
bool cgroup_was_refused_a_task(const char *cgroup);
