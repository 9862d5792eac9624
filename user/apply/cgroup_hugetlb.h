/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* The limit on a cgroup's huge pages. It has a file for each size of page, all given one value. */

#include "base/error.h"

/* Brings the controller to the cgroup if it can. Like the memory ceilings, this is not undone. */
int cgroup_write_hugetlb_limit(const char *cgroup, uint64_t bytes, struct error *error);

/* Returns 0 if the kernel still holds `written`, and 1 with another value that it has. */
int cgroup_check_hugetlb_limit(const char *cgroup, uint64_t written, uint64_t *ret);
