// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The pure parts of a submission: its indexes, its dependencies, its payload and its credentials.
 */

#include "base/client.h"
#include "base/credentials.h"
#include "base/payload.h"
#include "policy/array.h"
#include "policy/dependency.h"
#include "protocol.h"
#include "support/testing.h"

#define AUTO_ARRAY CLEANUP(array_clear)

static void indexes_are_sorted_and_counted_once(void **state)
{
	static const struct {
		const char *given, *normal;
		uint64_t tasks, limit;
	} cases[] = {
		{ "0", "0", 1, 0 },
		{ "1-99:2%8", "1-99:2", 50, 8 },
		{ "0-10:4", "0-8:4", 3, 0 },
		{ "7,1,3-5,4", "1,3,4-5,7", 5, 0 },
		{ "1-9:2,2-10:2%0", "1-10", 10, 0 },
		{ "999999999", "999999999", 1, 0 },
	};
	struct error error;

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		AUTO_ARRAY struct array array = {};
		AUTO_FREE char *text = NULL;

		assert_int_equal(array_parse(cases[i].given, 100, &array, &error), 0);
		text = array_format(&array, SIZE_MAX);
		assert_string_equal(text, cases[i].normal);
		assert_int_equal(array.tasks, cases[i].tasks);
		assert_int_equal(array.limit, cases[i].limit);
	}
}

static void bad_indexes_are_refused(void **state)
{
	static const char *const bad[] = {
		"",   "-1", "5-1", "1-5:0", "1,",    "1:2",	   "1-",
		"1%", "%2", "1 2", "a",	    "1%2%3", "1000000000", "99999999999999999999999"
	};
	AUTO_ARRAY struct array array = {};
	struct error error;

	for (size_t i = 0; i < ARRAY_SIZE(bad); i++) {
		assert_int_equal(array_parse(bad[i], 100, &array, &error), -EINVAL);
		assert_contains(error.text, "is not a list of indexes");
	}
	assert_int_equal(array_parse("5,0-999999999", 100, &array, &error), -EINVAL);
	assert_contains(error.text, "MaxArraySize");
	assert_int_equal(array_parse("0-99999:2,0-99999:3", 100000, &array, &error), -EINVAL);
	assert_contains(error.text, "ranges, and the limit is 4096");
}

static void random_indexes_match_a_plain_set(void **state)
{
	struct random random = { 1 };
	struct error error;

	for (int round = 0; round < 2000; round++) {
		AUTO_ARRAY struct array array = {}, again = {};
		AUTO_FREE char *formatted = NULL;
		bool given[64] = {};
		char text[256] = "", *end = text;
		uint64_t position = 0;

		for (int64_t left = random_between(&random, 1, 5); left > 0; left--) {
			int first = (int)random_between(&random, 0, 63),
			    step = (int)random_between(&random, 1, 4);
			int last = (int)random_between(&random, first, MIN(first + 12, 63));

			end += sprintf(end, "%s%d-%d:%d", *text ? "," : "", first, last, step);
			for (int index = first; index <= last; index += step)
				given[index] = true;
		}
		assert_int_equal(array_parse(text, 64, &array, &error), 0);
		formatted = array_format(&array, SIZE_MAX);
		assert_int_equal(array_parse(formatted, 64, &again, &error), 0);
		for (uint32_t index = 0; index < 64; index++) {
			assert_int_equal(array_position_of(&array, index),
					 given[index] ? position : NO_VALUE);
			if (given[index])
				assert_int_equal(array_index_at(&again, position++), index);
		}
		assert_int_equal(again.tasks, position);
	}
}

static void dependencies_are_read_as_slurm_writes_them(void **state)
{
	static const char *const bad[][2] = {
		{ "afterok", "needs a job's id" },
		{ "afterok:", "is not a job's id" },
		{ "afterok:train", "is not a job's id" },
		{ "afterok:7_", "is not a job's id" },
		{ "after:7+10", "a delay needs --begin" },
		{ "aftercorr:7", "\"aftercorr\" is not after," },
		{ "singleton:7", "takes no job" },
		{ "after:1,after:2?after:3", "goes with neither" },
		{ "", "\"\" is not after," },
	};
	struct dependencies parsed;
	struct error error;

	assert_int_equal(dependencies_parse("AfterOK:7:8_2,singleton", &parsed, &error), 0);
	assert_int_equal(parsed.count, 3);
	assert_true(parsed.list[1].kind == AFTER_OK && parsed.list[1].job == 8 &&
		    parsed.list[1].index == 2);
	assert_true(parsed.list[0].index == NO_VALUE && parsed.list[2].kind == AFTER_SAME_NAME);
	free(parsed.list);
	for (size_t i = 0; i < ARRAY_SIZE(bad); i++) {
		assert_int_equal(dependencies_parse(bad[i][0], &parsed, &error), -EINVAL);
		assert_contains(error.text, bad[i][1]);
		free(parsed.list);
	}
}

static void a_dependency_is_judged_by_its_kind(void **state)
{
	/* Pending, met or never: for after, afterok, afternotok and afterany. */
	static const struct {
		struct progress progress;
		const char *expected;
	} cases[] = {
		{ { .started = false }, "pppp" },
		{ { .started = true }, "mppp" },
		{ { .failed = true }, "pnpp" },
		{ { .started = true, .over = true }, "mmnm" },
		{ { .started = true, .over = true, .failed = true }, "mnmm" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		for (enum dependency_kind kind = AFTER_START; kind <= AFTER_ANY; kind++)
			assert_int_equal(dependency_state_names[dependency_judge(
						 kind, cases[i].progress)][0],
					 cases[i].expected[kind]);
}

static void a_payload_keeps_every_byte(void **state)
{
	CLEANUP(payload_clear) struct payload decoded = {};
	char bytes[256] = {}, *list[] = { bytes, "", NULL };
	struct payload payload = { .command = list,
				   .environment = list,
				   .script = bytes,
				   .directory = "/",
				   .output = "out",
				   .umask = 027 };
	AUTO_FREE char *text = NULL;
	struct error error;

	for (int byte = 1; byte < 256; byte++)
		bytes[byte - 1] = (char)byte;
	assert_int_equal(payload_encode(&payload, &text, &error), 0);
	assert_int_equal(payload_decode(text, &decoded, &error), 0);
	assert_string_equal(decoded.command[0], bytes);
	assert_string_equal(decoded.environment[1], "");
	assert_string_equal(decoded.script, bytes);
	assert_null(decoded.error_output);
	assert_int_equal(decoded.umask, 027);
}

static void a_damaged_umask_is_refused(void **state)
{
	static const char *const masks[] = { "511", "512", "null", "\"18\"", "-1" };

	for (size_t i = 0; i < ARRAY_SIZE(masks); i++) {
		CLEANUP(payload_clear) struct payload decoded = {};
		AUTO_FREE char *text =
			xasprintf("{\"version\":1,\"command\":[\"true\"],\"directory\":\"/"
				  "\",\"output\":\"out\",\"umask\":%s}",
				  masks[i]);

		assert_int_equal(payload_decode(text, &decoded, &(struct error){}),
				 i ? -EBADMSG : 0);
	}
}

static void a_large_environment_is_refused(void **state)
{
	AUTO_FREE char *large =
		memset(xcalloc(ENVIRONMENT_LIMIT_BYTES + 1, 1), 'x', ENVIRONMENT_LIMIT_BYTES);
	char *text = NULL;
	struct error error;

	assert_int_equal(
		payload_encode(&(struct payload){ .environment = (char *[]){ large, NULL } }, &text,
			       &error),
		-E2BIG);
	assert_contains(error.text, "the environment takes");
}

static void a_long_command_is_cut_for_its_record(void **state)
{
	AUTO_JSON json_t *request = json_object();
	char *words[1000] = {}, word[6001] = {};
	const json_t *shown;

	for (size_t i = 0; i < ARRAY_SIZE(words) - 1; i++)
		words[i] = "a";
	request_put_command(request, words, "/");
	shown = json_object_get(request, "command");
	assert_in_range(json_array_size(shown), 200, SHOWN_WORDS_LIMIT);
	assert_string_equal(json_string_value(json_array_get(shown, json_array_size(shown) - 1)),
			    "...");

	for (size_t i = 0; i + 2 < sizeof(word); i += 2)
		stpcpy(word + i, "é");
	request_put_command(request, (char *[]){ word, NULL }, "/");
	shown = json_object_get(request, "command");
	assert_in_range(json_string_length(json_array_get(shown, 0)), 4000,
			SHOWN_COMMAND_LIMIT_BYTES - 3);
	assert_int_equal(json_array_size(shown), 2);
}

static void credentials_that_are_not_whole_are_nobodys(void **state)
{
	static const char *const keys[] = { "uid", "gid", "groups", "limits" };
	const struct credentials alice = { 2001, 2001, (gid_t[]){ 7 }, 1,
					   .inherited.limits[RLIMIT_CPU] = { 5, RLIM_INFINITY } };
	AUTO_JSON json_t *whole = credentials_to_json(&alice);
	struct credentials read;

	assert_int_equal(credentials_from_json(whole, &read), 0);
	assert_true(read.uid == 2001 && read.group_count == 1 && read.groups[0] == 7);
	assert_memory_equal(read.inherited.limits, alice.inherited.limits,
			    sizeof(alice.inherited.limits));
	credentials_clear(&read);
	for (size_t i = 0; i < ARRAY_SIZE(keys); i++) {
		AUTO_JSON json_t *part = json_copy(whole);

		json_object_del(part, keys[i]);
		assert_int_equal(credentials_from_json(part, &read), -EBADMSG);
		credentials_clear(&read);
		json_put_u64(part, keys[i], UINT32_MAX + (uint64_t)(i % 2));
		assert_int_equal(credentials_from_json(part, &read), -EBADMSG);
		credentials_clear(&read);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(indexes_are_sorted_and_counted_once),
		cmocka_unit_test(bad_indexes_are_refused),
		cmocka_unit_test(random_indexes_match_a_plain_set),
		cmocka_unit_test(dependencies_are_read_as_slurm_writes_them),
		cmocka_unit_test(a_dependency_is_judged_by_its_kind),
		cmocka_unit_test(a_payload_keeps_every_byte),
		cmocka_unit_test(a_damaged_umask_is_refused),
		cmocka_unit_test(a_large_environment_is_refused),
		cmocka_unit_test(a_long_command_is_cut_for_its_record),
		cmocka_unit_test(credentials_that_are_not_whole_are_nobodys),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
