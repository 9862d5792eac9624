/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* The sums of `ballast usage`, as people read them: in a terminal or on a page. */

#include "command/view.h"

struct usage_view {
	const char *by, *sort, *user; /* the last two may be NULL */
	json_t *sums, *days;
	const json_t *result, *total;
	double since, until; /* as asked for, or NAN */
};

struct usage_column {
	const char *title, *heading; /* in a terminal, and on a page */
	const char *field;
	const char *whole; /* of which the field is also shown as a share, or NULL */
	unsigned spare;
	bool is_optional; /* so it is left out while the total, or its whole, is 0 */
};

extern const struct usage_column usage_columns[]; /* ends with an empty one */

bool usage_column_is_shown(const struct usage_view *view, const struct usage_column *column);

/* In a unit that suits the total, so that one column has one unit. */
struct short_text usage_amount(const struct usage_view *view, const char *field, double value);

double usage_unit(const struct usage_view *view, const char *field); /* that it is shown in */

/* The caller frees these. */
char *usage_cell(const struct usage_view *view, const struct usage_column *column,
		 const json_t *sum);
char *usage_period(const struct usage_view *view);

const char *usage_key(const json_t *sum);

/* Sentences that explain the marks. */
json_t *usage_notes(const struct usage_view *view);

void usage_print_table(const struct usage_view *view);
void usage_write_html(const struct usage_view *view, FILE *out);
