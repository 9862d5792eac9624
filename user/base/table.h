/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* Aligned columns for a terminal. Cells may hold users' text: each is made printable. */

#include "base/bytes.h"

#define TABLE_COLUMNS_LIMIT 24

struct table_column {
	const char *title; /* NULL ends the list */
	bool right; /* aligned to the right, as numbers are */
	unsigned max_width; /* a longer cell ends in "..."; 0: no limit */
	unsigned spare; /* where room is short, the column with the highest goes first; 0: never */
	bool optional; /* it is left out if every cell is "-" */
};

/* AUTO_TABLE struct table table = { .columns = columns }; */
struct table {
	const struct table_column *columns;
	struct bytes text; /* every cell and its NUL: a block each would be mostly overhead */
	size_t *cells; /* where each starts there */
	size_t cell_count;
	size_t widths[TABLE_COLUMNS_LIMIT]; /* set by table_fit(); 0 for a column left out */
};

void table_free(struct table *table);
#define AUTO_TABLE CLEANUP(table_free)

/* Adds the next cell, left to right and row after row. NULL is shown as "-". */
void table_add_text(struct table *table, const char *text);
void table_add(struct table *table, const char *format, ...) PRINTF_LIKE(2);

/* In columns; 0 if it is not a terminal. */
size_t terminal_width(FILE *out);

/* Titles and rows. On a terminal, spare columns are left out until the lines fit. */
void table_print(struct table *table, FILE *out);

/* For drawing it oneself: fit it, then take its lines, of which line 0 has the titles. */
void table_fit(struct table *table, size_t width);
size_t table_line_count(const struct table *table);
char *table_line(const struct table *table, size_t line);
