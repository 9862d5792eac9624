/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* A job's use over time, in a bounded number of points however long it runs.
 * See docs/internals/formats.md.
 */

#include "base/json.h"

#define SERIES_POINTS_LIMIT 128
#define SERIES_UNKNOWN (-1)

enum level {
	LEVEL_ANON,
	LEVEL_MEMORY,
	LEVEL_SWAP,
	LEVEL_COUNT
};

struct sample {
	int64_t at_ms; /* since the job's start */
	int64_t cpu_ns, energy_mj; /* totals */
	int64_t bytes[LEVEL_COUNT], peak_bytes[LEVEL_COUNT];
	/* The time and CPU time that the energy does not cover yet. Without the second, it goes by
	 * time. */
	int64_t uncharged_ms, uncharged_cpu_ns;
};

struct gpu_sample {
	int64_t busy_ms, measured_ms; /* totals, summed over its GPUs */
	int64_t memory_bytes;
};

enum {
	POINT_AT_MS,
	POINT_CPU_US,
	POINT_ENERGY_MJ,
	POINT_LEVELS_KIB, /* the highest since the point before, by enum level */
	POINT_GPU_BUSY_MS = POINT_LEVELS_KIB + LEVEL_COUNT,
	POINT_GPU_MEASURED_MS,
	POINT_GPU_KIB, /* the highest since the point before */
	POINT_INNER_CPU_US, /* of the jobs inside it */
	POINT_VALUES
};

/* A job's energy as of a reading of the meter, which comes between samples or after several. */
struct charge {
	int64_t at_ms, cpu_us, energy_mj;
};

/* It starts as zeroes. */
struct series {
	unsigned width_shift; /* there is at most one point in each 2^shift milliseconds */
	size_t count;
	int64_t points[SERIES_POINTS_LIMIT + 1][POINT_VALUES];
	struct charge charge; /* the latest; the points after it have no energy yet */
};

/* Ten bytes a number at worst. */
#define SERIES_ENCODED_LIMIT_BYTES (5 + SERIES_POINTS_LIMIT * POINT_VALUES * 10)

void series_add(struct series *series, const struct sample *sample);

/* These add to the latest sample. */
void series_add_gpus(struct series *series, const struct gpu_sample *sample);
void series_add_inner_cpu(struct series *series, int64_t cpu_ns);

/* Carries it on to the job's end, or if the record has none to that time. */
void series_finish(struct series *series, const json_t *record, double now_seconds);

size_t series_encode(const struct series *series, uint8_t *ret);
int series_decode(const uint8_t *data, size_t size, struct series *ret);

/* As the `report` request gives it: rates in place of totals. */
json_t *series_to_json(const struct series *series);
