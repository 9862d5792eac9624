/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* What `ballast usage` needs of a job's record. See docs/reference/usage.md. */

#include "base/json.h"

#define HISTORY_FILES_LIMIT 4096 /* that one sum may read */

/* By what a figure is shared out when its job crosses the edge of a period. */
enum usage_curve {
	BY_TIME,
	BY_CPU,
	BY_IDLE_CPU,
	BY_IDLE_GPU,
	BY_ENERGY,
	USAGE_CURVES
};

/* Everything that is summed. The stored form has them in this order. */
enum usage_figure {
	FIGURE_CPU,
	FIGURE_GPU,
	FIGURE_ENERGY,
	FIGURE_REQUESTED_CPU,
	FIGURE_IDLE_CPU,
	FIGURE_REQUESTED_MEMORY,
	FIGURE_IDLE_MEMORY,
	FIGURE_IDLE_GPU,
	FIGURE_GPU_ENERGY,
	FIGURE_MODELLED_ENERGY,
	FIGURE_UNSPLIT_CPU,
	FIGURE_COUNT
};

struct figure_kind {
	const char *name; /* in JSON and CSV */
	enum usage_curve curve;
	bool none_is_zero; /* in a sum to which no job adds; the others are then unknown */
};

extern const struct figure_kind figure_kinds[FIGURE_COUNT];

enum usage_flag {
	USAGE_LOGIN = 1 << 0,
	USAGE_INCOMPLETE = 1 << 1,
};

/*
 * The columns of the `usage` table and its figures, without those that are unknown; or NULL for a
 * job that has not run. One that is not over counts until `now_seconds`.
 */
json_t *usage_entry(const json_t *record, double now_seconds);

/* A time in a record, in milliseconds since the epoch; 0 if it has none. */
int64_t record_time_ms(const json_t *record, const char *key);
