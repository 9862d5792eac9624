// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "base/moment.h"

#include <ctype.h>

#include "base/units.h"

static bool parse_day_word(const char *text, time_t now, double *ret)
{
	bool yesterday = strcasecmp(text, "yesterday") == 0;
	struct tm day;

	if (!yesterday && strcasecmp(text, "today") != 0)
		return false;
	localtime_r(&now, &day);
	*ret = (double)mktime(&(struct tm){ .tm_year = day.tm_year,
					    .tm_mon = day.tm_mon,
					    .tm_mday = day.tm_mday - yesterday,
					    .tm_isdst = -1 });
	return true;
}

static bool parse_date(const char *text, double *ret)
{
	static const char *const formats[] = { "%F", "%F %R", "%F %T", "%FT%R", "%FT%T" };

	for (size_t i = 0; i < ARRAY_SIZE(formats) && strspn(text, "0123456789") == 4; i++) {
		struct tm date = { .tm_isdst = -1 };
		const char *rest = strptime(text, formats[i], &date);
		int day = date.tm_mday;

		if (!rest || (*rest && !streq(rest, "Z")))
			continue;
		*ret = (double)(*rest ? timegm(&date) : mktime(&date));
		return date.tm_mday == day; /* 30 February has moved */
	}
	return false;
}

/* It needs its unit: a bare 2026 is hardly meant as seconds ago. */
static bool parse_age(const char *text, time_t now, double *ret)
{
	struct error error;
	uint64_t ns;

	if (!*text || !isalpha((unsigned char)text[strlen(text) - 1]) ||
	    parse_duration(text, &ns, &error) < 0 || ns == NO_VALUE)
		return false;
	*ret = (double)now - (double)ns / NS_PER_SEC;
	return true;
}

int parse_moment(const char *text, time_t now, double *ret_seconds, struct error *error)
{
	if (text[0] == '@')
		return parse_number(text + 1, 0, 1e12, ret_seconds, error);
	if (parse_day_word(text, now, ret_seconds) || parse_date(text, ret_seconds) ||
	    parse_age(text, now, ret_seconds))
		return 0;
	return error_set(error, -EINVAL,
			 "\"%.64s\" is not a time such as 2h (ago), yesterday, 2026-03-01 or "
			 "2026-03-01T14:30",
			 text);
}

/* In local time. A time of day alone is its first occurrence from `base` on. */
static bool parse_calendar(const char *text, time_t base, time_t *ret)
{
	static const char *const formats[] = { "%H:%M",		 "%H:%M:%S",
					       "%Y-%m-%dT%H:%M", "%Y-%m-%dT%H:%M:%S",
					       "%Y-%m-%d %H:%M", "%Y-%m-%d %H:%M:%S" };

	for (size_t i = 0; i < ARRAY_SIZE(formats); i++) {
		struct tm given, normal;
		const char *rest;

		localtime_r(&base, &given);
		given.tm_sec = 0;
		rest = strptime(text, formats[i], &given);
		if (!rest || *rest)
			continue;
		given.tm_isdst = -1;
		normal = given;
		*ret = mktime(&normal);
		if (normal.tm_mday != given.tm_mday) /* the 30th of February */
			return false;
		if (*ret < base && formats[i][1] == 'H') {
			given.tm_mday++;
			*ret = mktime(&given);
		}
		return true;
	}
	return false;
}

int parse_coming_moment(const char *text, time_t now, time_t base, time_t *ret, struct error *error)
{
	uint64_t ns;

	if (strcasecmp(text, "now") == 0)
		*ret = now;
	else if (text[0] == '+' && parse_duration(text + 1, &ns, error) == 0 && ns != NO_VALUE)
		*ret = base + (time_t)howmany(ns, NS_PER_SEC);
	else if (!parse_calendar(text, base, ret))
		return error_set(error, -EINVAL,
				 "\"%.64s\" is not a time such as 17:00, 2030-07-01T17:00 or +2h",
				 text);
	if (*ret - now > (time_t)(DURATION_LIMIT_NS / NS_PER_SEC))
		return error_set(error, -EINVAL, "%.64s is over ten years away", text);
	return 0;
}
