/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* Making, filling, freezing and emptying cgroups. A cgroup is named by its absolute path. */

#include <sys/types.h>

#include "apply/journal.h"

enum cgroup_mode {
	CGROUP_V2,
	CGROUP_HYBRID,
	CGROUP_V1
};

#define CGROUP_ROOT "/sys/fs/cgroup"

int cgroup_detect_mode(enum cgroup_mode *ret, struct error *error);
const char *cgroup_mode_name(enum cgroup_mode mode);

bool cgroup_has_controller(const char *cgroup, const char *controller);

/* One that exists is no error. */
int cgroup_create(const char *cgroup, struct error *error);

/* Gives its children each controller that we use and it has. It must hold no process itself. */
int cgroup_share_controllers(const char *cgroup, struct error *error);

/* With everything under it. One that is gone is no error. */
int cgroup_remove(const char *cgroup);

/* Whether `cgroup` is `ancestor` or lies under it. */
bool cgroup_is_within(const char *cgroup, const char *ancestor);

int cgroup_of_process(pid_t pid, char **ret);

/* Can block for tens of milliseconds. -ESRCH if the process ended, and then nothing has moved. */
int cgroup_move(const char *cgroup, int pidfd, struct error *error);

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

/* A quota is CPU time in each period of 100 ms, or NO_VALUE for none. */
uint64_t cgroup_quota_for(double cpus);
int cgroup_set_quota(struct journal *journal, const char *cgroup, uint64_t quota_us,
		     struct error *error);
int cgroup_read_quota(const char *cgroup, uint64_t *ret_us);
int cgroup_read_throttled(const char *cgroup, uint64_t *ret_ns);

/*
 * Finds a memory or CPU limit that a process would escape by moving between the two. Returns the
 * path of its file, which the caller frees, or NULL.
 */
char *cgroup_find_limit_left(const char *from, const char *to);
