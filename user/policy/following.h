/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* What becomes of a job's processes that leave its cgroup. See docs/reference/following.md. */

#include "base/units.h"
#include "policy/limits.h"

/*
 * The cgroup to follow for a process that is in this one, or NULL if that can never be a job's
 * alone. A container's tasks may sit in a child of its scope. The caller frees it.
 */
char *cgroup_to_follow(const char *cgroup, const char *top);

/* Whether it is what a runtime keeps for all of a user's containers, and so outlives a job. */
bool serves_other_containers(const char *cgroup, uint64_t anon_bytes);

/*
 * Whether it holds a container's monitor, which ends by itself once it has cleared up after the
 * container. One that is killed first leaves its runtime believing that the container runs.
 */
bool monitors_a_container(const char *cgroup, uint64_t anon_bytes);

#define MONITOR_GRACE_NS (10 * NS_PER_SEC)

/* Heap and swap together, under those ceilings. NO_VALUE: no bound. */
uint64_t memory_bound(struct limit_values ceilings);

/* A bound that is lowered below use waits, as a ceiling does. `in_force` is 0 at first. */
uint64_t next_memory_bound(uint64_t in_force, uint64_t wanted, uint64_t used_bytes);

/* What each of several cgroups with these loads may use, to keep to one quota together. */
uint64_t quota_part(uint64_t quota_us, const double *loads, size_t count);

/* A daemon that does a program's work for it, outside the job. */
struct daemon_kind {
	const char *name; /* in the record */
	const char *clients[3]; /* the programs, by their comm */
	const char *comm; /* the daemon's */
	bool is_users_own; /* and not one for the whole node */
	const char *phrase, *remedy;
};

#define DAEMON_KINDS 6
extern const struct daemon_kind daemon_kinds[DAEMON_KINDS];
