// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "base/moment.h"

#include <ctype.h>

#include "base/units.h"

/* 17:00, 17:00:30, 5pm, 5:30 PM, or one of Slurm's words. */
static bool scan_time_of_day(const char *text, struct tm *moment)
{
	static const char *const formats[] = { "%H:%M", "%H:%M:%S", "%I %p", "%I:%M %p",
					       "%I:%M:%S %p" };
	static const char *const words[24] = {
		[0] = "midnight", [11] = "elevenses", [12] = "noon", [15] = "fika", [16] = "teatime"
	};

	for (int hour = 0; hour < 24; hour++) {
		if (words[hour] && strcasecmp(text, words[hour]) == 0) {
			moment->tm_hour = hour;
			return true;
		}
	}
	for (size_t i = 0; i < ARRAY_SIZE(formats); i++) {
		struct tm read = *moment;
		const char *rest = strptime(text, formats[i], &read);

		if (rest && !*rest) {
			*moment = read;
			return true;
		}
	}
	return false;
}

/*
 * That local time, which a change of clocks may give twice or never. Then it is the later of the
 * two that is not after `limit`, or the time that the clocks went forward to.
 */
static time_t latest_occurrence(struct tm wanted, time_t limit)
{
	time_t found = -1;

	wanted.tm_isdst = -1;
	for (int is_summer = 0; is_summer <= 1; is_summer++) {
		struct tm tried = wanted;
		time_t time;

		tried.tm_isdst = is_summer;
		time = mktime(&tried);
		if (tried.tm_hour != wanted.tm_hour || tried.tm_min != wanted.tm_min)
			continue;
		if (found == -1 || (time <= limit && (time > found || found > limit)))
			found = time;
	}
	return found == -1 ? mktime(&wanted) : found;
}

/* yesterday, today, either with a time of day, or a time of day alone: the latest that has been. */
static bool parse_recent(const char *text, time_t now, double *ret)
{
	size_t word = strcspn(text, " ");
	bool yesterday = word == strlen("yesterday") && strncasecmp(text, "yesterday", word) == 0;
	bool has_day =
		yesterday || (word == strlen("today") && strncasecmp(text, "today", word) == 0);
	const char *clock = has_day ? text + word + strspn(text + word, " ") : text;
	struct tm day;

	localtime_r(&now, &day);
	day = (struct tm){ .tm_year = day.tm_year,
			   .tm_mon = day.tm_mon,
			   .tm_mday = day.tm_mday - yesterday,
			   .tm_isdst = -1 };
	if (has_day && !*clock) {
		*ret = (double)mktime(&day);
		return true;
	}
	if (!scan_time_of_day(clock, &day))
		return false;
	if (!has_day && latest_occurrence(day, now) > now)
		day.tm_mday--;
	*ret = (double)latest_occurrence(day, now);
	return true;
}

/* Its first moment. */
static bool parse_month(const char *text, time_t now, double *ret)
{
	bool last = strcasecmp(text, "last-month") == 0;
	const char *rest = NULL;
	struct tm date = {};

	if (last || strcasecmp(text, "month") == 0)
		localtime_r(&now, &date);
	else if (strspn(text, "0123456789") != 4 || !(rest = strptime(text, "%Y-%m", &date)) ||
		 *rest)
		return false;
	*ret = (double)mktime(&(struct tm){ .tm_year = date.tm_year,
					    .tm_mon = date.tm_mon - last,
					    .tm_mday = 1,
					    .tm_isdst = -1 });
	return true;
}

static bool parse_date(const char *text, double *ret)
{
	static const char *const formats[] = { "%F", "%F %R", "%F %T", "%FT%R", "%FT%T" };

	for (size_t i = 0; i < ARRAY_SIZE(formats) && strspn(text, "0123456789") == 4; i++) {
		struct tm date = { .tm_isdst = -1 }, zone = {};
		const char *rest = strptime(text, formats[i], &date);
		int day = date.tm_mday;
		bool has_zone = rest && *rest;

		if (has_zone)
			rest = *rest == ' ' ? NULL : strptime(rest, "%z", &zone);
		if (!rest || *rest)
			continue;
		*ret = (double)(has_zone ? timegm(&date) - zone.tm_gmtoff : mktime(&date));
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
	if (strcasecmp(text, "now") == 0) {
		*ret_seconds = (double)now;
		return 0;
	}
	if (parse_recent(text, now, ret_seconds) || parse_month(text, now, ret_seconds) ||
	    parse_date(text, ret_seconds) || parse_age(text, now, ret_seconds))
		return 0;
	return error_set(
		error, -EINVAL,
		"\"%.64s\" is not a time such as 2h (ago), 03:00, yesterday, 2026-03-01 or "
		"2026-03-01T14:30",
		text);
}

/* Returns what follows the date, or NULL if the text does not start with one. */
static const char *scan_date(const char *text, struct tm *day)
{
	static const char *const formats[] = { "%Y-%m-%d", "%m/%d/%y", "%m/%d/%Y", "%m%d%y" };
	size_t digits = strspn(text, "0123456789");

	if (strncasecmp(text, "today", strlen("today")) == 0)
		return text + strlen("today");
	if (strncasecmp(text, "tomorrow", strlen("tomorrow")) == 0) {
		day->tm_mday++;
		timegm(day); /* moves on to the next month */
		return text + strlen("tomorrow");
	}
	/* strptime() would take 1-12:00 and 1234 for dates too. */
	if (digits != 6 && !(digits == 4 && text[4] == '-') && text[digits] != '/')
		return NULL;
	for (size_t i = 0; i < ARRAY_SIZE(formats); i++) {
		struct tm read = *day;
		const char *rest = strptime(text, formats[i], &read);

		if (rest && strchr("T -", *rest)) {
			*day = read;
			return rest;
		}
	}
	return NULL;
}

/* In local time. A time of day alone is its first occurrence from `base` on. */
static bool parse_calendar(const char *text, time_t now, time_t base, time_t *ret)
{
	struct tm given, normal;
	const char *rest;

	localtime_r(&now, &given);
	rest = scan_date(text, &given);
	if (!rest)
		localtime_r(&base, &given);
	given.tm_hour = given.tm_min = given.tm_sec = 0;
	given.tm_isdst = -1;
	if (!rest && !scan_time_of_day(text, &given))
		return false;
	if (rest && *rest && !(strchr("T -", *rest) && scan_time_of_day(rest + 1, &given)))
		return false;
	normal = given;
	*ret = mktime(&normal);
	if (normal.tm_mday != given.tm_mday) /* the 30th of February */
		return false;
	if (*ret < base && !rest) {
		given.tm_mday++;
		*ret = mktime(&given);
	}
	return true;
}

/* What follows a plus sign: a duration, or a count of Slurm's units, as in 2hours. */
static bool parse_delay(const char *text, time_t *ret_seconds)
{
	static const struct {
		const char *name;
		unsigned seconds;
	} units[] = { { "seconds", 1 },
		      { "minutes", 60 },
		      { "hours", 3600 },
		      { "days", 86400 },
		      { "weeks", 7 * 86400 } };
	long double count;
	const char *unit = scan_decimal(text, &count);
	struct error error;
	uint64_t ns;

	if (parse_duration(text, &ns, &error) == 0 && ns != NO_VALUE) {
		*ret_seconds = (time_t)howmany(ns, NS_PER_SEC);
		return true;
	}
	unit = unit ? unit + strspn(unit, " ") : "";
	for (size_t i = 0; *unit && i < ARRAY_SIZE(units); i++) {
		if (strncasecmp(unit, units[i].name, strlen(unit)) == 0) {
			*ret_seconds = (time_t)MIN(count * units[i].seconds, INT32_MAX);
			return true;
		}
	}
	return false;
}

int parse_coming_moment(const char *text, time_t now, time_t base, time_t *ret, struct error *error)
{
	bool from_now = strncasecmp(text, "now", strlen("now")) == 0;
	const char *rest = from_now ? text + strlen("now") : text;
	time_t delay = 0;

	rest += strspn(rest, " ");
	if ((from_now && !*rest) ||
	    (*rest == '+' && parse_delay(rest + 1 + strspn(rest + 1, " "), &delay)))
		*ret = (from_now ? now : base) + delay;
	else if (!parse_calendar(text, now, base, ret))
		return error_set(error, -EINVAL,
				 "\"%.64s\" is not a time such as 17:00, 2030-07-01T17:00 or +2h",
				 text);
	if (*ret - now > (time_t)(DURATION_LIMIT_NS / NS_PER_SEC))
		return error_set(error, -EINVAL, "%.64s is over ten years away", text);
	return 0;
}
