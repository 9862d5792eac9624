// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "config/queues.h"
#include "support/default_queue.h"
#include "support/testing.h"

static int load(const char *text, struct settings **ret, struct error *error)
{
	put_file("ballast.conf", "%s", text);
	return settings_load("ballast.conf", &(struct machine){ .memory_bytes = GIB }, ret, error);
}

/* The simulator starts from queue_rules_default(), so that must be what an agent gets. */
static void test_defaults_are_the_simulators(void **state)
{
	AUTO_SETTINGS struct settings *settings = NULL;
	struct queue_rules expected = queue_rules_default();
	const struct queue_rules *rules;
	struct error error;

	assert_int_equal(load("", &settings, &error), 0);
	rules = &settings->queues[0].rules;
	assert_true(rules->guarantee == 1 && rules->action == expected.action &&
		    rules->basis == expected.basis && rules->fair == expected.fair);
	assert_true(rules->grace_ns == expected.grace_ns &&
		    rules->min_run_ns == expected.min_run_ns && rules->pass_ns == expected.pass_ns);
	assert_true(rules->user_percent == expected.user_percent &&
		    rules->user_factor == expected.user_factor);
	assert_true(rules->planner.calculator == expected.planner.calculator &&
		    rules->planner.order_policy == expected.planner.order_policy &&
		    rules->planner.conservative_drf == expected.planner.conservative_drf);
	assert_true(rules->planner.total_preemption_per_round == 1 &&
		    rules->planner.max_allowable_limit == 1 &&
		    rules->planner.minimum_threshold == 0);
	assert_memory_equal(&rules->planner.minimum_allocation,
			    &expected.planner.minimum_allocation, sizeof(struct amount));
}

static void test_guarantees_users_and_weights(void **state)
{
	AUTO_SETTINGS struct settings *settings = NULL;
	const struct queue_settings *lab;
	struct error error;

	assert_int_equal(
		load("[queue lab]\nGuarantee=25% Users=2001,@3000 Weights=root:2.5,2001:1\n"
		     "[queue spare]\nAction=KILL\n",
		     &settings, &error),
		0);
	lab = settings_find_queue(settings, "lab");
	assert_true(settings->queues[0].rules.guarantee == 0.75 && lab->rules.guarantee == 0.25);
	assert_true(settings_find_queue(settings, "spare")->rules.guarantee == 0);
	assert_true(lab->rules.weights[0].uid == 0 && lab->rules.weights[0].weight == 2.5F);
	assert_true(queue_admits(lab, 2001, NULL, 0));
	assert_true(queue_admits(lab, 2002, (gid_t[]){ 7, 3000 }, 2));
	assert_true(queue_admits(lab, 0, NULL, 0));
	assert_false(queue_admits(lab, 3000, (gid_t[]){ 2001 }, 1));
	assert_true(queue_admits(&settings->queues[0], 3000, NULL, 0));
}

static void test_an_unknown_user_opens_the_queue_to_nobody(void **state)
{
	AUTO_SETTINGS struct settings *settings = NULL;
	struct error error;

	assert_int_equal(load("[queue default]\nUsers=no-such-user\n", &settings, &error), 0);
	assert_false(queue_admits(&settings->queues[0], 2001, NULL, 0));
}

static void test_errors_give_the_line(void **state)
{
	static const char *const cases[][2] = {
		{ "[queue a]\nGuarantee=60\n[queue b]\nGuarantee=50\n",
		  "ballast.conf:4: Guarantee: the queues' guarantees come to 110%" },
		{ "[queue a]\nWeights=root\n",
		  "ballast.conf:2: Weights: \"root\" is not USER:WEIGHT" },
		{ "[queue a]\n\nWeights=root:0\n", "ballast.conf:3: Weights: root: " },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct settings *settings = NULL;
		struct error error;

		assert_int_equal(load(cases[i][0], &settings, &error), -EINVAL);
		assert_contains(error.text, cases[i][1]);
	}
}

static void test_a_removed_queue_keeps_its_rules(void **state)
{
	AUTO_SETTINGS struct settings *before = NULL, *after = NULL;
	const struct queue_settings *kept, *unknown;
	struct error error;
	uint64_t hash;

	assert_int_equal(load("[queue lab] action=none MaxUserPriority=5 Guarantee=25 Users=0\n",
			      &before, &error),
			 0);
	assert_int_equal(load("[queue default] Action=kill MaxTime=1h\n", &after, &error), 0);
	hash = after->hash;
	settings_keep_queue(after, "lab", json_object_get(before->queue_keys, "lab"));
	settings_keep_queue(after, "older", NULL);
	kept = settings_find_queue(after, "lab");
	unknown = settings_find_queue(after, "older");

	assert_true(kept->removed && kept->rules.action == ACTION_NONE);
	assert_true(kept->max_user_priority == 5 && kept->rules.guarantee == 0.25);
	assert_true(kept->max_time_ns == NO_VALUE);
	assert_true(unknown->removed && unknown->rules.action == ACTION_SUSPEND);
	assert_true(unknown->max_time_ns == 3600 * NS_PER_SEC && unknown->rules.guarantee == 0);
	assert_true(!after->queues[0].removed && after->hash == hash);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(test_defaults_are_the_simulators),
		scratch_test(test_guarantees_users_and_weights),
		scratch_test(test_an_unknown_user_opens_the_queue_to_nobody),
		scratch_test(test_a_removed_queue_keeps_its_rules),
		scratch_test(test_errors_give_the_line),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
