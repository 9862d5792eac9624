// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <math.h>

#include "../../tools/bench/statistics.h"
#include "support/testing.h"

/* 1 to `count`, from the top down. */
static struct samples ranks(size_t count)
{
	struct samples samples = {};

	while (count)
		samples_add(&samples, (double)count--);
	return samples;
}

static void the_median_is_the_middle_or_between_the_two(void **state)
{
	struct samples odd = ranks(7), even = ranks(8), none = {};

	assert_near(samples_median(&odd), 4, 0);
	assert_near(samples_median(&even), 4.5, 0);
	assert_true(isnan(samples_median(&none)));
}

/* Those of the sign test at 5%, two-sided. */
static void the_interval_has_the_ranks_of_the_binomial_distribution(void **state)
{
	static const size_t cases[][2] = { { 6, 1 },  { 8, 1 },	 { 9, 2 },   { 11, 2 },
					   { 12, 3 }, { 15, 4 }, { 31, 10 }, { 100, 40 } };

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct samples samples = ranks(cases[i][0]);
		struct confidence confidence = samples_confidence(&samples);

		assert_near(confidence.low, cases[i][1], 0);
		assert_near(confidence.high, cases[i][0] + 1 - cases[i][1], 0);
	}
}

static void it_holds_the_median_of_a_skewed_distribution(void **state)
{
	static const size_t counts[] = { FEWEST_SAMPLES, 11, 31, SAMPLES_LIMIT };
	struct random random = { 1 };

	for (size_t i = 0; i < ARRAY_SIZE(counts); i++) {
		unsigned held = 0;

		for (int trial = 0; trial < 2000; trial++) {
			struct samples samples = {};
			struct confidence confidence;

			while (samples.count < counts[i])
				samples_add(&samples, 1 / random_real(&random, 0, 1));
			confidence = samples_confidence(&samples);
			held += confidence.low <= 2 && confidence.high >= 2;
		}
		assert_in_range(held, 1880, 1995);
	}
}

static void an_interval_that_spans_the_target_is_inconclusive(void **state)
{
	struct samples samples = ranks(9);
	struct confidence two_to_eight = samples_confidence(&samples);

	assert_int_equal(judge_target(two_to_eight, 8), TARGET_MET);
	assert_int_equal(judge_target(two_to_eight, 7.9), TARGET_INCONCLUSIVE);
	assert_int_equal(judge_target(two_to_eight, 2), TARGET_INCONCLUSIVE);
	assert_int_equal(judge_target(two_to_eight, 1.9), TARGET_MISSED);
}

static void too_few_samples_decide_nothing(void **state)
{
	for (size_t count = 0; count < FEWEST_SAMPLES; count++) {
		struct samples samples = ranks(count);

		assert_int_equal(judge_target(samples_confidence(&samples), 1000),
				 TARGET_INCONCLUSIVE);
		assert_int_equal(judge_target(samples_confidence(&samples), 0.001),
				 TARGET_INCONCLUSIVE);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_median_is_the_middle_or_between_the_two),
		cmocka_unit_test(the_interval_has_the_ranks_of_the_binomial_distribution),
		cmocka_unit_test(it_holds_the_median_of_a_skewed_distribution),
		cmocka_unit_test(an_interval_that_spans_the_target_is_inconclusive),
		cmocka_unit_test(too_few_samples_decide_nothing),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
