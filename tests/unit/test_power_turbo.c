// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* What a layout charges for turbo, which its table seldom prices. */
#include "policy/power/model.h"
#include "support/testing.h"

#define BASE_KHZ 2000000
#define TURBO_KHZ 2001000

/* Four cores that add 10 W each at base. */
static struct power_node node_with(size_t step_count, int64_t *step_mw, int64_t max_mw)
{
	static uint64_t step_khz[] = { 1000000, BASE_KHZ, TURBO_KHZ };

	return (struct power_node){ .idle_mw = 100000,
				    .max_mw = max_mw,
				    .cores = 4,
				    .step_count = step_count,
				    .step_khz = step_khz,
				    .step_mw = step_mw };
}

static void a_measured_entry_is_believed(void **state)
{
	struct power_node node = node_with(3, (int64_t[]){ 120000, 140000, 152000 }, 160000);

	assert_near(power_node_core_watts(&node, BASE_KHZ), 10, 1e-6);
	assert_near(power_node_core_watts(&node, TURBO_KHZ), 13, 1e-6);
	assert_near(power_node_core_watts(&node, 2600000), 13, 1e-6);
}

static void an_entry_priced_as_base_or_left_out_costs_max_watts(void **state)
{
	struct power_node node = node_with(3, (int64_t[]){ 120000, 140000, 140000 }, 160000);
	struct power_model model = { &node, 1, true };

	assert_near(power_node_core_watts(&node, TURBO_KHZ), 15, 1e-6);
	assert_int_equal(power_node_projected(&model, &node, 2, 2), 130000);
	node.step_count = 2;
	assert_near(power_node_core_watts(&node, TURBO_KHZ), 15, 1e-6);
}

static void a_layout_that_ends_at_base_goes_on_along_the_typical_curve(void **state)
{
	struct power_node node = node_with(2, (int64_t[]){ 120000, 140000 }, 140000);

	assert_near(power_node_core_watts(&node, TURBO_KHZ), 17.17, 0.01);
	assert_near(power_node_core_watts(&node, 2400000), 15.5, 0.01);
	/* A frequency that is measured is a little off. */
	assert_near(power_node_core_watts(&node, 2003000), 10, 0.05);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_measured_entry_is_believed),
		cmocka_unit_test(an_entry_priced_as_base_or_left_out_costs_max_watts),
		cmocka_unit_test(a_layout_that_ends_at_base_goes_on_along_the_typical_curve),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
