/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* The original value of everything that the agent changes and must put back.
 * See docs/internals/formats.md.
 */

#include "base/error.h"

struct journal;

/*
 * What is set through systemd has the directory PREFIX/SLICE/PROPERTY. Memory ceilings are put back
 * only when their prefix is asked for by name.
 */
#define JOURNAL_SLICES "/@slice"
#define JOURNAL_SLICE_CEILINGS "/@ceiling"
#define JOURNAL_SLICE_VALUE "value"

/* Where an agent with that state directory keeps the journal and its mirror. */
struct journal_paths {
	char *file, *mirror;
};

struct journal_paths journal_paths_in(const char *state_directory);
void journal_paths_clear(struct journal_paths *paths);

#define AUTO_JOURNAL_PATHS CLEANUP(journal_paths_clear)

/*
 * Entries from an earlier boot are dropped. The mirror, which may be NULL, is a second copy in
 * memory, for when the disk is full or read-only or the first is damaged.
 */
int journal_open(const char *path, const char *mirror_path, struct journal **ret,
		 struct error *error);
void journal_close(struct journal *journal);

/* How many entries it holds. Unlike journal_open(), this never mends or moves the file. */
int journal_count(const char *path, const char *mirror_path, size_t *ret, struct error *error);

/*
 * Records DIR/NAME's present value, unless it has an entry already. Call it before each write, and
 * do not write if it fails.
 */
int journal_remember(struct journal *journal, const char *dir, const char *name,
		     struct error *error);

/* The same, where the value to put back is not what the attribute reads. */
int journal_remember_value(struct journal *journal, const char *dir, const char *name,
			   const char *original, struct error *error);

/* The same, but it replaces what was recorded. If that fails, the old entry stands. */
int journal_replace_value(struct journal *journal, const char *dir, const char *name,
			  const char *original, struct error *error);

/*
 * Writes an attribute that another program writes too, and records both the original and this
 * value. The original is put back only while the attribute still has this value.
 */
int journal_write_shared(struct journal *journal, const char *dir, const char *name,
			 const char *value, struct error *error);
bool journal_is_overwritten(const struct journal *journal, const char *dir, const char *name);

/* What was recorded for DIR/NAME, or NULL. It is valid until the entry is restored or forgotten. */
const char *journal_original(const struct journal *journal, const char *dir, const char *name);

/* Adds each DIR that has an entry of that name. */
struct path_list;
void journal_list_dirs(const struct journal *journal, const char *name, struct path_list *dirs);

/* Writes a cpuset.cpus that has an entry, so that no thread loses its pin even in a crash. */
int journal_write_cpuset(struct journal *journal, const char *dir, const char *list);

/* Drops the entries under a directory that is gone, such as a job's cgroup. */
void journal_forget(struct journal *journal, const char *dir);

/* Drops one entry, if there is one: the caller has put its value back. */
void journal_drop(struct journal *journal, const char *dir, const char *name);

/* Told of each attribute that changed back, or with a `failure`, that could not. */
typedef void journal_report(const char *path, const char *from, const char *to, const char *failure,
			    void *context);

/*
 * Puts back every entry under `dir` (NULL: all), going on past failures, whose entries stay.
 * An attribute that no longer exists counts as done. `report` may be NULL. Returns how many failed.
 */
size_t journal_restore(struct journal *journal, const char *dir, journal_report *report,
		       void *context);

typedef bool journal_filter(const char *dir, const char *name);

/* The same, for all but the entries that `kept` picks, which stay. It may be NULL. */
size_t journal_restore_except(struct journal *journal, journal_filter *kept, journal_report *report,
			      void *context);
