/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* Making, filling, freezing and emptying cgroups, on v2 and v1 alike. */

#include "apply/cgroup_cpu.h"
#include "apply/cgroup_tree.h"
#include "apply/journal.h"

/* One that exists is no error. */
int cgroup_create(const char *cgroup, struct error *error);

/*
 * Makes it fit to be the parent of cgroups with limits, and to have CPUs of its own. It must hold
 * no process itself.
 */
int cgroup_share_controllers(const char *cgroup, struct error *error);

/* With everything under it, and with its entries in the journal. One that is gone is no error. */
void cgroup_remove(struct journal *journal, const char *cgroup);

/* For a cgroup of systemd's: the v1 siblings that we made, and that it does not know of. */
void cgroup_remove_our_siblings(const char *cgroup);

/* Can block for tens of milliseconds. -ESRCH if the process ended, and then nothing has moved. */
int cgroup_move(const char *cgroup, int pidfd, struct error *error);

/* v1 moves the processes out of a cpuset whose last CPU goes offline. This moves a job's back. */
void cgroup_refill_v1_cpuset(const char *cgroup);

bool cgroup_is_populated(const char *cgroup);

/* To each process in and under it. Returns how many there were. */
unsigned cgroup_signal(const char *cgroup, int number);

/* SIGKILL, which no fork outruns. The cgroup is not fit for use afterwards. */
void cgroup_kill(const char *cgroup);

/* Freezing takes a while; cgroup_is_frozen() tells when it is complete. */
int cgroup_set_freeze(struct journal *journal, const char *cgroup, bool freeze,
		      struct error *error);
bool cgroup_is_told_to_freeze(const char *cgroup);
bool cgroup_is_frozen(const char *cgroup);

/*
 * Finds a memory or CPU limit that the process would escape by moving to that cgroup. Returns the
 * path of its file, which the caller frees, or NULL.
 */
char *cgroup_find_limit_left(pid_t pid, const char *to);
