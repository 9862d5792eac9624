// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "base/json.h"
#include "base/task_line.h"
#include "base/text.h"
#include "support/testing.h"

static struct task random_task(struct random *random)
{
	struct task task = {
		.pid = random_between(random, 1, 1 << 22),
		.job = random_between(random, 0, 1) ? NO_VALUE : 7,
		.cpu_ns = random_next(random) >> random_between(random, 1, 63),
		.load_ppm = random_between(random, 0, 256000000),
		.exit_time_ns = random_next(random) >> 1,
	};
	int64_t highest_byte = random_between(random, 0, 1) ? '~' : 255;

	for (int64_t i = random_between(random, 0, 15); i-- > 0;)
		task.comm[i] = (char)random_between(random, 1, highest_byte);
	return task;
}

static void any_task_survives_its_line(void **state)
{
	struct random random = { 1 };

	for (int i = 0; i < 5000; i++) {
		struct task task = random_task(&random), read = {};
		AUTO_FREE char *name = text_valid_utf8(task.comm);
		AUTO_JSON json_t *parsed = NULL;
		char line[TASK_LINE_BYTES + 1];

		*task_write_line(line, &task) = '\0';
		assert_int_equal(strcspn(line, "\n"), strlen(line) - 1);
		parsed = json_loads(line, 0, NULL);
		assert_non_null(parsed);
		assert_true(task_read_line(line, &read));
		assert_string_equal(read.comm, name);
		memcpy(read.comm, task.comm, sizeof(read.comm));
		assert_memory_equal(&read, &task, sizeof(task));
	}
}

static void the_object_is_json_with_named_fields(void **state)
{
	const struct task task = { .comm = "a\"\x1b\xff",
				   .pid = 12,
				   .job = NO_VALUE,
				   .load_ppm = 1050000,
				   .exit_time_ns = 3000001999 };
	AUTO_JSON json_t *object = NULL;
	char text[TASK_LINE_BYTES];

	object = json_loadb(text, task_write_object(text, &task) - text, 0, NULL);
	assert_string_equal(json_get_text(object, "comm"), "a\"\x1b\xef\xbf\xbd");
	assert_int_equal(json_get_u64(object, "pid"), 12);
	assert_true(json_is_null(json_object_get(object, "job")));
	assert_near(json_get_real(object, "cpu_load"), 1.05, 1e-9);
	assert_near(json_get_real(object, "exit_time"), 3.000001, 1e-9);
}

static void the_longest_task_fits(void **state)
{
	char text[TASK_LINE_BYTES];
	struct task task;

	memset(&task, 0xfe, sizeof(task));
	task.comm[TASK_NAME_BYTES - 1] = '\0';
	assert_true(task_write_object(text, &task) < text + sizeof(text));
}

static void other_versions_lines_are_read(void **state)
{
	struct task task;

	assert_true(task_read_line("{\"task\":[\"sh\",4,5]}", &task));
	assert_int_equal(task.tid, 5);
	assert_int_equal(task.uid, NO_VALUE);
	assert_true(task_read_line("{\"task\":[\"sh\",1,2,3,4,5,6,7,8,9,10,11,12,13,14,\"more\"]}",
				   &task));
	assert_int_equal(task.exit_time_ns, 14);
}

static void other_lines_are_not_tasks(void **state)
{
	static const char *const lines[] = {
		"",
		"{\"result\":null}",
		"{\"task\":[",
		"{\"task\":[\"sh",
		"{\"task\":[\"sh\",1,",
		"{\"task\":[\"sh\",-1]}",
		"{\"task\":[1,2]}",
		"{\"task\":[\"012345678901234567890123456789012345678901234567\",1]}",
	};
	struct task task;

	for (size_t i = 0; i < ARRAY_SIZE(lines); i++)
		assert_false(task_read_line(lines[i], &task));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(any_task_survives_its_line),
		cmocka_unit_test(the_object_is_json_with_named_fields),
		cmocka_unit_test(the_longest_task_fits),
		cmocka_unit_test(other_versions_lines_are_read),
		cmocka_unit_test(other_lines_are_not_tasks),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
