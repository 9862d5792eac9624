/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* The indexes of a job array. A task's position counts from 0, in the order of the indexes. */

#include "base/error.h"

#define ARRAY_INDEX_LIMIT 999999999
#define ARRAY_SIZE_LIMIT 1000000 /* the most that MaxArraySize can be */
#define ARRAY_RANGES_LIMIT 4096
#define ARRAY_TEXT_LIMIT_BYTES (32 * KIB)

struct index_range {
	uint32_t first, step, count;
};

/* All zero is one with no tasks. */
struct array {
	struct index_range *ranges; /* ascending, and not overlapping */
	size_t range_count;
	uint64_t tasks;
	uint64_t limit; /* how many may run at once; 0: any */
};

/* "1-99:2,200%8". An index that is given twice counts once. Clear *ret in any case. */
int array_parse(const char *text, uint64_t most_tasks, struct array *ret, struct error *error);
void array_clear(struct array *array);

/* The index must be above all that it has. */
void array_append(struct array *array, uint32_t index);

uint32_t array_index_at(const struct array *array, uint64_t position);
uint64_t array_position_of(const struct array *array, uint64_t index); /* NO_VALUE: none */

/* As array_parse() takes it, but for the limit. After that many ranges comes "...". */
char *array_format(const struct array *array, size_t most_ranges);

/* Adds `count` of another's tasks from that position on, which must lie above all that it has. */
void array_append_part(struct array *array, const struct array *whole, uint64_t position,
		       uint64_t count);
