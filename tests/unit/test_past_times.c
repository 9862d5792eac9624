// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* What a person types for last night, in a zone whose clocks change. */

#include "base/moment.h"
#include "support/testing.h"

static time_t parsed(const char *text, time_t now)
{
	struct error error;
	double seconds;

	return parse_moment(text, now, &seconds, &error) == 0 ? (time_t)seconds : -1;
}

static time_t utc(const char *text)
{
	struct tm date = {};

	assert_non_null(strptime(text, "%F %R", &date));
	return timegm(&date);
}

static void time_of_day_is_the_latest_that_has_been(void **state)
{
	time_t now = utc("2026-03-01 08:00");

	assert_int_equal(parsed("03:00", now), utc("2026-03-01 02:00"));
	assert_int_equal(parsed("3am", now), utc("2026-03-01 02:00"));
	assert_int_equal(parsed("3:00:20", now), utc("2026-03-01 02:00") + 20);
	assert_int_equal(parsed("09:00", now), now);
	assert_int_equal(parsed("09:01", now), utc("2026-02-28 08:01"));
	assert_int_equal(parsed("midnight", now), utc("2026-02-28 23:00"));
	assert_int_equal(parsed("Yesterday  23:30", now), utc("2026-02-28 22:30"));
	assert_int_equal(parsed("yesterday 3am", now), utc("2026-02-28 02:00"));
	assert_int_equal(parsed("today 23:30", now), utc("2026-03-01 22:30"));
	assert_int_equal(parsed("NOW", now), now);
	assert_int_equal(parsed("24:10", now), -1);
	assert_int_equal(parsed("yesterday 3", now), -1);
	assert_int_equal(parsed("yesterdays 03:00", now), -1);
}

static void hour_that_comes_twice_means_the_later_that_has_been(void **state)
{
	assert_int_equal(parsed("02:30", utc("2026-10-25 09:00")), utc("2026-10-25 01:30"));
	assert_int_equal(parsed("02:30", utc("2026-10-25 01:10")), utc("2026-10-25 00:30"));
	assert_int_equal(parsed("02:30", utc("2026-10-25 00:10")), utc("2026-10-24 00:30"));
	assert_int_equal(parsed("23:30", utc("2026-10-25 09:00")), utc("2026-10-24 21:30"));
	assert_int_equal(parsed("yesterday 02:30", utc("2026-10-26 09:00")),
			 utc("2026-10-25 01:30"));
	assert_int_equal(parsed("2026-10-25T02:30+02:00", 0), utc("2026-10-25 00:30"));
	assert_int_equal(parsed("2026-10-25 02:30:00+0100", 0), utc("2026-10-25 01:30"));
}

static void hour_that_is_skipped_stays_in_its_night(void **state)
{
	assert_int_equal(parsed("02:30", utc("2026-03-29 09:00")), utc("2026-03-29 01:30"));
	assert_int_equal(parsed("23:30", utc("2026-03-29 09:00")), utc("2026-03-28 22:30"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(time_of_day_is_the_latest_that_has_been),
		cmocka_unit_test(hour_that_comes_twice_means_the_later_that_has_been),
		cmocka_unit_test(hour_that_is_skipped_stays_in_its_night),
	};

	setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3", 1);
	tzset();
	return cmocka_run_group_tests(tests, NULL, NULL);
}
