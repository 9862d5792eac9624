// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "config/settings.h"
#include "support/testing.h"

static struct user_limits limits_of(uint64_t uid, char *name, char *first_group, char *second_group)
{
	const struct machine machine = { .memory_bytes = 64 * GIB };
	char *groups[] = { first_group, second_group };
	const struct user_identity user = { uid, name, groups, ARRAY_SIZE(groups) };
	AUTO_SETTINGS struct settings *settings = NULL;
	struct error error;

	put_file("ballast.conf",
		 "[users]\nEnforce=yes Mem=8G Cpus=4 Tasks=2000\n"
		 "[group students]\nMem=2G Cpus=0.5\n"
		 "[group vision]\nMem=32G\n"
		 "[group staff]\nExempt=yes\n"
		 "[user carol]\nTasks=unlimited Mem=1G Exempt=no\n"
		 "[user root]\nExempt=no\n");
	assert_int_equal(settings_load("ballast.conf", &machine, &settings, &error), 0);
	return user_limits_for(&settings->users, &user);
}

static void assert_limits(struct user_limits limits, uint64_t mem_bytes, uint64_t millicpus,
			  uint64_t tasks)
{
	assert_int_equal(limits.mem_bytes, mem_bytes);
	assert_int_equal(limits.millicpus, millicpus);
	assert_int_equal(limits.tasks, tasks);
	assert_int_equal(limits.exempt, !mem_bytes);
}

static void a_user_wins_over_groups_and_a_later_group_over_an_earlier(void **state)
{
	assert_limits(limits_of(1000, "dan", "a", "b"), 8 * GIB, 4000, 2000);
	assert_limits(limits_of(1000, NULL, "a", "b"), 8 * GIB, 4000, 2000);
	assert_limits(limits_of(1000, "dan", "vision", "students"), 32 * GIB, 500, 2000);
	assert_limits(limits_of(1000, "carol", "students", "staff"), GIB, 500, 0);
}

static void root_and_system_accounts_are_always_exempt(void **state)
{
	assert_limits(limits_of(1000, "dan", "students", "staff"), 0, 0, 0);
	assert_limits(limits_of(999, "carol", "a", "b"), 0, 0, 0);
	assert_limits(limits_of(0, "root", "a", "b"), 0, 0, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(a_user_wins_over_groups_and_a_later_group_over_an_earlier),
		scratch_test(root_and_system_accounts_are_always_exempt),
	};

	return cmocka_run_group_tests_name("user limits", tests, NULL, NULL);
}
