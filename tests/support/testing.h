/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* cmocka, with the headers it needs first, and what several tests share. */

#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/util.h"

#define assert_contains(text, part)                                             \
	do {                                                                    \
		if (!strstr(text, part))                                        \
			fail_msg("\"%s\" does not contain \"%s\"", text, part); \
	} while (0)

/* In place of cmocka's assert_float_equal(), to which NaN equals anything. */
#undef assert_float_equal
#define assert_near(actual, expected, margin)                      \
	do {                                                       \
		const double got = (actual), wanted = (expected);  \
                                                                   \
		if (!(fabs(got - wanted) <= (margin)))             \
			fail_msg("%.9g is not %.9g", got, wanted); \
	} while (0)

/* A seeded generator, so that a failure repeats: struct random random = { seed }. */
struct random {
	uint64_t state;
};

uint64_t random_next(struct random *random);
int64_t random_between(struct random *random, int64_t low, int64_t high); /* both included */
double random_real(struct random *random, double low, double high);

/* cmocka fixtures: the test runs in an empty directory, whose path is *state. */
int scratch_setup(void **state);
int scratch_teardown(void **state);
#define scratch_test(test) cmocka_unit_test_setup_teardown(test, scratch_setup, scratch_teardown)

/* Makes the file, and the directories above it. */
void put_file(const char *path, const char *format, ...) PRINTF_LIKE(2);

/* DIR/NAME holds that text, less its final newline. */
void assert_attribute(const char *dir, const char *name, const char *expected);

/* NAME in the outside test data, which $BALLAST_CASES names, or NULL. The caller frees it. */
char *outside_case(const char *name);

/* First in a program that replaces its environment, where cmocka looks for its output's format. */
void keep_output_format(void);
