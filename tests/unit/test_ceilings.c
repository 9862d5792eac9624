// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "support/testing.h"

#include "config/settings.h"

#define BOTH "ConstrainRAMSpace=yes ConstrainSwapSpace=yes "
#define PROPERTY_RUNS 20000

static struct memory_rules rules_of(const char *cgroup_conf)
{
	struct memory_rules rules;
	struct error error;

	put_file("cgroup.conf", "%s", cgroup_conf);
	assert_int_equal(settings_load_memory_rules("cgroup.conf", &rules, &error), 0);
	return rules;
}

static void worked_examples_hold_to_the_byte(void **state)
{
	static const struct {
		uint64_t real_mib, request_mib;
		const char *settings;
		struct ceilings expected;
	} examples[] = {
		{ 16384, 1024, BOTH, { 1073741824, 1073741824, 0, 1073741824 } },
		{ 16384,
		  1024,
		  BOTH "AllowedSwapSpace=50",
		  { 1073741824, 1073741824, 536870912, 1610612736 } },
		{ 16384,
		  1024,
		  BOTH "AllowedRAMSpace=150",
		  { 1610612736, 1073741824, 0, 1610612736 } },
		{ 16384,
		  1024,
		  "ConstrainRAMSpace=yes AllowedRAMSpace=90",
		  { 966367641, 966367641, NO_VALUE, NO_VALUE } },
		{ 16384,
		  1000,
		  BOTH "AllowedRAMSpace=101.5",
		  { 1064304639, 1048576000, 0, 1064304639 } },
		{ 16384, 10, BOTH, { 31457280, 31457280, 0, 31457280 } },
		{ 16384,
		  1024,
		  "ConstrainSwapSpace=yes AllowedSwapSpace=50 AllowedRAMSpace=10",
		  { 1610612736, 1073741824, 0, 1610612736 } },
		{ 16384,
		  0,
		  BOTH "MaxRAMPercent=40 MaxSwapPercent=40 AllowedSwapSpace=50",
		  { 6871947673, 6871947673, 6871947673, 13743895346 } },
		{ 16384,
		  16384,
		  BOTH "MaxRAMPercent=50 MaxSwapPercent=10 AllowedSwapSpace=100",
		  { 8589934592, 8589934592, 1717986918, 10307921510 } },
		{ 100,
		  10,
		  BOTH "MaxRAMPercent=10 MaxSwapPercent=10",
		  { 31457280, 31457280, 0, 31457280 } },
		{ 16384, 1024, "", { NO_VALUE, NO_VALUE, NO_VALUE, NO_VALUE } },
		{ 16384, 0, BOTH "AllowedRAMSpace=50", { 16 * GIB, 16 * GIB, 0, 16 * GIB } },
		{ 16384,
		  1 << 30,
		  BOTH "AllowedRAMSpace=UNLIMITED AllowedSwapSpace=infinite",
		  { 16 * GIB, 16 * GIB, 16 * GIB, 32 * GIB } },
	};

	for (size_t i = 0; i < ARRAY_SIZE(examples); i++) {
		struct memory_rules rules = rules_of(examples[i].settings);
		struct ceilings got =
			ceilings_compute(&rules, examples[i].real_mib, examples[i].request_mib);

		assert_int_equal(got.memory_max, examples[i].expected.memory_max);
		assert_int_equal(got.memory_high, examples[i].expected.memory_high);
		assert_int_equal(got.swap_max, examples[i].expected.swap_max);
		assert_int_equal(got.memsw, examples[i].expected.memsw);
	}
}

/* Of a node whose RAM cap is above the floor, as any real one's is. */
static struct memory_rules random_rules(struct random *random)
{
	struct memory_rules rules = { .constrain_ram = true, .constrain_swap = true };

	rules.allowed_ram_percent = (float)random_real(random, 0, 300);
	rules.allowed_swap_percent = (float)random_real(random, 0, 300);
	rules.max_ram_percent = (float)random_real(random, 10, 100);
	rules.max_swap_percent = (float)random_real(random, 0, 100);
	rules.min_ram_bytes = random_between(random, 1, 100) * MIB;
	return rules;
}

static void ceilings_are_ordered_bounded_and_grow_with_the_request(void **state)
{
	struct random random = { 1 };

	for (int run = 0; run < PROPERTY_RUNS; run++) {
		struct memory_rules rules = random_rules(&random);
		uint64_t real_mib = random_between(&random, 1024, 1 << 24);
		uint64_t mib = random_between(&random, 0, 1 << random_between(&random, 0, 30));
		struct ceilings got = ceilings_compute(&rules, real_mib, mib);
		struct ceilings more = ceilings_compute(&rules, real_mib, mib + mib / 3);

		assert_in_range(got.memory_max, rules.min_ram_bytes,
				ceilings_ram_cap(&rules, real_mib));
		assert_in_range(got.memory_high, rules.min_ram_bytes, got.memory_max);
		assert_in_range(got.memsw, got.memory_max, 2 * real_mib * MIB);
		assert_int_equal(got.memory_max + got.swap_max, got.memsw);
		assert_true(more.memory_max >= got.memory_max && more.memsw >= got.memsw);
	}
}

static void assert_explains(const char *settings, uint64_t request_mib, const char *expected)
{
	struct memory_rules rules = rules_of(settings);
	AUTO_FREE char *reason = ceilings_explain(&rules, 16384, request_mib);

	assert_string_equal(reason, expected);
}

static void the_reason_names_the_settings_that_decided(void **state)
{
	assert_explains(
		BOTH, 10,
		"10M requested, raised to MinRAMSpace=30M; no swap, by AllowedSwapSpace=0%");
	assert_explains("ConstrainRAMSpace=yes AllowedRAMSpace=90", 1024,
			"1G requested, times AllowedRAMSpace=90%; swap is not limited, by "
			"ConstrainSwapSpace=no");
	assert_explains(BOTH "MaxRAMPercent=50 MaxSwapPercent=25 AllowedSwapSpace=100", 0,
			"no request, so the node's 16G, cut to MaxRAMPercent=50% of 16G; 4G of "
			"swap, by AllowedSwapSpace=100% cut by MaxSwapPercent=25%");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(worked_examples_hold_to_the_byte),
		cmocka_unit_test(ceilings_are_ordered_bounded_and_grow_with_the_request),
		scratch_test(the_reason_names_the_settings_that_decided),
	};

	return cmocka_run_group_tests_name("ceilings", tests, NULL, NULL);
}
