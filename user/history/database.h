/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/*
 * The SQLite file. See docs/internals/formats.md. A function that finds it damaged returns
 * -EBADMSG, and one that finds a newer format -EPROTONOSUPPORT.
 */

#include "history/series.h"
#include "history/statement.h"

enum database_use {
	DATABASE_READ,
	DATABASE_WRITE, /* creates it, or brings it to the present format, if need be */
};

int database_open(const char *path, enum database_use use, sqlite3 **ret, struct error *error);
void database_close(sqlite3 **database);
#define AUTO_DATABASE CLEANUP(database_close)

/* Closes one that was open for writing, and marks it as whole. */
void database_finish(sqlite3 **database);

/* NULL, unless it seems to be a copy that lacks the log of the latest changes. The caller frees it.
 */
char *database_copy_warning(sqlite3 *database, const char *path);
int database_format(sqlite3 *database);

/* Closes it without another write, and renames it. The caller frees the new name. */
int database_set_aside(sqlite3 **database, const char *path, char **ret, struct error *error);

/* Whether someone has deleted or renamed the file. */
bool database_has_moved(sqlite3 *database);

/* `job` is as `show` gives it. One that is there already takes only Slurm's later news. */
int database_add_job(sqlite3 *database, const json_t *job, const struct series *series,
		     struct error *error);

/* The job in that row of `records`, with its steps and events. */
int database_read_job(sqlite3 *database, int64_t row, json_t **ret, struct series *ret_series,
		      struct error *error);

int database_column_series(sqlite3_stmt *statement, int column, struct series *ret);

/* The series of a job that still runs, for the next helper. Without one, *ret is empty. */
int database_save_running(sqlite3 *database, uint64_t id, const struct series *series,
			  int64_t now_ms, struct error *error);
void database_load_running(sqlite3 *database, uint64_t id, struct series *ret);

struct retention {
	uint64_t seconds; /* 0: for ever */
	uint64_t bytes;
};

/* Deletes a batch of the oldest jobs, if they are too old or too many. 1 if there may be more. */
int database_prune(sqlite3 *database, const struct retention *retention, int64_t now_ms,
		   struct error *error);
uint64_t database_size_bytes(sqlite3 *database);
