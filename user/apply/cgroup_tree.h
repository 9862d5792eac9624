/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/*
 * How cgroups are mounted. A cgroup is named by its absolute path. On v1 and hybrid nodes that is
 * its path in the memory hierarchy, and it has a sibling of the same name in each other one.
 */

#include <sys/types.h>

#include "base/error.h"

#define CGROUP_ROOT "/sys/fs/cgroup"

enum cgroup_mode {
	CGROUP_V2,
	CGROUP_HYBRID,
	CGROUP_V1
};

int cgroup_detect_mode(enum cgroup_mode *ret, struct error *error);
const char *cgroup_mode_name(enum cgroup_mode mode);

/* Whether the controllers are in v1 hierarchies, as they are on a hybrid node too. */
bool cgroups_are_v1(void);

/* The root cgroup's name. */
const char *cgroup_top(void);

/* On v1 this asks about the node, whatever the cgroup. */
bool cgroup_has_controller(const char *cgroup, const char *controller);

/* The directory with that controller's files for this cgroup. The caller frees it. */
char *cgroup_sibling(const char *cgroup, const char *controller);

/* Where the process is for that controller; "memory" gives its cgroup's name. */
int cgroup_of_process(pid_t pid, const char *controller, char **ret);

/* Tells it from a later one of the same name, and is its id on v2. 0 if it is not there. */
uint64_t cgroup_inode(const char *cgroup);

/* Whether `cgroup` is `ancestor` or lies under it. */
bool cgroup_is_within(const char *cgroup, const char *ancestor);

/* Whether the process is in or under it. */
bool cgroup_holds(const char *cgroup, pid_t pid);

/* Whether a file of words, such as cgroup.controllers, has this one; or its text, which may be
 * NULL. */
bool words_include(const char *words, const char *word);
bool cgroup_file_lists(const char *cgroup, const char *name, const char *word);

/* Visits the deepest first, and adds up what the visits return. */
int cgroup_visit(const char *cgroup, int (*visit)(const char *cgroup, int argument), int argument);
