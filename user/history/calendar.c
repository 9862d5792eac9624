// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "history/calendar.h"

#include <time.h>

#define DAY_SECONDS 86400

static long offset_at(time_t time)
{
	struct tm local = {};

	localtime_r(&time, &local);
	return local.tm_gmtoff;
}

/* Some zones skip midnight or have it twice, and mktime() may then give the evening before. */
static long offset_of_day(int64_t day)
{
	time_t midnight = day * DAY_SECONDS;
	long before = offset_at(midnight - DAY_SECONDS), after = offset_at(midnight + DAY_SECONDS);
	long larger = MAX(before, after);

	return before == after || offset_at(midnight - larger) >= larger ? larger :
									   MIN(before, after);
}

json_t *calendar_of_local_zone(int64_t since_ms, int64_t until_ms)
{
	json_t *pairs = json_array();
	long last = LONG_MIN;

	tzset();
	for (int64_t day = since_ms / DAY_MS - 2; day <= MIN(until_ms / DAY_MS + 2, CALENDAR_DAYS);
	     day++) {
		long offset = offset_of_day(day);

		if (offset != last)
			json_array_append_new(
				pairs, json_pack("[I, I]", (json_int_t)day, (json_int_t)offset));
		last = offset;
	}
	return pairs;
}

int calendar_from_json(const json_t *pairs, struct calendar *ret, struct error *error)
{
	json_int_t day, offset;
	json_t *pair;
	size_t i;

	ret->count = 0;
	json_array_foreach(pairs, i, pair) {
		if (i == CALENDAR_CHANGES_LIMIT || json_unpack(pair, "[II!]", &day, &offset) < 0 ||
		    day < -CALENDAR_DAYS || day > CALENDAR_DAYS || offset < -DAY_SECONDS ||
		    offset > DAY_SECONDS ||
		    (i &&
		     (day <= ret->changes[i - 1].day ||
		      offset - ret->changes[i - 1].offset_seconds > DAY_SECONDS)))
			return error_set(
				error, -EINVAL,
				"zone must list up to %d pairs of a day and an offset, in order",
				CALENDAR_CHANGES_LIMIT);
		ret->changes[i].day = (int32_t)day;
		ret->changes[ret->count++].offset_seconds = (int32_t)offset;
	}
	return 0;
}

int64_t calendar_start_ms(const struct calendar *calendar, int64_t day)
{
	size_t begun = LOWER_BOUND(i, calendar->count, calendar->changes[i].day <= day);

	/* The first also holds for the days before it. */
	return day * DAY_MS -
		(calendar->count ? calendar->changes[subtract_or_zero(begun, 1)].offset_seconds *
				 INT64_C(1000) :
				   0);
}

int64_t calendar_day_at(const struct calendar *calendar, int64_t time_ms)
{
	int64_t day = time_ms / DAY_MS + 1;

	while (calendar_start_ms(calendar, day) > time_ms)
		day--;
	return day;
}

struct day_name calendar_day_name(int64_t day)
{
	struct day_name name;
	struct tm utc;

	strftime(name.text, sizeof(name.text), "%F",
		 gmtime_r(&(time_t){ day * DAY_SECONDS }, &utc));
	return name;
}
