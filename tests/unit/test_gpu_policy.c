// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "policy/gpus.h"

#include <math.h>

#include "support/testing.h"

#define GPUS 8

/* Two NUMA nodes of four. */
static gpu_set choose(gpu_set free, gpu_set near, gpu_set avoided, gpu_set amd, unsigned wanted)
{
	struct gpu_candidate gpus[GPUS];

	for (unsigned i = 0; i < GPUS; i++)
		gpus[i] = (struct gpu_candidate){ free >> i & 1, avoided >> i & 1, near >> i & 1,
						  amd >> i & 1, i / 4 };
	return gpus_choose(gpus, GPUS, wanted);
}

static void choice_prefers_one_vendor_then_unawaited_then_near_then_one_node(void **state)
{
	assert_int_equal(choose(0xff, 0xff, 0, 0, 2), 0x03);
	assert_int_equal(choose(0xff, 0xf0, 0, 0, 2), 0x30);
	assert_int_equal(choose(0xff, 0xf0, 0, 0, 5), 0xf1);
	assert_int_equal(choose(0x3f, 0xff, 0, 0, 2), 0x30);
	assert_int_equal(choose(0xf3, 0xff, 0, 0, 3), 0x70);
	assert_int_equal(choose(0x11, 0xf0, 0x10, 0, 1), 0x01);
	assert_int_equal(choose(0x31, 0x0f, 0, 0x0f, 2), 0x30);
	assert_int_equal(choose(0x11, 0xff, 0, 0, 3), 0);
}

static void choice_is_always_as_many_as_wanted_of_the_free(void **state)
{
	struct random random = { 1 };

	for (int i = 0; i < 5000; i++) {
		gpu_set sets[4], chosen;
		unsigned wanted = random_between(&random, 1, GPUS);

		for (size_t j = 0; j < ARRAY_SIZE(sets); j++)
			sets[j] = random_between(&random, 0, 0xff);
		chosen = choose(sets[0], sets[1], sets[2], sets[3], wanted);
		assert_int_equal(chosen & ~sets[0], 0);
		assert_int_equal(gpu_set_count(chosen),
				 gpu_set_count(sets[0]) >= wanted ? wanted : 0);
	}
}

static void slurms_numbers_are_read_and_resolved(void **state)
{
	assert_int_equal(gpu_ids_parse("0,2-3"), 0x0d);
	assert_int_equal(gpu_ids_parse("1,GPU-2"), 0x02);
	assert_int_equal(gpu_ids_parse("61-99999999999999999999999"), GPU_BIT(61) | GPU_BIT(62));
	assert_int_equal(gpu_ids_parse(""), 0);
	assert_int_equal(slurm_gpus_resolve(0x3, 0x6, 0), 0x7);
	assert_int_equal(slurm_gpus_resolve(0x3, 0x6, 0x2), 0x7);
	assert_int_equal(slurm_gpus_resolve(0x3, 0x6, 0x4), 0x6);
	assert_int_equal(slurm_gpus_resolve(0x3, 0x6, 0x8), 0x7);
}

static void shared_gpu_is_divided_by_use_or_else_by_processes(void **state)
{
	const struct gpu_users device = { 1, 0.9, 500 }, none = {};
	struct gpu_portion portion;

	portion = gpu_portion_of(device, (struct gpu_users){ 1, 0.2, 100 },
				 (struct gpu_users){ 1, 0.6, 9 });
	assert_near(portion.power_share, 0.25, 1e-9);
	assert_near(portion.utilization, 0.2, 1e-9);
	portion = gpu_portion_of(device, (struct gpu_users){ 3, NAN, 100 },
				 (struct gpu_users){ 1, NAN, 9 });
	assert_near(portion.power_share, 0.75, 1e-9);
	assert_true(isnan(portion.utilization) && !gpu_is_idle(portion.utilization));
	portion = gpu_portion_of(device, (struct gpu_users){ 1, NAN, NO_VALUE }, none);
	assert_near(portion.utilization, 0.9, 1e-9);
	assert_int_equal(portion.memory_bytes, 500);
	assert_near(gpu_portion_of(device, none, device).power_share, 0, 1e-9);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(choice_prefers_one_vendor_then_unawaited_then_near_then_one_node),
		cmocka_unit_test(choice_is_always_as_many_as_wanted_of_the_free),
		cmocka_unit_test(slurms_numbers_are_read_and_resolved),
		cmocka_unit_test(shared_gpu_is_divided_by_use_or_else_by_processes),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
