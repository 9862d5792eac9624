// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "support/testing.h"

#include "policy/frequency_request.h"

static const uint64_t table[] = { 1200000, 1600000, 2000000, 2400000, 2600000, 3000000 };

/* The expectation is "SLOWEST-FASTEST GOVERNOR", or a part of the error. */
static void assert_resolves(const char *text, size_t count, const char *expected)
{
	struct frequency_request request;
	struct frequency_range range;
	struct error outcome;

	if (frequency_request_parse(text, &request, &outcome) == 0 &&
	    frequency_request_resolve(&request, table, count, &range, &outcome) == 0) {
		error_format(&outcome, "%zu-%zu %s", range.slowest, range.fastest,
			     request.governor ?: "none");
		assert_string_equal(outcome.text, expected);
	}
	assert_contains(outcome.text, expected);
}

static void names_index_the_table(void **state)
{
	assert_resolves("low", 6, "0-0 none");
	assert_resolves("Medium", 6, "2-2 none");
	assert_resolves("medium", 5, "2-2 none");
	assert_resolves("HighM1", 6, "4-4 none");
	assert_resolves("HIGH", 6, "5-5 none");
	assert_resolves("highm1", 1, "0-0 none");
}

static void numbers_round_up_and_clamp(void **state)
{
	assert_resolves("2000000", 6, "2-2 none");
	assert_resolves("2000001", 6, "3-3 none");
	assert_resolves("2.4GHz", 6, "3-3 none");
	assert_resolves("1600mhz", 6, "1-1 none");
	assert_resolves("1-9GHz", 6, "0-5 none");
}

static void governors_stand_alone_or_follow_a_range(void **state)
{
	assert_resolves("OnDemand", 6, "0-5 ondemand");
	assert_resolves("low-2GHz:Performance", 6, "0-2 performance");
	assert_resolves("medium:userspace", 6, "2-2 userspace");
}

static void bad_requests_are_refused_by_name(void **state)
{
	assert_resolves("high-low", 6, "runs backward, from 3GHz to 1.2GHz");
	assert_resolves("1.9GHz-1.8GHz", 6, "runs backward");
	assert_resolves("2.6GHz-medium", 6, "runs backward");
	assert_resolves("low-high:turbo", 6, "\"turbo\" is not a governor");
	assert_resolves("fast", 6, "\"fast\" is not a frequency");
	assert_resolves("low-", 6, "\"\" is not a frequency");
	assert_resolves("", 6, "\"\" is not a frequency");
	assert_resolves("2.4", 6, "needs a unit");
	assert_resolves("0", 6, "not between");
	assert_resolves("99999999999999999999999GHz", 6, "not between");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(names_index_the_table),
		cmocka_unit_test(numbers_round_up_and_clamp),
		cmocka_unit_test(governors_stand_alone_or_follow_a_range),
		cmocka_unit_test(bad_requests_are_refused_by_name),
	};

	return cmocka_run_group_tests_name("frequency request", tests, NULL, NULL);
}
