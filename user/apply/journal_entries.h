/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* The journal in memory: a tree of directories, so that finding a job's entries visits only them.
 */

#include "base/util.h"

struct journal_directory;

struct journal_entry {
	const char *dir;
	char *name, *original;
	struct journal_directory *directory;
	struct journal_entry *next; /* in that directory */
};

struct journal_entries {
	void *index; /* of the directories, by path */
	size_t count;
};

struct journal_entry *journal_entries_find(const struct journal_entries *entries, const char *dir,
					   const char *name);

/* Replaces the entry if there is one. */
struct journal_entry *journal_entries_put(struct journal_entries *entries, const char *dir,
					  const char *name, const char *original);
void journal_entries_drop(struct journal_entries *entries, struct journal_entry *entry);

/* The entries in and below `dir` (NULL: all). The caller frees the array. */
size_t journal_entries_list(const struct journal_entries *entries, const char *dir,
			    struct journal_entry ***ret);
