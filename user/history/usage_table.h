/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/*
 * A narrow copy of each record's figures, in an order that has the parts of one of Slurm's jobs
 * side by side. So a sum is one pass, and needs no memory of the jobs that it has seen.
 */

#include "history/statement.h"
#include "history/usage_entry.h"

#define USAGE_ORDER "slurm_id, uid, cluster, submit_ms, id"

#define USAGE_DECLARATIONS                                                             \
	"slurm_id INTEGER, uid INTEGER, cluster TEXT, submit_ms INTEGER, id INTEGER, " \
	"start_ms INTEGER, end_ms INTEGER, record INTEGER, figures BLOB, user TEXT, "  \
	"account TEXT, queue TEXT, name TEXT, slurm_array_id INTEGER, "                \
	"slurm_array_index INTEGER"

/* A statement that adds a row. Each column's value comes from the field of its name. */
int usage_table_prepare(sqlite3 *database, const char *table, sqlite3_stmt **ret,
			struct error *error);

int usage_table_insert(sqlite3_stmt *statement, const json_t *entry, struct error *error);

/* Reads the column `figures`, and returns the flags. What is unknown is NAN. */
unsigned usage_table_figures(sqlite3_stmt *row, int column, double *ret);

/* Takes the place of that record's row, if it has one. */
int usage_table_put(sqlite3 *database, int64_t record, const json_t *job, struct error *error);

/* Gives rows to a batch of the records that format 1 left without. 1 if there may be more. */
int usage_table_catch_up(sqlite3 *database, struct error *error);
