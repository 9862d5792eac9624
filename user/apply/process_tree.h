/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/*
 * A cgroup for some processes of a login, so that they can be limited and frozen without the rest.
 * On v1 it is in the freezer hierarchy only. Whatever moves a process can block.
 */

#include <sys/types.h>

#include "base/error.h"

/* Its journal entry is JOURNAL_TREES/SLOT. See docs/internals/formats.md. */
#define JOURNAL_TREES "/@guard"
#define JOURNAL_TREE "tree"
#define TREE_CGROUP_PREFIX "ballast-guard-"

struct process_tree {
	char *cgroup;
	char *origin; /* where its processes came from, and go back to */
	uint64_t uid, pid; /* of the process that it is known by */
	char *name;
};

struct process_tree process_tree_copy(const struct process_tree *tree);
void process_tree_clear(struct process_tree *tree);

/* For the journal. The caller frees it. */
char *process_tree_format(const struct process_tree *tree);
int process_tree_parse(const char *text, struct process_tree *ret);

/* The cgroup of a process in the hierarchy that freezes, or NULL. The caller frees it. */
char *process_tree_origin(pid_t pid);

bool process_is_exempt_from_oom(pid_t pid);

struct tree_member {
	pid_t pid;
	uint64_t start_ticks;
};

/* The processes in a cgroup itself. Returns how many; the caller frees them. */
size_t cgroup_processes(const char *cgroup, pid_t **ret);

/* Those of a tree. The first *ret_waiting of them are frozen apart from the rest. */
size_t process_tree_list(const struct process_tree *tree, pid_t **ret, size_t *ret_waiting);

/* Keeps just these frozen, in a cgroup inside the tree's, whether or not the rest is. */
int process_tree_set_waiting(const struct process_tree *tree, const pid_t *pids, size_t count);

/*
 * Moves them in from the origin, and then what they have started since `since_ticks`. Those that
 * have ended, are elsewhere or are exempt from the OOM killer stay out, which is no error.
 */
int process_tree_gather(const struct process_tree *tree, const struct tree_member *members,
			size_t count, uint64_t since_ticks);

/* Not journalled: the tree's entry stands for it. */
int process_tree_set_freeze(const struct process_tree *tree, bool freeze);

/* A pidfd, if the process is in the tree. */
int process_tree_open(const struct process_tree *tree, pid_t pid);

/* On v1 a frozen process cannot die, so it also leaves. */
int process_tree_kill(const struct process_tree *tree, pid_t pid);

/*
 * Thaws it, lifts its limits, moves its processes back and removes the cgroup. If their login has
 * ended meanwhile, they go to a cgroup of its name.
 */
int process_tree_dissolve(const struct process_tree *tree);
