// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <fcntl.h>
#include <signal.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/bytes.h"
#include "base/cpumask.h"
#include "base/file.h"
#include "base/json.h"
#include "base/text.h"
#include "base/units.h"
#include "support/testing.h"

static void sizes_are_binary_and_bare_numbers_are_mib(void **state)
{
	static const struct {
		const char *text;
		uint64_t bytes;
	} cases[] = {
		{ "512M", 512 * MIB },
		{ "1.5G", 1536 * MIB },
		{ "2GiB", 2 * GIB },
		{ "2gb", 2 * GIB },
		{ "200", 200 * MIB },
		{ "0.001K", 2 },
		{ "0", 0 },
		{ "1P", SIZE_LIMIT_BYTES },
	};
	struct error error;
	uint64_t bytes;

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		assert_int_equal(parse_size(cases[i].text, &bytes, &error), 0);
		assert_int_equal(bytes, cases[i].bytes);
	}
}

static void bad_sizes_are_refused_by_name(void **state)
{
	static const char *const cases[] = { "",      "-1", "1e3", "0x10", "nan",
					     "1.2.3", "5X", "G",   "2P" };
	struct error error;
	uint64_t bytes;

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		assert_true(parse_size(cases[i], &bytes, &error) < 0);
		assert_contains(error.text, cases[i]);
	}
}

static void times_have_units_and_bare_numbers_are_seconds(void **state)
{
	struct error error;
	uint64_t ns;

	assert_int_equal(parse_duration("500ms", &ns, &error), 0);
	assert_int_equal(ns, 500 * NS_PER_MS);
	assert_int_equal(parse_duration("1.1", &ns, &error), 0);
	assert_int_equal(ns, 1100 * NS_PER_MS);
	assert_int_equal(parse_duration("0.00000000000000000000001", &ns, &error), 0);
	assert_int_equal(ns, 1); /* 0 would be no limit */
	assert_int_equal(parse_duration("5m", &ns, &error), 0);
	assert_int_equal(ns, 300 * NS_PER_SEC);
	assert_int_equal(parse_duration("unlimited", &ns, &error), 0);
	assert_int_equal(ns, NO_VALUE);
	assert_int_equal(parse_duration("5 parsecs", &ns, &error), -EINVAL);
	assert_int_equal(parse_duration("99999d", &ns, &error), -ERANGE);
}

static void figures_are_shown_short(void **state)
{
	assert_string_equal(format_size(200 * MIB).text, "200M");
	assert_string_equal(format_size(1536 * MIB).text, "1.5G");
	assert_string_equal(format_size(GIB - 1).text, "1G");
	assert_string_equal(format_size(1023).text, "1023B");
	assert_string_equal(format_size(102 * MIB / 100).text, "1M");
	assert_string_equal(format_size(9994 * MIB / 100).text, "99.9M");
	assert_string_equal(format_size(9996 * MIB / 100).text, "100M");
	assert_string_equal(format_size(1006 * MIB / 10).text, "101M");
	assert_string_equal(format_size(NO_VALUE - 1).text, "16E");
	assert_string_equal(format_duration(60 * NS_PER_SEC - 1).text, "59.9s");
	assert_string_equal(format_duration(2099 * NS_PER_MS).text, "2s");
	assert_string_equal(format_size(NO_VALUE).text, "-");
	assert_string_equal(format_duration(12550 * NS_PER_MS).text, "12.5s");
	assert_string_equal(format_duration(185 * NS_PER_SEC).text, "3m05s");
	assert_string_equal(format_khz(2400000).text, "2.4GHz");
}

static void names_cannot_steer_a_terminal(void **state)
{
	AUTO_FREE char *shown = text_printable("é\033[2J\n\xff\xc2\x9b");
	AUTO_FREE char *valid = text_valid_utf8("a\n\xed\xa0\xc3");
	AUTO_FREE char *deleted = text_printable("a ~\x7f"), *separated = text_printable("a\x1f");

	assert_string_equal(deleted, "a ~\\x7f");
	assert_string_equal(separated, "a\\x1f");
	assert_int_equal(text_width("caf\xc3\xa9 1"), 6);
	assert_string_equal(shown, "é\\x1b[2J\\x0a\\xff\\xc2\\x9b");
	assert_string_equal(valid, "a\n\xef\xbf\xbd\xef\xbf\xbd\xef\xbf\xbd");
}

static void any_cpu_list_reads_back_as_written(void **state)
{
	struct random random = { 1 };

	for (int round = 0; round < 200; round++) {
		struct cpumask mask = {}, read;
		int64_t span = random_between(&random, 0, CPUS_LIMIT - 1);
		AUTO_FREE char *text = NULL;

		for (int64_t n = random_between(&random, 0, span); n > 0; n--)
			cpumask_set(&mask, CPUS_LIMIT - 1 - random_between(&random, 0, span));
		text = cpumask_format(&mask);
		assert_int_equal(cpumask_parse(text, &read), 0);
		assert_true(cpumask_equal(&mask, &read));
	}
}

static void files_past_their_limit_are_refused(void **state)
{
	AUTO_FREE char *text = NULL;
	uint64_t value;

	assert_int_equal(file_replace("stat", "oom_kill 7\noom 3\n", 0600, SURVIVES_CRASH), 0);
	assert_int_equal(attribute_read_field(".", "stat", "oom", &value), 0);
	assert_int_equal(value, 3);
	assert_int_equal(file_read("stat", 16, &text, NULL), -EFBIG);
	assert_int_equal(file_read("/dev/zero", MIB, &text, NULL), -EFBIG);
	assert_int_equal(file_read("stat", 17, &text, NULL), 0);
}

static int full_fifo;

static void empty_the_fifo(int number)
{
	char bytes[4096];

	while (read(full_fifo, bytes, sizeof(bytes)) == sizeof(bytes))
		continue;
}

/* Cgroup v1 refuses a memory limit while a signal is pending. A full pipe does the same. */
static void a_signal_does_not_fail_a_write_to_an_attribute(void **state)
{
	const struct sigaction action = { .sa_handler = empty_the_fifo };
	char bytes[4096] = {};

	assert_int_equal(mkfifo("limit", 0600), 0);
	full_fifo = open("limit", O_RDWR | O_NONBLOCK | O_CLOEXEC);
	while (write(full_fifo, bytes, sizeof(bytes)) > 0)
		continue;
	assert_int_equal(sigaction(SIGALRM, &action, NULL), 0);
	ualarm(50000, 0);
	assert_int_equal(attribute_write(".", "limit", "%d", 4096), 0);
	ualarm(0, 0);
	assert_int_equal(read(full_fifo, bytes, sizeof(bytes) - 1), 5);
	assert_string_equal(bytes, "4096\n");
	close(full_fifo);
}

static void a_tiny_limit_is_not_sent_as_none(void **state)
{
	AUTO_JSON json_t *request = json_object();

	json_put_limit(request, "tiny", 1e-9);
	json_put_limit(request, "none", 0);
	assert_true(json_get_real(request, "tiny") > 0 && json_get_real(request, "none") == 0);
}

static void bytes_come_out_in_order_and_their_memory_is_used_again(void **state)
{
	CLEANUP(bytes_clear) struct bytes bytes = {};

	assert_null(bytes_find_newline(&bytes));
	bytes_append(&bytes, "a", 1);
	for (int i = 0; i < 1000; i++) {
		bytes_append(&bytes, "bc\na", 4);
		assert_ptr_equal(bytes_find_newline(&bytes), bytes_front(&bytes) + 3);
		assert_memory_equal(bytes_front(&bytes), "abc\na", 5);
		bytes_consume(&bytes, 4);
	}
	assert_int_equal(bytes_size(&bytes), 1);
	assert_in_range(bytes.capacity, 5, 16);
}

static void a_lock_is_refused_while_its_holder_lives_but_not_for_a_child_that_it_left(void **state)
{
	int ready[2], go[2], fd;
	pid_t holder;
	char byte;

	assert_int_equal(pipe(ready), 0);
	assert_int_equal(pipe(go), 0);
	holder = fork();
	if (holder == 0) {
		close(go[1]);
		if (linux_files.lock("lock") < 0 || (fork() == 0 && write(ready[1], "", 1) != 1))
			_exit(1);
		if (read(go[0], &byte, 1) == 0)
			usleep(50000); /* as a slow exec */
		_exit(0);
	}
	close(ready[1]);
	assert_int_equal(read(ready[0], &byte, 1), 1);
	assert_int_equal(linux_files.lock("lock"), -EWOULDBLOCK);
	kill(holder, SIGKILL);
	assert_int_equal(waitpid(holder, NULL, 0), holder);
	close(go[1]);
	fd = linux_files.lock("lock");
	assert_true(fd >= 0);
	close(fd);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(sizes_are_binary_and_bare_numbers_are_mib),
		cmocka_unit_test(bad_sizes_are_refused_by_name),
		cmocka_unit_test(times_have_units_and_bare_numbers_are_seconds),
		cmocka_unit_test(figures_are_shown_short),
		cmocka_unit_test(names_cannot_steer_a_terminal),
		cmocka_unit_test(any_cpu_list_reads_back_as_written),
		scratch_test(files_past_their_limit_are_refused),
		scratch_test(a_signal_does_not_fail_a_write_to_an_attribute),
		scratch_test(
			a_lock_is_refused_while_its_holder_lives_but_not_for_a_child_that_it_left),
		cmocka_unit_test(bytes_come_out_in_order_and_their_memory_is_used_again),
		cmocka_unit_test(a_tiny_limit_is_not_sent_as_none),
	};

	return cmocka_run_group_tests_name("base", tests, NULL, NULL);
}
