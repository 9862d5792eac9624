/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/*
 * Tells, when asked, which directories have had a write. The event loop's own inotify would wake
 * the agent for each, and takes 400 bytes a watch, of which a node can have thousands.
 */

#include "base/util.h"

/* Its owner keeps it in one place while it is on. All zero is one that is off. */
struct write_watch {
	struct write_watches *set;
	int number;
};

struct write_watches {
	int fd; /* negative if the kernel has no inotify to spare */
	struct write_watch **list; /* by number, which several share if they are of one directory */
	size_t count;
};

void write_watches_open(struct write_watches *set);
void write_watches_close(struct write_watches *set);

/* It stays off if that fails. */
void write_watch_start(struct write_watches *set, struct write_watch *watch, const char *directory);
void write_watch_stop(struct write_watch *watch);

static inline bool write_watch_is_on(const struct write_watch *watch)
{
	return watch->set;
}

/* Calls back, once or more, for each that has had a write since the last call. */
void write_watches_read(struct write_watches *set, void (*written)(struct write_watch *watch));
