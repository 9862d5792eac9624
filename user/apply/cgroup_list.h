/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* Listing what is in a cgroup. One that is gone holds nothing. */

#include <sys/types.h>

#include "base/util.h"

/* Those in and under it. Returns their number; the caller frees the array. */
size_t cgroup_list_processes(const char *cgroup, pid_t **ret);
