// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* RAPL's limits, on a made-up zone whose writes behave as intel-rapl's do. */
#include "apply/rapl_limit.h"
#include "base/file.h"
#include "support/testing.h"

#define LONG_LIMIT "constraint_0_power_limit_uw"
#define LONG_WINDOW "constraint_0_time_window_us"
#define SHORT_LIMIT "constraint_1_power_limit_uw"
#define ENABLED "enabled"
#define NO_SHORT_TERM (-1)

static struct zone {
	char *dir;
	struct journal *journal;
	struct rapl_limit limit;
	struct error error;

	unsigned switch_writes; /* each also overwrites the short-term limit's bits */
	const char *faulty; /* a write to it changes nothing, and returns `fault` */
	int fault;
} zone;

static struct host_files files;

static int write_as_driver(const char *path, const char *text)
{
	const char *name = strrchr(path, '/') + 1;

	if (zone.faulty && streq(name, zone.faulty))
		return zone.fault;
	zone.switch_writes += streq(name, ENABLED);
	return linux_files.write(path, text);
}

static void restart(void)
{
	journal_close(zone.journal);
	zone.limit = (struct rapl_limit){ 0 };
	assert_int_equal(journal_open("journal", NULL, &zone.journal, &zone.error), 0);
}

static int setup(void **state)
{
	if (scratch_setup(state) != 0)
		return -1;
	zone = (struct zone){ .dir = xasprintf("%s/zone", (char *)*state) };
	files = linux_files;
	files.write = write_as_driver;
	host.files = &files;
	restart();
	return 0;
}

static int teardown(void **state)
{
	host.files = &linux_files;
	journal_close(zone.journal);
	free(zone.dir);
	return scratch_teardown(state);
}

static void put_zone(int enabled, int long_watts, int short_watts)
{
	put_file("zone/" ENABLED, "%d\n", enabled);
	put_file("zone/constraint_0_name", "long_term\n");
	put_file("zone/" LONG_LIMIT, "%d\n", long_watts * 1000000);
	put_file("zone/" LONG_WINDOW, "55967744\n");
	if (short_watts == NO_SHORT_TERM)
		return;
	put_file("zone/constraint_1_name", "short_term\n");
	put_file("zone/" SHORT_LIMIT, "%d\n", short_watts * 1000000);
}

static void assert_value(const char *name, uint64_t expected)
{
	uint64_t value = NO_VALUE;

	assert_int_equal(attribute_read_u64(zone.dir, name, &value), 0);
	assert_int_equal(value, expected);
}

static void assert_zone(int enabled, uint64_t long_watts, int short_watts)
{
	assert_value(ENABLED, enabled);
	assert_value(LONG_LIMIT, long_watts * 1000000);
	if (short_watts != NO_SHORT_TERM)
		assert_value(SHORT_LIMIT, short_watts * UINT64_C(1000000));
}

static int follow(double watts)
{
	return rapl_limit_follow(zone.journal, zone.dir, watts, &zone.limit, &zone.error);
}

static void assert_at_rest(int enabled, int long_watts, int short_watts)
{
	size_t entries = 1;

	assert_zone(enabled, long_watts, short_watts);
	assert_value(LONG_WINDOW, 55967744);
	assert_int_equal(journal_count("journal", NULL, &entries, &zone.error), 0);
	assert_int_equal(entries, 0);
}

static void assert_clears_to(int enabled, int long_watts, int short_watts)
{
	restart();
	assert_int_equal(rapl_limit_clear(zone.journal, zone.dir, &zone.error), 0);
	assert_at_rest(enabled, long_watts, short_watts);
}

static void a_long_window_is_shortened_and_a_limit_in_force_never_raised(void **state)
{
	put_zone(1, 125, 150);
	assert_int_equal(follow(100), 0);
	assert_zone(1, 100, 150);
	assert_value(LONG_WINDOW, 1000000);
	assert_null(zone.limit.caveat);
	/* An agent that takes over must not take our limit for the original. */
	restart();
	assert_int_equal(follow(400), 0);
	assert_zone(1, 125, 150);
	assert_near(zone.limit.watts, 125, 0);
	assert_clears_to(1, 125, 150);
	assert_int_equal(zone.switch_writes, 0);
}

static void a_short_window_stays(void **state)
{
	put_zone(1, 125, 150);
	put_file("zone/" LONG_WINDOW, "249856\n");
	assert_int_equal(follow(100), 0);
	assert_value(LONG_WINDOW, 249856);
}

static void a_window_that_will_not_change_brings_in_the_short_term_limit(void **state)
{
	static const int faults[] = { 0, -ENODATA };

	put_zone(1, 125, 150);
	zone.faulty = LONG_WINDOW;
	for (size_t i = 0; i < ARRAY_SIZE(faults); i++) {
		zone.fault = faults[i];
		assert_int_equal(follow(100), 0);
		assert_zone(1, 100, 100);
		assert_contains(zone.limit.caveat ?: "", "short-term");
		assert_clears_to(1, 125, 150);
	}
}

static void a_long_window_with_no_remedy_is_reported(void **state)
{
	put_zone(1, 125, NO_SHORT_TERM);
	zone.faulty = LONG_WINDOW;
	assert_int_equal(follow(100), 0);
	assert_zone(1, 100, NO_SHORT_TERM);
	assert_contains(zone.limit.caveat ?: "", "cannot be changed");
}

static void a_zone_that_is_off_gets_its_short_term_limit_and_is_not_switched(void **state)
{
	put_zone(0, 125, 150);
	assert_int_equal(follow(100), 0);
	assert_zone(0, 125, 100);
	assert_contains(zone.limit.caveat ?: "", "short-term");
	assert_int_equal(follow(400), 0);
	assert_zone(0, 125, 150);
	assert_clears_to(0, 125, 150);
	assert_int_equal(zone.switch_writes, 0);
}

static void a_zone_with_no_short_term_limit_to_lose_is_switched_on(void **state)
{
	put_zone(0, 125, NO_SHORT_TERM);
	assert_int_equal(follow(160), 0);
	assert_zone(1, 160, NO_SHORT_TERM);
	assert_clears_to(0, 125, NO_SHORT_TERM);

	put_zone(0, 0, 0);
	assert_int_equal(follow(150), 0);
	assert_zone(1, 150, 150);
	assert_null(zone.limit.caveat);
	restart();
	assert_int_equal(follow(160), 0);
	assert_zone(1, 160, 160);
	assert_clears_to(0, 0, 0);
}

static void a_short_term_limit_that_cannot_be_put_back_does_not_keep_the_zone_on(void **state)
{
	put_zone(0, 0, 0);
	assert_int_equal(follow(150), 0);
	zone.faulty = SHORT_LIMIT;
	zone.fault = -EIO;
	assert_int_equal(rapl_limit_clear(zone.journal, zone.dir, &zone.error), -EIO);
	assert_zone(0, 0, 150);
}

static void a_limit_keeps_within_its_register(void **state)
{
	put_zone(0, 125, NO_SHORT_TERM);
	assert_int_equal(follow(4100), 0);
	assert_zone(1, 4095, NO_SHORT_TERM);
	assert_int_equal(follow(0), 0);
	assert_zone(1, 1, NO_SHORT_TERM);
}

static void missing_and_locked_limits_are_normal(void **state)
{
	static const struct {
		const char *name;
		int fault;
	} locks[] = { { LONG_LIMIT, -ENODATA }, { LONG_LIMIT, 0 }, { ENABLED, -ENOSYS } };

	put_file("zone/" ENABLED, "0\n");
	assert_int_equal(follow(100), -EOPNOTSUPP);
	assert_contains(zone.error.text, "has no power limit");

	put_zone(0, 125, 0);
	for (size_t i = 0; i < ARRAY_SIZE(locks); i++) {
		zone.faulty = locks[i].name;
		zone.fault = locks[i].fault;
		assert_int_equal(follow(100), -EOPNOTSUPP);
		assert_contains(zone.error.text, "is locked");
		assert_near(zone.limit.watts, 0, 0);
		assert_at_rest(0, 125, 0);
	}
}

static void limit_as_the_first_release(void)
{
	assert_int_equal(journal_remember(zone.journal, zone.dir, LONG_LIMIT, &zone.error), 0);
	assert_int_equal(journal_remember(zone.journal, zone.dir, ENABLED, &zone.error), 0);
	put_file("zone/" LONG_LIMIT, "90000000\n");
	put_file("zone/" ENABLED, "1\n");
}

static void the_first_releases_journal_never_switches_the_short_term_limit(void **state)
{
	put_zone(1, 125, 150);
	limit_as_the_first_release();
	assert_clears_to(1, 125, 150);

	put_zone(0, 125, 150);
	limit_as_the_first_release();
	assert_int_equal(follow(140), 0);
	assert_zone(1, 140, 150);
	assert_clears_to(1, 150, 150);
	assert_int_equal(zone.switch_writes, 0);
}

#define zone_test(test) cmocka_unit_test_setup_teardown(test, setup, teardown)

int main(void)
{
	const struct CMUnitTest tests[] = {
		zone_test(a_long_window_is_shortened_and_a_limit_in_force_never_raised),
		zone_test(a_short_window_stays),
		zone_test(a_window_that_will_not_change_brings_in_the_short_term_limit),
		zone_test(a_long_window_with_no_remedy_is_reported),
		zone_test(a_zone_that_is_off_gets_its_short_term_limit_and_is_not_switched),
		zone_test(a_zone_with_no_short_term_limit_to_lose_is_switched_on),
		zone_test(a_short_term_limit_that_cannot_be_put_back_does_not_keep_the_zone_on),
		zone_test(a_limit_keeps_within_its_register),
		zone_test(missing_and_locked_limits_are_normal),
		zone_test(the_first_releases_journal_never_switches_the_short_term_limit),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
