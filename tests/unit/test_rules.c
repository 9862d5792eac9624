// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The small rules that the agent asks, at their edges. */

#include <signal.h>
#include <sys/wait.h>

#include "policy/outcome.h"
#include "policy/request.h"
#include "policy/stall.h"
#include "support/testing.h"

static void a_stall_counts_from_the_start_of_its_first_interval(void **state)
{
	struct stall_sample sample = { 10 * NS_PER_SEC, NS_PER_SEC, 101 * MIB, 0, NO_LIMITS };
	uint64_t since_ns = 0;

	sample.limits.of[LIMIT_HIGH] = 100 * MIB;
	sample.limits.of[LIMIT_MEMORY] = 150 * MIB;
	assert_int_equal(stall_duration_ns(&sample, &since_ns), NS_PER_SEC);
	sample.now_ns += NS_PER_SEC;
	sample.used_bytes = 95 * MIB;
	sample.waited_ns = NS_PER_SEC / 2 + 1;
	assert_int_equal(stall_duration_ns(&sample, &since_ns), 2 * NS_PER_SEC);
	sample.waited_ns--;
	assert_int_equal(stall_duration_ns(&sample, &since_ns), 0);
	assert_int_equal(since_ns, 0);
}

static void a_managers_ceiling_stands_and_is_what_a_soft_limit_is_lifted_to(void **state)
{
	struct ceilings rule = { .memory_max = 150 * MIB, .memory_high = 100 * MIB, .swap_max = 0 };
	struct limit_values managers = NO_LIMITS, values;

	managers.of[LIMIT_MEMORY] = 120 * MIB;
	values = effective_ceilings(rule, managers, true, 7 * MIB);
	assert_int_equal(values.of[LIMIT_MEMORY], 120 * MIB);
	assert_int_equal(values.of[LIMIT_HIGH], 120 * MIB);
	assert_int_equal(values.of[LIMIT_SWAP], 7 * MIB);
	rule.swap_max = NO_VALUE;
	assert_int_equal(effective_ceilings(rule, managers, false, MIB).of[LIMIT_SWAP], NO_VALUE);
}

static void reclaim_is_tried_only_if_swap_has_the_room(void **state)
{
	struct limit_values wanted = NO_LIMITS;

	wanted.of[LIMIT_MEMORY] = 100 * MIB;
	wanted.of[LIMIT_SWAP] = 60 * MIB;
	assert_true(reclaim_could_fit(wanted, 150 * MIB, 10 * MIB, 50 * MIB));
	assert_false(reclaim_could_fit(wanted, 150 * MIB, 11 * MIB, 50 * MIB));
	assert_false(reclaim_could_fit(wanted, 150 * MIB, 10 * MIB, 49 * MIB));
}

static enum outcome outcome_for(uint64_t status, bool launched, bool oom_kills)
{
	return outcome_of(&(struct ending){ status, true, launched, oom_kills });
}

static void success_outweighs_an_oom_kill_which_outweighs_the_rest(void **state)
{
	assert_int_equal(outcome_for(0, true, true), OUTCOME_COMPLETED);
	assert_int_equal(outcome_for(SIGKILL, true, true), OUTCOME_OUT_OF_MEMORY);
	assert_int_equal(outcome_for(SIGKILL, true, false), OUTCOME_SIGNALLED);
	assert_int_equal(outcome_for(W_EXITCODE(3, 0), true, false), OUTCOME_FAILED);
	assert_int_equal(outcome_for(NO_VALUE, true, false), OUTCOME_UNKNOWN);
	assert_int_equal(outcome_for(NO_VALUE, false, false), OUTCOME_COMPLETED);
}

static void more_of_any_resource_than_the_node_has_is_refused(void **state)
{
	struct node_size node = { .jobs_bytes = GIB, .machine_bytes = GIB };
	struct error error;

	for (int i = 0; i < LIVE_RESOURCES; i++)
		node.capacity.of[i] = 1024;
	assert_int_equal(request_check_size(&(struct request){}, node.capacity, &node, &error), 0);
	for (int i = 0; i < LIVE_RESOURCES; i++) {
		struct amount asked = node.capacity;

		asked.of[i]++;
		assert_int_equal(request_check_size(&(struct request){}, asked, &node, &error),
				 -ENOSPC);
		assert_contains(error.text, "can never fit");
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_stall_counts_from_the_start_of_its_first_interval),
		cmocka_unit_test(a_managers_ceiling_stands_and_is_what_a_soft_limit_is_lifted_to),
		cmocka_unit_test(reclaim_is_tried_only_if_swap_has_the_room),
		cmocka_unit_test(success_outweighs_an_oom_kill_which_outweighs_the_rest),
		cmocka_unit_test(more_of_any_resource_than_the_node_has_is_refused),
	};

	return cmocka_run_group_tests_name("rules", tests, NULL, NULL);
}
