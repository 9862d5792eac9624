/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* The rows of several histories, and of the jobs that still run, as one list in USAGE_ORDER. */

#include "history/database.h"
#include "history/usage_entry.h"

struct usage_selection {
	const char *const *paths;
	size_t path_count;
	bool are_copies; /* rather than the agent's own */
	const json_t *running; /* entries, of the first path's node */
	int64_t since_ms, until_ms;
	const char *key_column; /* NULL: none */
	uint64_t uid; /* with `user`: either may match. NO_VALUE and NULL: anyone */
	const char *user;
	uint64_t only_uid;
};

struct usage_row {
	uint64_t job; /* the same for rows that are parts of one job, which come together */
	const char *node, *key;
	int64_t start_ms, end_ms;
	unsigned flags;
	double figures[FIGURE_COUNT]; /* NAN: unknown */
};

struct usage_rows;

/* `scratch` is an empty database, which must outlast the rows. Adds texts to `warnings`. */
int usage_rows_open(const struct usage_selection *selection, sqlite3 *scratch, json_t *warnings,
		    struct usage_rows **ret, struct error *error);
void usage_rows_close(struct usage_rows **pointer);

json_t *usage_rows_nodes(const struct usage_rows *rows); /* their names, each once */

/* 1 with a row, which is valid until the next call; 0 at the end. */
int usage_rows_next(struct usage_rows *rows, const struct usage_row **ret, struct error *error);

/* Of the latest row. It is empty if there is none, and for a running job it may stop short. */
void usage_rows_series(struct usage_rows *rows, struct series *ret);
