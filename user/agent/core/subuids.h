/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* Subordinate uids, which let one person act as thousands of users. See subuid(5). */

#include <sys/stat.h>

#include "base/util.h"

#define SUBUID_FILE "/etc/subuid"

/* All zero is a table that has not been read yet. */
struct subuids {
	struct subuid_range *ranges; /* sorted, and without overlaps */
	size_t count;
	struct stat status; /* of the file, when it was read */
	uint64_t next_check_ns;
};

/* Reads the file if it has changed. Cheap enough for every request. */
void subuids_refresh(struct subuids *subuids);
void subuids_clear(struct subuids *subuids);

/* A number above every uid, which all of one owner's subordinate uids share. 0 for other uids. */
uint64_t subuids_owner(const struct subuids *subuids, uid_t uid);
