// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "policy/own_cpus.h"
#include "support/testing.h"

/* Eight cores of two threads, on two NUMA nodes. */
#define CORES "0-1 2-3 4-5 6-7 8-9 10-11 12-13 14-15"
#define NODES "0-7 8-15"

struct example {
	const char *cores, *nodes, *taken, *former, *avoided;
	unsigned wanted, to_leave;
};

static struct cpu_domains domains_of(const char *lists)
{
	AUTO_FREE char *copy = xstrdup(lists);
	struct cpu_domains domains = {};
	struct cpumask cpus;

	for (char *rest = copy; rest;)
		if (cpumask_parse(strsep(&rest, " "), &cpus) == 0)
			domains_join(&domains, &cpus);
	return domains;
}

static char *outcome(struct example example)
{
	CLEANUP(domains_free) struct cpu_domains cores = domains_of(example.cores ?: CORES);
	CLEANUP(domains_free) struct cpu_domains nodes = domains_of(example.nodes ?: NODES);
	struct cpu_demand demand = { .wanted = example.wanted, .to_leave = example.to_leave };
	struct cpumask chosen;
	int r;

	cpumask_parse(example.taken ?: "", &demand.taken);
	cpumask_parse(example.former ?: "", &demand.former);
	cpumask_parse(example.avoided ?: "", &demand.avoided);
	r = domains_choose(&cores, &nodes, &demand, &chosen);
	return r == 0 ? cpumask_format(&chosen) : xstrdup(r == -EAGAIN ? "waits" : "never");
}

#define assert_gets(expected, ...)                                              \
	do {                                                                    \
		AUTO_FREE char *got = outcome((struct example){ __VA_ARGS__ }); \
                                                                                \
		assert_string_equal(got, expected);                             \
	} while (0)

static void job_gets_the_fullest_numa_node_that_holds_it(void **state)
{
	assert_gets("12-15", .wanted = 3);
	assert_gets("4-7", .wanted = 4, .taken = "10-15");
	assert_gets("6-7", .wanted = 2, .taken = "0-3");
	assert_gets("14-15", .wanted = 2, .nodes = "");
}

static void larger_job_spans_the_fewest_nodes(void **state)
{
	assert_gets("0-3,8-11", .wanted = 8, .nodes = "0-3 4-7 8-11 12-15", .taken = "4-5,12-13");
	assert_gets("0-15", .wanted = 16);
	assert_gets("never", .wanted = 17);
}

static void sharers_keep_what_is_to_be_left(void **state)
{
	assert_gets("waits", .wanted = 15, .to_leave = 1);
	assert_gets("waits", .wanted = 2, .to_leave = 3, .taken = "0-11");
	assert_gets("14-15", .wanted = 2, .to_leave = 2, .taken = "0-11");
}

static void job_returns_to_its_former_cores(void **state)
{
	assert_gets("6-9", .wanted = 4, .former = "6-9");
	assert_gets("0-1,6-7", .wanted = 4, .former = "0-3", .taken = "2-3,12-15");
	assert_gets("12-15", .wanted = 4, .former = "0-3", .taken = "2-7");
}

static void others_former_cores_come_last(void **state)
{
	assert_gets("6-7", .wanted = 2, .avoided = "8-15");
	assert_gets("12-13", .wanted = 2, .avoided = "14-15");
	assert_gets("8-9,14-15", .wanted = 4, .avoided = "10-15", .taken = "0-7");
}

static void cores_of_different_sizes_waste_no_thread(void **state)
{
	assert_gets("5", .wanted = 1, .cores = "0-1 2-3 4 5");
	assert_gets("2-3,5", .wanted = 3, .cores = "0-1 2-3 4 5");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(job_gets_the_fullest_numa_node_that_holds_it),
		cmocka_unit_test(larger_job_spans_the_fewest_nodes),
		cmocka_unit_test(sharers_keep_what_is_to_be_left),
		cmocka_unit_test(job_returns_to_its_former_cores),
		cmocka_unit_test(others_former_cores_come_last),
		cmocka_unit_test(cores_of_different_sizes_waste_no_thread),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
