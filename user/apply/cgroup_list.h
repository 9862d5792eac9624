/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* Listing what is in a cgroup. One that is gone holds nothing. */

#include <sys/types.h>

#include "base/util.h"

struct cgroup_list {
	char **paths;
	size_t count;
};

void cgroup_list_free(struct cgroup_list *list);
#define AUTO_CGROUP_LIST CLEANUP(cgroup_list_free)

/* Appends the cgroups that are directly inside. */
void cgroup_list_children(const char *cgroup, struct cgroup_list *list);

/* Those in and under it. Returns their number; the caller frees the array. */
size_t cgroup_list_processes(const char *cgroup, pid_t **ret);
