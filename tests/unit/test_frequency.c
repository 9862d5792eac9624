// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "support/testing.h"

#include "policy/frequency.h"
#include "policy/frequency_table.h"
#include "policy/governor.h"
#include "policy/own_cpus.h"

#define PROPERTY_RUNS 3000

static const uint64_t table[] = { 1200000, 2000000, 2600000 };

static void performance_sets_both_thresholds(void **state)
{
	static const int rows[][3] = { { 1, 99, 61 },  { 25, 90, 56 }, { 49, 81, 50 },
				       { 50, 80, 50 }, { 75, 45, 28 }, { 100, 11, 20 } };

	for (size_t i = 0; i < ARRAY_SIZE(rows); i++) {
		assert_int_equal(governor_thresholds(rows[i][0], NO_VALUE, NO_VALUE).up,
				 rows[i][1]);
		assert_int_equal(governor_thresholds(rows[i][0], NO_VALUE, NO_VALUE).jump,
				 rows[i][2]);
	}
	assert_int_equal(governor_thresholds(50, 60, 0).up, 60);
	assert_int_equal(governor_thresholds(50, 60, 0).jump, 0);
}

static void the_governor_follows_the_worked_example(void **state)
{
	static const int loads[] = { 50, 40, 40, 85, 85, 10, 95 };
	static const int mhz[] = { 2000, 1200, 1200, 2000, 2600, 2000, 2600 };
	struct governor_thresholds thresholds = governor_thresholds(50, NO_VALUE, NO_VALUE);
	struct governor_state governor = governor_start(3);

	assert_int_equal(governor_demotion(thresholds, table, 2), 57);
	assert_int_equal(governor_demotion(thresholds, table, 1), 45);
	for (size_t i = 0; i < ARRAY_SIZE(loads); i++) {
		governor = governor_step(governor, thresholds, table, 3, loads[i]);
		assert_int_equal(table[governor.index], mhz[i] * 1000);
	}
}

static size_t index_after(size_t index, int previous_load, int load, int jump)
{
	return governor_step((struct governor_state){ index, previous_load },
			     (struct governor_thresholds){ 80, jump }, table, 3, load)
		.index;
}

static void every_threshold_is_strict(void **state)
{
	assert_int_equal(index_after(0, 0, 50, 50), 0);
	assert_int_equal(index_after(0, 0, 51, 50), 2);
	assert_int_equal(index_after(0, 0, 80, 0), 0);
	assert_int_equal(index_after(0, 0, 81, 0), 1);
	assert_int_equal(index_after(2, 57, 57, 50), 2);
	assert_int_equal(index_after(2, 57, 56, 50), 1);
	assert_int_equal(governor_load(1009, 1000), 100);
	assert_int_equal(governor_load(809, 1000), 80);
}

static void tables_are_sorted_or_derived(void **state)
{
	uint64_t listed[] = { 2600000, 1200000, 2000000, 2600000 };
	AUTO_FREE uint64_t *derived = NULL;

	assert_int_equal(frequency_table_sort(listed, 4), 3);
	assert_memory_equal(listed, table, sizeof(table));
	assert_int_equal(frequency_table_derive(400000, 650000, &derived), 4);
	assert_memory_equal(derived, ((uint64_t[]){ 400000, 500000, 600000, 650000 }), 32);
}

static struct frequency_claim claim(uint64_t job, int64_t priority, const char *text)
{
	struct frequency_claim result = { .job = job, .priority = priority };
	struct error error;

	assert_int_equal(frequency_request_parse(text, &result.request, &error), 0);
	return result;
}

static void assert_settles(const char *request, uint64_t governor_khz, uint64_t ceiling_khz,
			   const char *expected)
{
	struct frequency_claim only = claim(1, 0, request ?: "low");
	struct frequency_demands demands = { table,	      3,	&only,
					     request != NULL, NO_VALUE, governor_khz,
					     ceiling_khz };
	struct frequency_decision decision = frequency_resolve(&demands);
	AUTO_FREE char *text = frequency_setting_format(&decision.setting);

	assert_string_equal(text, expected);
}

static void a_request_beats_the_governor_and_the_ceiling_beats_both(void **state)
{
	assert_settles(NULL, NO_VALUE, NO_VALUE, "the kernel's choice");
	assert_settles(NULL, NO_VALUE, 2600000, "the kernel's choice");
	assert_settles(NULL, NO_VALUE, 2599999, "at most 2GHz");
	assert_settles(NULL, 2000000, NO_VALUE, "2GHz");
	assert_settles(NULL, 2600000, 1, "1.2GHz");
	assert_settles("high", 1200000, NO_VALUE, "2.6GHz");
	assert_settles("high", NO_VALUE, 2000000, "2GHz");
	assert_settles("medium-high", NO_VALUE, NO_VALUE, "2GHz-2.6GHz");
	assert_settles("medium-high", 1200000, NO_VALUE, "2GHz");
	assert_settles("low-medium:UserSpace", NO_VALUE, NO_VALUE, "2GHz");
	assert_settles("OnDemand", 1200000, 2000000, "1.2GHz-2GHz under ondemand");
	assert_settles("2.6GHz-medium", 1200000, NO_VALUE, "1.2GHz");
}

static void the_highest_priority_then_the_oldest_job_decides(void **state)
{
	struct frequency_claim claims[] = { claim(1, 0, "low"), claim(3, 5, "high"),
					    claim(2, 5, "medium"), claim(4, 5, "low") };
	struct frequency_demands demands = { table, 3, claims, 4, NO_VALUE, NO_VALUE, NO_VALUE };

	assert_int_equal(frequency_resolve(&demands).job, 2);
	assert_int_equal(frequency_resolve(&demands).setting.max_khz, 2000000);
	demands.forced_khz = 2600000;
	assert_int_equal(frequency_resolve(&demands).setting.min_khz, 2600000);
	demands.ceiling_khz = 1200000;
	assert_int_equal(frequency_resolve(&demands).setting.max_khz, 1200000);
}

static struct cpumask mask_of(const char *list)
{
	struct cpumask mask;

	assert_int_equal(cpumask_parse(list, &mask), 0);
	return mask;
}

/* `sharing` lists the cores and policies, separated by spaces. */
static void assert_chooses(const char *sharing, const char *taken_list, const char *barred_list,
			   unsigned wanted, const char *expected)
{
	struct cpu_demand demand = { .wanted = wanted,
				     .always_leaves_one = true,
				     .taken = mask_of(taken_list),
				     .barred = mask_of(barred_list) };
	struct cpumask chosen = {};
	CLEANUP(domains_free) struct cpu_domains domains = {};
	AUTO_FREE char *copy = xstrdup(sharing);
	AUTO_FREE char *text = NULL;
	int r;

	for (char *rest = copy; rest;) {
		struct cpumask cpus = mask_of(strsep(&rest, " "));

		domains_join(&domains, &cpus);
	}
	r = domains_choose(&domains, &(struct cpu_domains){}, &demand, &chosen);
	text = cpumask_format(&chosen);
	assert_string_equal(r == 0 ? text : r == -EAGAIN ? "waits" : "never", expected);
}

static void jobs_get_whole_cores_and_policies(void **state)
{
	assert_chooses("0 1", "", "", 1, "1");
	assert_chooses("0 1", "1", "", 1, "waits");
	assert_chooses("0 1", "", "", 2, "never");
	assert_chooses("0-7", "", "", 1, "never");
	assert_chooses("0 1 2 3 0,2 1,3", "", "", 1, "1,3");
	assert_chooses("0-1 2-3 4-5 6-7 2,6 3,7", "", "", 1, "4-5");
	assert_chooses("0-5 6-7", "", "", 3, "0-5");
	assert_chooses("0 1 2 3", "3", "2", 1, "1");
	assert_chooses("0 1 2 3", "", "1-3", 2, "never");
}

static void one_domain_stays_shared_and_none_is_given_twice(void **state)
{
	struct random random = { 1 };

	for (int run = 0; run < PROPERTY_RUNS; run++) {
		CLEANUP(domains_free) struct cpu_domains domains = {};
		struct cpumask all = {}, chosen;
		struct cpu_demand demand = { .wanted = random_between(&random, 1, 6),
					     .always_leaves_one = true };

		for (int i = 0; i < 12; i++) {
			struct cpumask pair = {};

			cpumask_set(&pair, random_between(&random, 0, 23));
			cpumask_set(&pair, random_between(&random, 0, 23));
			domains_join(&domains, &pair);
			cpumask_add(&all, &pair);
		}
		while (domains_choose(&domains, &(struct cpu_domains){}, &demand, &chosen) == 0) {
			assert_true(cpumask_count(&chosen) >= demand.wanted);
			assert_false(cpumask_intersects(&chosen, &demand.taken));
			cpumask_add(&demand.taken, &chosen);
			assert_false(cpumask_equal(&demand.taken, &all));
		}
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(performance_sets_both_thresholds),
		cmocka_unit_test(the_governor_follows_the_worked_example),
		cmocka_unit_test(every_threshold_is_strict),
		cmocka_unit_test(tables_are_sorted_or_derived),
		cmocka_unit_test(a_request_beats_the_governor_and_the_ceiling_beats_both),
		cmocka_unit_test(the_highest_priority_then_the_oldest_job_decides),
		cmocka_unit_test(jobs_get_whole_cores_and_policies),
		cmocka_unit_test(one_domain_stays_shared_and_none_is_given_twice),
	};

	return cmocka_run_group_tests_name("frequency", tests, NULL, NULL);
}
