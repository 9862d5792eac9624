/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* Sums by key. Past a number of keys they go to a file, so that memory stays bounded. */

#include "history/usage_rows.h"

struct usage_sums {
	sqlite3 *scratch;
	const char *table; /* there, which no other uses */
	void *tree;
	size_t count;
};

int usage_sums_open(struct usage_sums *sums, sqlite3 *scratch, const char *table,
		    struct error *error);
void usage_sums_clear(struct usage_sums *sums);

/* The key may be NULL. Each of the rows' jobs counts once under it. */
void usage_sums_add(struct usage_sums *sums, const char *key, const struct usage_row *row,
		    const double *figures);

/* Call it only between two jobs. */
int usage_sums_make_room(struct usage_sums *sums, struct error *error);

/* Whether sums can be sorted by that field. */
bool usage_sums_has_field(const char *name);

/* Rows for usage_sum_to_json(): by `key` in rising order, and by any other field in falling. */
int usage_sums_select(struct usage_sums *sums, const char *sort, sqlite3_stmt **ret,
		      struct error *error);
json_t *usage_sum_to_json(sqlite3_stmt *row);
