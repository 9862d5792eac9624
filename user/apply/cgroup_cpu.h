/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* A cgroup's CPU quota and its set of CPUs. */

#include "apply/journal.h"
#include "base/cpumask.h"

/* A quota is as quota_for() gives it. `dir` is in the cpu hierarchy. */
int cgroup_write_quota(const char *dir, uint64_t quota_us);
int cgroup_read_quota(const char *cgroup, uint64_t *ret_us);
int cgroup_read_cpu_time(const char *cgroup, uint64_t *ret_ns);
int cgroup_read_throttled(const char *cgroup, uint64_t *ret_ns);

int cgroup_set_cpus(struct journal *journal, const char *cgroup, const char *list,
		    struct error *error);
bool cgroup_cpus_were_set(const struct journal *journal, const char *cgroup);

/* By the nearest cpuset at or above the cgroup. Without one, *ret stays as it is. */
void cgroup_read_allowed_cpus(const char *cgroup, struct cpumask *ret);

/* A v1 cpuset takes no task until it, and each above it, has been given CPUs and memory nodes. */
int cgroup_create_v1_cpuset(const char *cgroup, struct error *error);

/* The name of the file by which the cgroup itself limits its tasks, or NULL. */
const char *cgroup_quota_limit_file(const char *cgroup);
const char *cgroup_cpuset_limit_file(const char *cgroup);

int cgroup_read_cpus(const char *cgroup, struct cpumask *ret);

/* v1 takes a CPU that goes offline out of every cpuset. This gives it back to those above a cgroup.
 */
void cgroup_regain_v1_cpus(const char *cgroup, const char *list);
