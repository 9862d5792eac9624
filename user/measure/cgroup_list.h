/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* Listing what is in a cgroup. One that is gone holds nothing. */

#include <sys/types.h>

#include "base/cpumask.h"
#include "base/util.h"

/* Those in and under it. Returns their number; the caller frees the array. */
size_t cgroup_list_processes(const char *cgroup, pid_t **ret);

/* Adds the CPUs that its own threads may run on, up to so many. Returns how many it read. */
uint64_t cgroup_add_affinities(const char *cgroup, uint64_t most, struct cpumask *cpus);
