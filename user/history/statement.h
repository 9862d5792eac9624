/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* SQL statements whose values come from JSON. A damaged file gives -EBADMSG. */

#include <sqlite3.h>

#include "base/error.h"
#include "base/json.h"

/* What the last call on it failed with. */
int database_failure(sqlite3 *database, struct error *error);

int database_run(sqlite3 *database, const char *sql, struct error *error);

void statement_free(sqlite3_stmt **statement);
#define AUTO_STATEMENT CLEANUP(statement_free)

/* Both bind each :name to that field of `values`, or to NULL. */
int statement_new(sqlite3 *database, const char *sql, const json_t *values, sqlite3_stmt **ret,
		  struct error *error);
void statement_reuse(sqlite3_stmt *statement, const json_t *values);

/* 1 with a row, 0 at the end. */
int statement_step(sqlite3_stmt *statement, struct error *error);

/* Runs one statement. Gives the first value of its first row, if it has one and *ret is wanted. */
int statement_run(sqlite3 *database, const char *sql, const json_t *values, int64_t *ret,
		  struct error *error);

/* Valid until the next step. */
static inline const char *statement_text(sqlite3_stmt *statement, int column)
{
	return (const char *)sqlite3_column_text(statement, column);
}
