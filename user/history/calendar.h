/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/*
 * The days of whoever asks, whose time zone the helper need not share. A day's number counts from
 * 1970-01-01.
 */

#include "base/error.h"
#include "base/json.h"

#define DAY_MS (INT64_C(86400) * 1000)
#define CALENDAR_DAYS 47482 /* until 2100 */
#define CALENDAR_CHANGES_LIMIT 1000

struct calendar {
	size_t count;
	struct {
		int32_t day; /* from which on it holds */
		int32_t offset_seconds; /* by which a day starts before that day in UTC */
	} changes[CALENDAR_CHANGES_LIMIT];
};

/* The local one between these times, as a request has it: pairs of a day and an offset. */
json_t *calendar_of_local_zone(int64_t since_ms, int64_t until_ms);

/* Without any pair, days are UTC's. */
int calendar_from_json(const json_t *pairs, struct calendar *ret, struct error *error);

int64_t calendar_start_ms(const struct calendar *calendar, int64_t day);
int64_t calendar_day_at(const struct calendar *calendar, int64_t time_ms);

struct day_name {
	char text[16];
};

struct day_name calendar_day_name(int64_t day); /* 2026-03-01 */
