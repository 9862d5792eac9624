/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* Vectors of resources, and the two ways to compare them. See docs/reference/planner.md,
 * "Arithmetic". */

#include "base/util.h"

#define RESOURCES_LIMIT 8

enum {
	RESOURCE_MEMORY,
	RESOURCE_CPU,
	RESOURCE_EXTRA, /* the first of the others */
};

/* Components that are not in use stay zero. Sums saturate rather than wrap. */
struct amount {
	int64_t of[RESOURCES_LIMIT];
};

#define NO_AMOUNT ((struct amount){ { 0 } })

static inline struct amount amount_add(struct amount a, struct amount b)
{
	for (int i = 0; i < RESOURCES_LIMIT; i++)
		if (__builtin_add_overflow(a.of[i], b.of[i], &a.of[i]))
			a.of[i] = b.of[i] < 0 ? INT64_MIN : INT64_MAX;
	return a;
}

static inline struct amount amount_subtract(struct amount a, struct amount b)
{
	for (int i = 0; i < RESOURCES_LIMIT; i++)
		if (__builtin_sub_overflow(a.of[i], b.of[i], &a.of[i]))
			a.of[i] = b.of[i] < 0 ? INT64_MAX : INT64_MIN;
	return a;
}

static inline bool amount_equals(struct amount a, struct amount b)
{
	return memcmp(&a, &b, sizeof(a)) == 0;
}

static inline bool amount_is_zero(struct amount a)
{
	return amount_equals(a, NO_AMOUNT);
}

/* The manual's a ⊖ b: memory and CPU stop at zero, and other resources do not. */
struct amount amount_deduct(struct amount a, struct amount b);

/* Every negative component becomes zero. */
struct amount amount_positive(struct amount a);

/* The lesser of the two in each component, unlike amount_min(). */
struct amount amount_clip(struct amount a, struct amount limit);

/* The factor is a float on purpose: 100 × 0.7 is 69. */
struct amount amount_scale(struct amount a, float factor);

/* Truncates, and saturates. */
int64_t whole_part(double value);

enum calculator_kind {
	CALCULATOR_MEMORY,
	CALCULATOR_DOMINANT,
};

struct calculator {
	enum calculator_kind kind;
	int resource_count;
	struct amount total; /* what shares are taken of */
};

/* Negative, zero or positive, as strcmp(). */
int amount_compare(const struct calculator *calculator, struct amount a, struct amount b);

static inline bool amount_above(const struct calculator *calculator, struct amount a,
				struct amount b)
{
	return amount_compare(calculator, a, b) > 0;
}

static inline bool amount_above_zero(const struct calculator *calculator, struct amount a)
{
	return amount_above(calculator, a, NO_AMOUNT);
}

/* Each gives one whole operand, the first on a tie. */
struct amount amount_min(const struct calculator *calculator, struct amount a, struct amount b);
struct amount amount_max(const struct calculator *calculator, struct amount a, struct amount b);

/* The largest counted share of the total; 0 if the total has none of the counted resources. */
double amount_share(const struct calculator *calculator, struct amount a);

/* The first so many components are the counted ones. */
static inline int counted_resources(const struct calculator *calculator)
{
	return calculator->kind == CALCULATOR_MEMORY ? 1 : calculator->resource_count;
}

int amount_count_positive(const struct calculator *calculator, struct amount a);

static inline bool amount_all_positive(const struct calculator *calculator, struct amount a)
{
	return amount_count_positive(calculator, a) == counted_resources(calculator);
}

/* False for shares of nothing, where "ties with" is not transitive and sorting means nothing. */
static inline bool calculator_can_sort(const struct calculator *calculator)
{
	return calculator->kind == CALCULATOR_MEMORY || !amount_is_zero(calculator->total);
}
