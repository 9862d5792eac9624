// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "policy/following.h"
#include "support/testing.h"

#define TOP "/sys/fs/cgroup"
#define MANAGER TOP "/user.slice/user-1000.slice/user@1000.service"

static void follows_a_scope_and_never_a_slice_or_a_service(void **state)
{
	static const char *const cases[][2] = {
		{ MANAGER "/user.slice/libpod-1.scope", MANAGER "/user.slice/libpod-1.scope" },
		{ MANAGER "/user.slice/libpod-1.scope/container",
		  MANAGER "/user.slice/libpod-1.scope" },
		{ MANAGER "/mine/deep", MANAGER "/mine/deep" },
		{ TOP "/apptainer/42", TOP "/apptainer/42" },
		{ TOP, NULL },
		{ TOP "/init.scope", NULL },
		{ TOP "/machine.slice", NULL },
		{ TOP "/system.slice/sshd.service", NULL },
		{ MANAGER "/init.scope", NULL },
		{ MANAGER, NULL },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		AUTO_FREE char *found = cgroup_to_follow(cases[i][0], TOP);

		assert_string_equal(found ?: "none", cases[i][1] ?: "none");
	}
}

/* Each part takes what it wants of its quota, and the quotas follow. */
static double settled_load(double cpus, const double *wants, size_t count, double *ret_least)
{
	double loads[4], sum = 0;

	memcpy(loads, wants, count * sizeof(*loads));
	for (int round = 0; round < 10; round++) {
		double part = (double)quota_part(quota_for(cpus), loads, count) / QUOTA_PERIOD_US;

		for (size_t i = 0; i < count; i++)
			loads[i] = MIN(wants[i], part);
	}
	*ret_least = cpus;
	for (size_t i = 0; i < count; i++) {
		sum += loads[i];
		*ret_least = loads[i] < wants[i] ? MIN(*ret_least, loads[i]) : *ret_least;
	}
	return sum;
}

static void parts_of_a_quota_add_up_to_it_and_none_starves(void **state)
{
	static const double levels[] = { 0, 0.05, 0.3, 0.9, 2.5, 8 };
	const size_t count = ARRAY_SIZE(levels);

	for (size_t mix = 0; mix < count * count * count; mix++) {
		const double wants[] = { 8, levels[mix % count], levels[mix / count % count],
					 levels[mix / count / count] };
		double least, sum = settled_load(4, wants, ARRAY_SIZE(wants), &least);

		assert_true(sum >= 3.4 && sum <= 4.1);
		assert_true(least >= 1);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(follows_a_scope_and_never_a_slice_or_a_service),
		cmocka_unit_test(parts_of_a_quota_add_up_to_it_and_none_starves),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
