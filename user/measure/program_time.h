/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* The CPU time of chosen programs in each user's slice, through host.program_time. */

#include "base/file.h"

#define PROGRAM_FILES_LIMIT 2000

struct program_time;

struct host_program_time {
	/* These two wait for the kernel and the disk, so not on the event loop. */
	int (*open)(bool is_v1, struct program_time **ret, struct error *error);
	/* In place of the last, but for those of them that have been deleted and still run. */
	int (*choose)(struct program_time *counter, const struct path_list *files,
		      struct error *error);
	/* By the inode of the slice's cgroup. The count begins at the first call. */
	uint64_t (*read_ns)(struct program_time *counter, uint64_t slice);
	void (*close)(struct program_time *counter);
};

extern const struct host_program_time bpf_program_time;

/*
 * The files that a list such as "gcc,/opt/bin/copy" stands for. An item that gives none is passed
 * over, and the last such is explained with -ENOENT. Not on the event loop.
 */
int program_files_find(const char *list, struct path_list *ret, struct error *error);
