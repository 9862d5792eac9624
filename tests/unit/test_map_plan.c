// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "measure/map_plan.h"
#include "support/testing.h"

#define MAX_JOBS 4096
#define MAX_GROUPS (4 * MAX_JOBS)

/* With the kernel's own threads-max, and the pid_max that systemd sets. */
static struct map_node node_of(uint64_t memory_bytes)
{
	return (struct map_node){ memory_bytes, MIN(memory_bytes / (128 * KIB), 4194304), true };
}

static void a_small_node_gets_small_maps_that_grow(void **state)
{
	struct map_plan plan = map_plan_for(node_of(1970 * MIB), 0, MAX_GROUPS);

	assert_int_equal(plan.tasks, 32768);
	assert_int_equal(plan.groups, 2 * MAX_JOBS);
	assert_true(plan.on_demand);
}

static void every_node_has_room_for_what_it_can_run(void **state)
{
	for (uint64_t bytes = 200 * MIB; bytes < 32768 * GIB; bytes += bytes / 7) {
		struct map_node node = node_of(bytes);
		struct map_plan plan = map_plan_for(node, 0, MAX_GROUPS);

		assert_in_range(plan.tasks, MIN(node.task_limit, 65536), 4194304);
		assert_in_range(plan.groups, 2 * MAX_JOBS, MAX_GROUPS);
	}
}

static void a_big_node_gets_more_and_all_at_the_start(void **state)
{
	struct map_plan plan = map_plan_for(node_of(1000 * GIB), 0, MAX_GROUPS);

	assert_int_equal(plan.tasks, 524288);
	assert_int_equal(plan.groups, MAX_GROUPS);
	assert_false(plan.on_demand);
}

static void the_kernels_limit_counts_within_bounds(void **state)
{
	struct map_node small = node_of(1970 * MIB), big = node_of(1000 * GIB);

	small.task_limit = 4194304;
	assert_int_equal(map_plan_for(small, 0, MAX_GROUPS).tasks, 65536);
	small.task_limit = 300;
	assert_int_equal(map_plan_for(small, 0, MAX_GROUPS).tasks, 32768);
	big.task_limit = 32768;
	assert_int_equal(map_plan_for(big, 0, MAX_GROUPS).tasks, 65536);
}

static void max_tasks_is_taken_as_it_is(void **state)
{
	struct map_plan plan = map_plan_for(node_of(1970 * MIB), 150, MAX_GROUPS);

	assert_int_equal(plan.tasks, 150);
	assert_int_equal(plan.groups, MAX_GROUPS);
	assert_false(plan.on_demand);
}

static void nothing_grows_where_that_is_not_known_to_be_safe(void **state)
{
	struct map_node old_kernel = node_of(1970 * MIB), unread = { .can_allocate = true };

	old_kernel.can_allocate = false;
	assert_false(map_plan_for(old_kernel, 0, MAX_GROUPS).on_demand);
	assert_false(map_plan_for(unread, 0, MAX_GROUPS).on_demand);
	assert_int_equal(map_plan_for(unread, 0, MAX_GROUPS).tasks, 65536);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_small_node_gets_small_maps_that_grow),
		cmocka_unit_test(every_node_has_room_for_what_it_can_run),
		cmocka_unit_test(a_big_node_gets_more_and_all_at_the_start),
		cmocka_unit_test(the_kernels_limit_counts_within_bounds),
		cmocka_unit_test(max_tasks_is_taken_as_it_is),
		cmocka_unit_test(nothing_grows_where_that_is_not_known_to_be_safe),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
