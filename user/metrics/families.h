/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* Every metric, and the field of the agent's answers that it comes from.
 * See docs/reference/metrics.md. */

#include <stdbool.h>

enum metric_type {
	GAUGE,
	COUNTER,
	INFO, /* 1, for its labels */
	LENGTH, /* of an array */
};

struct family {
	const char *name; /* after "ballast_"; NULL ends the list */
	enum metric_type type;
	const char *field; /* a path with dots. One that is null or absent gives no sample */
	const char *help;
	double scale; /* 0: 1 */
	const char *each; /* the field is an object: a sample for each key, under this label */
};

/* Families whose samples come from the same records, and have the same labels. */
struct family_group {
	const char *records; /* the path of an object or an array; NULL ends the list */
	const char *const *labels; /* a label and its field, and so on until NULL */
	const struct family *families;
	bool needs_gpus; /* a job that has none, or else a node, gets no sample */
};

/* Paths start from {"up", "status", "totals", "gpus", "jobs"}. */
extern const struct family_group family_groups[];
