// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Users of a 32-CPU login node under the rule of policy/fair_use.h, second by second. */

#include "policy/fair_use.h"
#include "support/testing.h"

#define LIMIT_CPUS 4
#define MINUTES 60
#define HOURS 3600

static const struct fair_use_rules rules = {
	.burst_ns = 60 * NS_PER_SEC,
	.penalties = { 2, { { 50, NS_PER_SEC * 30 * MINUTES }, { 25, NS_PER_SEC * 2 * HOURS } } },
	.penalty_after_ns = NS_PER_SEC * 10 * MINUTES,
	.forgive_after_ns = NS_PER_SEC * 3 * HOURS,
};

struct user {
	struct fair_use use;
	unsigned seconds, free_seconds; /* in all, and above the limit */
	unsigned warnings, penalties;
	double exempt_share;
};

static double quota_of(const struct user *user)
{
	return fair_use_quota(&rules, &user->use, LIMIT_CPUS);
}

/* Returns the CPU seconds that the user got. */
static double want(struct user *user, double cpus, unsigned seconds)
{
	double total = 0;

	while (seconds--) {
		double used = MIN(cpus, quota_of(user) ?: 32);
		unsigned changes =
			fair_use_advance(&rules, &user->use,
					 &(struct fair_use_sample){ NS_PER_SEC, LIMIT_CPUS, used,
								    used * user->exempt_share });

		user->warnings += !!(changes & PENALTY_NEAR);
		user->penalties += !!(changes & PENALTY_BEGAN);
		user->free_seconds += used > 1.1 * LIMIT_CPUS;
		user->seconds++;
		total += used;
	}
	return total;
}

static void short_compiles_run_at_full_speed_all_day(void **state)
{
	struct user user = {};

	for (int i = 0; i < 100; i++) {
		assert_near(want(&user, 32, 25), 32 * 25, 0);
		want(&user, 0.1, 5 * MINUTES);
	}
	assert_int_equal(user.warnings + user.penalties, 0);
}

static void a_hog_goes_down_the_tiers_and_is_forgiven_one_at_a_time(void **state)
{
	struct user user = {};

	assert_near(want(&user, 32, 60), 32 * 60, 0);
	assert_near(want(&user, 32, 10 * MINUTES), 4 * 10 * MINUTES, 0);
	assert_near(want(&user, 32, 30 * MINUTES), 2 * 30 * MINUTES, 0);
	for (int i = 0; i < 2; i++) {
		assert_near(want(&user, 32, 10 * MINUTES), 4 * 10 * MINUTES, 0);
		assert_near(want(&user, 32, 2 * HOURS), 1 * 2 * HOURS, 0);
	}
	assert_int_equal(user.warnings, 3);
	assert_int_equal(fair_use_forgiven_in_ns(&rules, &user.use), NS_PER_SEC * 6 * HOURS);
	want(&user, 0, 3 * HOURS);
	assert_int_equal(user.use.strikes, 1);
	want(&user, 0, 3 * HOURS - 1);
	assert_false(fair_use_is_clean(&user.use));
	want(&user, 0, 1);
	assert_true(fair_use_is_clean(&user.use));
}

static void short_pauses_do_not_avoid_a_penalty(void **state)
{
	struct user user = {};

	for (int i = 0; i < 3; i++) {
		want(&user, 4, 5 * MINUTES);
		want(&user, 0, 30);
	}
	assert_int_equal(user.penalties, 1);
	assert_int_equal(user.warnings, 1);
}

static void exempt_programs_keep_the_limit_and_get_no_penalty(void **state)
{
	struct user user = { .exempt_share = 0.9 };

	assert_near(want(&user, 32, 10 * HOURS), 32 * 60 + 4 * (10 * HOURS - 60), 0);
	assert_int_equal(user.warnings + user.penalties, 0);
}

/* However they come and go; and an absence counts the same in one step as second by second. */
static void nobody_gets_more_than_a_tenth_of_the_time_at_full_speed(void **state)
{
	struct random random = { 1 };

	for (int run = 0; run < 100; run++) {
		struct user user = { .exempt_share = run % 2 };
		unsigned away = random_between(&random, 1, 30000);
		struct fair_use at_once;

		while (user.seconds < 4 * HOURS)
			want(&user, random_between(&random, 0, 1) * random_real(&random, 0, 32),
			     random_between(&random, 1, 10 + 10 * run));
		assert_in_range(user.free_seconds, 1, 60 + user.seconds / 10);
		assert_true(user.warnings >= user.penalties);
		at_once = user.use;
		fair_use_advance(&rules, &at_once,
				 &(struct fair_use_sample){ .interval_ns = away * NS_PER_SEC });
		want(&user, 0, away);
		assert_int_equal(at_once.burst_used_ns, user.use.burst_used_ns);
		assert_int_equal(fair_use_forgiven_in_ns(&rules, &at_once),
				 fair_use_forgiven_in_ns(&rules, &user.use));
	}
}

static void milder_rules_apply_to_a_penalty_under_way(void **state)
{
	struct fair_use_rules milder = rules;
	const struct fair_use_sample second = { .interval_ns = NS_PER_SEC };
	struct fair_use use = { .strikes = 2, .penalty_left_ns = NS_PER_SEC * HOURS };

	milder.penalties.count = 1;
	fair_use_advance(&milder, &use, &second);
	assert_near(fair_use_quota(&milder, &use, LIMIT_CPUS), 2, 0);
	assert_int_equal(use.penalty_left_ns, NS_PER_SEC * (30 * MINUTES - 1));
	milder.penalties.count = 0;
	assert_int_equal(fair_use_advance(&milder, &use, &second), PENALTY_ENDED);
	assert_true(fair_use_is_clean(&use));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(short_compiles_run_at_full_speed_all_day),
		cmocka_unit_test(a_hog_goes_down_the_tiers_and_is_forgiven_one_at_a_time),
		cmocka_unit_test(short_pauses_do_not_avoid_a_penalty),
		cmocka_unit_test(exempt_programs_keep_the_limit_and_get_no_penalty),
		cmocka_unit_test(nobody_gets_more_than_a_tenth_of_the_time_at_full_speed),
		cmocka_unit_test(milder_rules_apply_to_a_penalty_under_way),
	};

	return cmocka_run_group_tests_name("fair use", tests, NULL, NULL);
}
