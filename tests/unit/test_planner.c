// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <glob.h>

#include "config/snapshot_file.h"
#include "support/testing.h"

#define AMOUNT(...) ((struct amount){ { __VA_ARGS__ } })
#define assert_amount(actual, ...) \
	assert_true(amount_is_zero(amount_subtract(actual, AMOUNT(__VA_ARGS__))))

static const struct calculator by_memory = { CALCULATOR_MEMORY, 2, { { 102400, 100 } } };
static const struct calculator dominant = { CALCULATOR_DOMINANT, 3, { { 100, 10, 0 } } };

/* App 1 fills the queue with a master and three containers; app 2 is urgent and wants one. */
static const char example[] =
	"{'resources':['memory','vcores'],"
	"'settings':{'order_policy':'priority_first','total_preemption_per_round':0.5,"
	"'max_allowable_limit':0.5,'minimum_allocation':[1,1]},"
	"'partitions':[{'name':'','total':[80,8]}],"
	"'queues':[{'name':'q','ordering':'fifo','preemption_disabled':false,"
	"'partitions':{'':{'guaranteed':[80,8],'used':[80,4],'pending':[20,1],"
	"'inter_queue_target':[0,0],'user_limits':{'a':[80,8],'b':[80,8]}}},"
	"'apps':[{'id':1,'user':'a','priority':0,'pending':{},'containers':["
	"{'id':1,'size':[20,1],'priority':0,'partition':'','am':true,'selected':false},"
	"{'id':2,'size':[20,1],'priority':0,'partition':'','am':false,'selected':false},"
	"{'id':3,'size':[20,1],'priority':0,'partition':'','am':false,'selected':false},"
	"{'id':4,'size':[20,1],'priority':0,'partition':'','am':false,'selected':false}]},"
	"{'id':2,'user':'b','priority':5,'pending':{'':[20,1]},'containers':[]}]}]}";

static char *replaced(const char *text, const char *from, const char *to)
{
	const char *place = strstr(text, from);

	assert_non_null(place);
	return xasprintf("%.*s%s%s", (int)(place - text), text, to, place + strlen(from));
}

static int parse_variant(const char *base, const char *from, const char *to,
			 struct snapshot_file *ret, struct error *error)
{
	AUTO_FREE char *text = replaced(base, from, to);

	for (char *quote = text; (quote = strchr(quote, '\''));)
		*quote = '"';
	return snapshot_file_parse(text, strlen(text), ret, error);
}

/* The victims of the example with one change, as digits. */
static int victims_with(const char *from, const char *to)
{
	AUTO_SNAPSHOT_FILE struct snapshot_file file = { 0 };
	struct error error;
	int digits = 0;

	if (parse_variant(example, from, to, &file, &error) < 0)
		fail_msg("%s", error.text);
	plan_round(&file.snapshot, NULL, NULL);
	for (int i = 0; i < 4; i++)
		if (file.snapshot.queues[0].apps[0].containers[i].chosen)
			digits = 10 * digits + i + 1;
	return digits;
}

static void test_arithmetic(void **state)
{
	const struct calculator nothing = { CALCULATOR_DOMINANT, 2, NO_AMOUNT };

	assert_amount(amount_scale(AMOUNT(100, 10), 0.7F), 69, 6);
	assert_amount(amount_deduct(AMOUNT(1, 1, 1), AMOUNT(2, 2, 2)), 0, 0, -1);
	assert_amount(amount_add(AMOUNT(INT64_MAX), AMOUNT(1)), INT64_MAX);
	assert_amount(amount_scale(AMOUNT(INT64_MAX), 1), INT64_MAX);
	assert_true(amount_above_zero(&dominant, AMOUNT(5, -3)));
	assert_true(amount_compare(&dominant, AMOUNT(0, -3), NO_AMOUNT) < 0);
	assert_int_equal(amount_compare(&dominant, AMOUNT(50, 1, 9), AMOUNT(10, 5, 0)), 0);
	assert_amount(amount_min(&dominant, AMOUNT(50, 1), AMOUNT(10, 5)), 50, 1);
	assert_amount(amount_min(&by_memory, AMOUNT(2, 1), AMOUNT(1, 9)), 1, 9);
	assert_true(amount_above(&nothing, AMOUNT(1, 1), AMOUNT(1, 0)));
	assert_int_equal(amount_compare(&nothing, AMOUNT(2, 0), AMOUNT(1, 1)), 0);
}

static void test_what_changes_the_victims(void **state)
{
	assert_int_equal(victims_with("", ""), 4);
	assert_int_equal(victims_with("{'resources'", "\xef\xbb\xbf\r\n{'resources'"), 4);
	assert_int_equal(victims_with("'total':[80,", "'total':[80.0,"), 4);
	assert_int_equal(victims_with("{'id':4,", "{'id':4,'killable':true,"), 3);
	assert_int_equal(
		victims_with("2,'size':[20,1],'priority':0", "2,'size':[20,1],'priority':1"), 2);
	assert_int_equal(victims_with("'pending':{'':[20,1]}", "'pending':{'':[80,4]}"), 34);
	assert_int_equal(victims_with("round':0.5", "round':0.2"), 0);
	assert_int_equal(victims_with("limit':0.5", "limit':0"), 0);
	assert_int_equal(victims_with("limit':0.5", "limit':0.5,'minimum_threshold':1.1"), 0);
	assert_int_equal(victims_with("disabled':false", "disabled':true"), 0);
	assert_int_equal(victims_with("'pending':[20,1]", "'pending':[0,0]"), 0);
	assert_int_equal(victims_with("priority_first", "userlimit_first"), 0);
	assert_int_equal(victims_with("'b':[80,8]", "'b':[9223372036854775807,8]"), 4);
}

static void test_errors_name_the_field(void **state)
{
	static const char *const cases[][3] = {
		{ "'id':3,'size':[20,1]", "'id':3,'size':[20]",
		  "queues[0].apps[0].containers[2].size: must have 2 numbers" },
		{ "'id':3,'size':[20,1]", "'id':3,'size':[20,-1]", "size[1]: must be at least 0" },
		{ "'id':3,", "'id':2,", "containers[2].id: \"2\" is used twice" },
		{ "'id':2,'user'", "'id':1,'user'", "apps[1].id: \"1\" is used twice" },
		{ "'user':'b',", "", "queues[0].apps[1].user: is missing" },
		{ "'priority':5", "'priority':5.5", "apps[1].priority: must be an integer" },
		{ "'partition':''", "'partition':'x'", "partition: \"x\" is not among" },
		{ "'fifo'", "'lifo'", "queues[0].ordering: must be \"fair\" or \"fifo\"" },
		{ ",'b':[80,8]", "", "partitions[\"\"].user_limits.b: is missing" },
		{ "order_policy", "order_polcy", "order_polcy: is not a known field; the nearest" },
		{ "round':0.5", "round':-1", "settings.total_preemption_per_round: must be from" },
		{ "'memory',", "", "resources: must name" },
		{ "'am':true", "'am':true,'marked_at':3", "now: is missing" },
		{ "'apps':[", "\n'apps':[,", "line 2" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		AUTO_SNAPSHOT_FILE struct snapshot_file file = { 0 };
		struct error error;

		assert_int_equal(parse_variant(example, cases[i][0], cases[i][1], &file, &error),
				 -EINVAL);
		assert_contains(error.text, cases[i][2]);
	}
}

static void test_wait_before_kill(void **state)
{
	uint64_t mark = NO_VALUE;

	assert_int_equal(mark_advance(&mark, false, 90, 15), MARK_NOTHING);
	assert_int_equal(mark_advance(&mark, true, 100, 15), MARK_WARN);
	assert_int_equal(mark_advance(&mark, true, 114, 15), MARK_NOTHING);
	assert_int_equal(mark_advance(&mark, true, 115, 15), MARK_KILL);
	assert_int_equal(mark_advance(&mark, true, 200, 15), MARK_WARN);
	assert_int_equal(mark_advance(&mark, false, 230, 15), MARK_NOTHING);
	assert_int_equal(mark, 200);
	assert_int_equal(mark_advance(&mark, false, 231, 15), MARK_NOTHING);
	assert_int_equal(mark, NO_VALUE);
}

static void test_user_limits(void **state)
{
	struct user_limit_rule rule = { 100, 1, AMOUNT(51200, 50), AMOUNT(90000, 90),
					AMOUNT(1024, 1) };
	struct amount used[] = { AMOUNT(10240, 1), NO_AMOUNT, NO_AMOUNT }, limits[3];
	float weights[] = { 1, 1, 1 };

	user_limits(&by_memory, &rule, used, weights, 3, limits);
	assert_amount(limits[2], 51200, 50);
	rule.percent = 10; /* a third each, rounded up */
	user_limits(&by_memory, &rule, used, weights, 3, limits);
	assert_amount(limits[0], 17408, 17);
	weights[0] = 2.5F; /* 51200 / 4.5 rounds up to 12288 */
	user_limits(&by_memory, &rule, used, weights, 3, limits);
	assert_amount(limits[0], 30720, 30);
	assert_amount(limits[1], 12288, 12);
	used[0] = AMOUNT(81920, 1); /* past the guarantee, the factor holds a lone user back */
	user_limits(&by_memory, &rule, used, &weights[1], 1, limits);
	assert_amount(limits[0], 51200, 50);
	rule.factor = -1;
	user_limits(&by_memory, &rule, used, &weights[1], 1, limits);
	assert_amount(limits[0], 82944, 81);
	rule = (struct user_limit_rule){ 100, 1, NO_AMOUNT, AMOUNT(5000, 5), AMOUNT(1024, 1) };
	user_limits(&by_memory, &rule, used, &weights[1], 1, limits);
	assert_amount(limits[0], 4096, 5);
}

static struct amount first_limit_of(const struct snapshot *snapshot, uint32_t user)
{
	return user_limit_in(&snapshot->settings, snapshot->queues, snapshot->queues->allotments,
			     user);
}

static void test_a_rule_stands_in_for_limits(void **state)
{
	AUTO_FREE char *text = replaced(example, ",'user_limits':{'a':[80,8],'b':[80,8]}", "");
	AUTO_SNAPSHOT_FILE struct snapshot_file file = { 0 };
	struct error error;

	assert_int_equal(parse_variant(text, "'apps'",
				       "'user_limit':{'percent':1,'weights':{'b':2}},'apps'", &file,
				       &error),
			 0);
	assert_amount(first_limit_of(&file.snapshot, 0), 27, 3);
	assert_amount(first_limit_of(&file.snapshot, 1), 54, 6);
}

static void test_a_given_limit_overrides_the_rule(void **state)
{
	AUTO_FREE char *text = replaced(example, "'a':[80,8],'b':[80,8]", "'b':[7,1]");
	AUTO_SNAPSHOT_FILE struct snapshot_file file = { 0 };
	struct error error;

	assert_int_equal(parse_variant(text, "'apps'",
				       "'user_limit':{'percent':1,'weights':{'b':2}},'apps'", &file,
				       &error),
			 0);
	assert_amount(first_limit_of(&file.snapshot, 0), 27, 3);
	assert_amount(first_limit_of(&file.snapshot, 1), 7, 1);
}

static void check_expectation(const char *path, const json_t *document, const struct app *app)
{
	AUTO_FREE char *key = xasprintf("%" PRId64, app->id);
	const json_t *count = json_object_get(json_object_get(document, "expect"), key);
	const json_t *ids = json_object_get(json_object_get(document, "expect_victims"), key);
	json_int_t taken = 0;

	for (size_t i = 0; i < app->container_count; i++) {
		const struct container *container = &app->containers[i];
		bool listed = false;

		for (size_t j = 0; j < json_array_size(ids); j++)
			listed |= json_integer_value(json_array_get(ids, j)) == container->id;
		if (ids && listed != container->chosen)
			fail_msg("%s: app %s, container %" PRId64, path, key, container->id);
		taken += container->chosen || container->selected;
	}
	if (count && json_integer_value(count) != taken)
		fail_msg("%s: app %s loses %lld containers", path, key, taken);
}

static void test_outside_cases(void **state)
{
	AUTO_FREE char *directory = outside_case("preemption");
	AUTO_FREE char *pattern = xasprintf("%s/*.json", directory ?: "");
	CLEANUP(globfree) glob_t found = { 0 };

	if (!directory) {
		free(TAKE_PTR(pattern));
		skip();
	}
	assert_int_equal(glob(pattern, 0, NULL, &found), 0);
	for (size_t i = 0; i < found.gl_pathc; i++) {
		AUTO_SNAPSHOT_FILE struct snapshot_file file = { 0 };
		struct error error;

		if (snapshot_file_load(found.gl_pathv[i], &file, &error) < 0)
			fail_msg("%s", error.text);
		plan_round(&file.snapshot, NULL, NULL);
		for (size_t q = 0; q < file.snapshot.queue_count; q++)
			for (size_t a = 0; a < file.snapshot.queues[q].app_count; a++)
				check_expectation(found.gl_pathv[i], file.document,
						  &file.snapshot.queues[q].apps[a]);
	}
	print_message("%zu outside cases\n", found.gl_pathc);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_arithmetic),
		cmocka_unit_test(test_what_changes_the_victims),
		cmocka_unit_test(test_errors_name_the_field),
		cmocka_unit_test(test_wait_before_kill),
		cmocka_unit_test(test_user_limits),
		cmocka_unit_test(test_a_rule_stands_in_for_limits),
		cmocka_unit_test(test_a_given_limit_overrides_the_rule),
		cmocka_unit_test(test_outside_cases),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
