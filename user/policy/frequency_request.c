// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "policy/frequency_request.h"

#include <math.h>

#include "base/units.h"

static const char *const names[] = {
	[FREQUENCY_LOW] = "low",
	[FREQUENCY_MEDIUM] = "medium",
	[FREQUENCY_HIGHM1] = "highm1",
	[FREQUENCY_HIGH] = "high",
};

static const char *find_governor(const char *text)
{
	static const char *const governors[] = { "conservative", "ondemand",  "performance",
						 "powersave",	 "schedutil", "userspace" };

	for (size_t i = 0; i < ARRAY_SIZE(governors); i++)
		if (strcasecmp(text, governors[i]) == 0)
			return governors[i];
	return NULL;
}

static uint64_t unit_khz(const char *unit)
{
	if (!*unit || strcasecmp(unit, "kHz") == 0)
		return 1;
	if (strcasecmp(unit, "MHz") == 0)
		return 1000;
	return strcasecmp(unit, "GHz") == 0 ? 1000000 : 0;
}

int frequency_parse_khz(const char *text, uint64_t *ret_khz, struct error *error)
{
	long double amount;
	const char *unit = scan_decimal(text, &amount);
	uint64_t scale = unit ? unit_khz(unit) : 0;

	if (!scale)
		return error_set(error, -EINVAL,
				 "\"%.64s\" is not a frequency; write kHz, or one like 2.4GHz",
				 text);
	if (amount * scale < 1 || amount * scale > KHZ_LIMIT)
		return error_set(error, -ERANGE, "%.64s is not between 1kHz and 100GHz", text);
	/* A bare 2.4 is a forgotten unit, and would quietly select the slowest frequency. */
	if (!*unit && amount != floorl(amount))
		return error_set(error, -EINVAL, "%.64s needs a unit, as in 2.4GHz", text);
	*ret_khz = (uint64_t)roundl(amount * scale);
	return 0;
}

static int parse_value(const char *text, struct frequency_value *ret, struct error *error)
{
	long double ignored;

	for (size_t name = FREQUENCY_LOW; name < ARRAY_SIZE(names); name++) {
		if (strcasecmp(text, names[name]) == 0) {
			*ret = (struct frequency_value){ .name = name };
			return 0;
		}
	}
	if (!scan_decimal(text, &ignored))
		return error_set(
			error, -EINVAL,
			"\"%.64s\" is not a frequency; write kHz, one like 2.4GHz, or low, "
			"medium, highm1 or high",
			text);
	ret->name = FREQUENCY_NUMBER;
	return frequency_parse_khz(text, &ret->khz, error);
}

static int refuse_backward(uint64_t from_khz, uint64_t to_khz, struct error *error)
{
	return error_set(error, -EINVAL,
			 "the frequency range runs backward, from %s to %s; put the slower first",
			 format_khz(from_khz).text, format_khz(to_khz).text);
}

int frequency_request_parse(const char *text, struct frequency_request *ret, struct error *error)
{
	struct frequency_request request = { .from.name = FREQUENCY_LOW,
					     .to.name = FREQUENCY_HIGH,
					     .governor = find_governor(text) };
	AUTO_FREE char *copy = xstrdup(text);
	char *governor = copy, *to = strsep(&governor, ":"), *from = strsep(&to, "-");
	int r;

	if (request.governor) {
		*ret = request;
		return 0;
	}
	r = parse_value(from, &request.from, error);
	if (r == 0)
		r = parse_value(to ?: from, &request.to, error);
	if (r < 0)
		return r;
	request.governor = governor ? find_governor(governor) : NULL;
	if (governor && !request.governor)
		return error_set(error, -EINVAL,
				 "\"%.64s\" is not a governor; choose Conservative, OnDemand, "
				 "Performance, PowerSave, SchedUtil or UserSpace",
				 governor);
	if (request.from.name == FREQUENCY_NUMBER && request.to.name == FREQUENCY_NUMBER &&
	    request.to.khz < request.from.khz)
		return refuse_backward(request.from.khz, request.to.khz, error);
	*ret = request;
	return 0;
}

static size_t resolve_value(struct frequency_value value, const uint64_t *table_khz, size_t count)
{
	size_t index = 0;

	switch (value.name) {
	case FREQUENCY_LOW:
		return 0;
	case FREQUENCY_MEDIUM:
		return (count - 1) / 2;
	case FREQUENCY_HIGHM1:
		return subtract_or_zero(count, 2);
	case FREQUENCY_HIGH:
		return count - 1;
	case FREQUENCY_NUMBER:
		break;
	}
	while (index < count - 1 && table_khz[index] < value.khz)
		index++;
	return index;
}

int frequency_request_resolve(const struct frequency_request *request, const uint64_t *table_khz,
			      size_t count, struct frequency_range *ret, struct error *error)
{
	struct frequency_range range = { resolve_value(request->from, table_khz, count),
					 resolve_value(request->to, table_khz, count) };

	if (range.fastest < range.slowest)
		return refuse_backward(table_khz[range.slowest], table_khz[range.fastest], error);
	*ret = range;
	return 0;
}
