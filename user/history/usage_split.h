/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* How much of a job's use fell into a part of its life. */

#include "history/usage_rows.h"

struct usage_split {
	size_t count;
	struct split_point {
		int64_t time_ms;
		double totals[USAGE_CURVES]; /* in no particular unit */
	} points[SERIES_POINTS_LIMIT + 2];
};

/* Where the series says nothing, use counts as even. */
void usage_split_init(struct usage_split *split, const struct usage_row *row,
		      const struct series *series);

/* Gives the row's figures between two times. Those of adjoining spans add up to the whole. */
void usage_split_figures(const struct usage_split *split, const struct usage_row *row,
			 int64_t from_ms, int64_t to_ms, double *ret);
