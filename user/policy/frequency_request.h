/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* A job's --cpu-freq, in Slurm's grammar: p1[-p2][:governor]. See docs/reference/frequency.md. */

#include "base/error.h"

#define KHZ_LIMIT UINT64_C(100000000) /* 100 GHz */

enum frequency_name {
	FREQUENCY_NUMBER,
	FREQUENCY_LOW,
	FREQUENCY_MEDIUM,
	FREQUENCY_HIGHM1,
	FREQUENCY_HIGH,
};

struct frequency_value {
	enum frequency_name name;
	uint64_t khz; /* of a FREQUENCY_NUMBER */
};

/* One value is both ends. A governor alone is low-high. */
struct frequency_request {
	struct frequency_value from, to;
	const char *governor; /* a constant, spelt as the kernel does; NULL if none is named */
};

/* Indexes into an ascending table, both included. They are equal for a pinned frequency. */
struct frequency_range {
	size_t slowest, fastest;
};

/* kHz, or a number with a unit: 2400000, 2400MHz, 2.4GHz. */
int frequency_parse_khz(const char *text, uint64_t *ret_khz, struct error *error);

int frequency_request_parse(const char *text, struct frequency_request *ret, struct error *error);

/* The table is ascending and not empty. -EINVAL if the range runs backward on it. */
int frequency_request_resolve(const struct frequency_request *request, const uint64_t *table_khz,
			      size_t count, struct frequency_range *ret, struct error *error);
