// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "base/units.h"

#include <ctype.h>
#include <math.h>

struct unit {
	const char *name;
	uint64_t scale;
};

const char *scan_decimal(const char *text, long double *ret)
{
	long double digits = 0, divisor = 1;
	bool any = false, in_fraction = false;

	for (;; text++) {
		if (*text == '.' && !in_fraction) {
			in_fraction = true;
			continue;
		}
		if (!isdigit((unsigned char)*text))
			break;
		any = true;
		/* Too fine to matter, but it must not leave 0, which often means no limit. */
		if (divisor > 1e18L) {
			digits = MAX(digits, *text != '0');
			continue;
		}
		digits = digits * 10 + (*text - '0');
		if (in_fraction)
			divisor *= 10;
	}
	*ret = digits / divisor;
	return any ? text : NULL;
}

int parse_integer(const char *text, int64_t min, int64_t max, int64_t *ret, struct error *error)
{
	long long value;
	char *end;

	errno = 0;
	value = strtoll(text, &end, 10);
	if (end == text || *end || isspace((unsigned char)*text))
		return error_set(error, -EINVAL, "\"%.64s\" is not a whole number", text);
	if (errno || value < min || value > max)
		return error_set(error, -ERANGE, "%.64s is not between %" PRId64 " and %" PRId64,
				 text, min, max);
	*ret = value;
	return 0;
}

int parse_number(const char *text, double min, double max, double *ret, struct error *error)
{
	bool negative = *text == '-';
	long double magnitude;
	const char *end = scan_decimal(text + negative, &magnitude);
	double value = (double)(negative ? -magnitude : magnitude);

	if (!end || *end)
		return error_set(error, -EINVAL, "\"%.64s\" is not a number", text);
	if (value < min || value > max)
		return error_set(error, -ERANGE, "%.64s is not between %.15g and %.15g", text, min,
				 max);
	*ret = value;
	return 0;
}

int parse_boolean(const char *text, bool *ret, struct error *error)
{
	static const char *const words[] = { "no", "yes", "false", "true", "down", "up", "0", "1" };

	for (size_t i = 0; i < ARRAY_SIZE(words); i++) {
		if (strcasecmp(text, words[i]) == 0) {
			*ret = i % 2;
			return 0;
		}
	}
	return error_set(error, -EINVAL, "\"%.64s\" is neither yes nor no", text);
}

bool means_unlimited(const char *text)
{
	return strcasecmp(text, "UNLIMITED") == 0 || strcasecmp(text, "INFINITE") == 0;
}

static uint64_t size_scale(const char *unit)
{
	static const char prefixes[] = "KMGTP";
	const char *prefix;

	if (!*unit)
		return MIB;
	if (strcasecmp(unit, "B") == 0)
		return 1;
	prefix = strchr(prefixes, toupper((unsigned char)*unit));
	if (!prefix ||
	    (unit[1] && strcasecmp(unit + 1, "B") != 0 && strcasecmp(unit + 1, "iB") != 0))
		return 0;
	return KIB << (10 * (prefix - prefixes));
}

int parse_size(const char *text, uint64_t *ret_bytes, struct error *error)
{
	long double amount;
	const char *unit = scan_decimal(text, &amount);
	uint64_t scale = unit ? size_scale(unit) : 0;

	if (!scale)
		return error_set(error, -EINVAL,
				 "\"%.64s\" is not a size; write one like 512M, 1.5G or 2GiB",
				 text);
	if (amount * scale > SIZE_LIMIT_BYTES)
		return error_set(error, -ERANGE, "%.64s is above the largest size, 1P", text);
	*ret_bytes = (uint64_t)ceill(amount * scale);
	return 0;
}

/* One or more amounts, each with a unit that is smaller than the one before: 1h30m. */
static bool scan_time_units(const char *text, long double *ret_ns)
{
	static const struct unit units[] = {
		{ "ms", NS_PER_MS },	    { "s", NS_PER_SEC },	{ "m", 60 * NS_PER_SEC },
		{ "min", 60 * NS_PER_SEC }, { "h", 3600 * NS_PER_SEC }, { "d", 86400 * NS_PER_SEC },
	};
	uint64_t previous = UINT64_MAX;

	*ret_ns = 0;
	do {
		long double amount;
		const char *unit = scan_decimal(text, &amount);
		size_t length = unit ? strcspn(unit, "0123456789.") : 0;
		uint64_t scale = 0;

		for (size_t i = 0; length && i < ARRAY_SIZE(units); i++)
			if (strlen(units[i].name) == length &&
			    strncasecmp(unit, units[i].name, length) == 0)
				scale = units[i].scale;
		if (!scale || scale >= previous)
			return false;
		*ret_ns += amount * scale;
		previous = scale;
		text = unit + length;
	} while (*text);
	return true;
}

/* Slurm's M:S, H:M:S, D-H, D-H:M and D-H:M:S. As there, 90:00 is allowed. */
static bool scan_slurm_time(const char *text, long double *ret_ns)
{
	static const struct {
		const char *separators;
		unsigned seconds[4];
	} forms[] = {
		{ ":", { 60, 1 } },
		{ "::", { 3600, 60, 1 } },
		{ "-", { 86400, 3600 } },
		{ "-:", { 86400, 3600, 60 } },
		{ "-::", { 86400, 3600, 60, 1 } },
	};

	for (size_t i = 0; i < ARRAY_SIZE(forms); i++) {
		const char *next = text;

		*ret_ns = 0;
		for (size_t field = 0;; field++) {
			size_t digits = strspn(next, "0123456789");
			long double amount;

			if (!digits || next[digits] != forms[i].separators[field])
				break;
			next = scan_decimal(next, &amount);
			*ret_ns += amount * forms[i].seconds[field] * NS_PER_SEC;
			if (!*next++)
				return true;
		}
	}
	return false;
}

bool is_bare_number(const char *text)
{
	long double amount;
	const char *rest = scan_decimal(text, &amount);

	return rest && !*rest && amount > 0;
}

int parse_duration(const char *text, uint64_t *ret_ns, struct error *error)
{
	long double ns;
	const char *rest = scan_decimal(text, &ns);

	if (means_unlimited(text)) {
		*ret_ns = NO_VALUE;
		return 0;
	}
	if (rest && !*rest)
		ns *= NS_PER_SEC;
	else if (!scan_time_units(text, &ns) && !scan_slurm_time(text, &ns))
		return error_set(
			error, -EINVAL,
			"\"%.64s\" is not a time; write one like 500ms, 30s, 5m, 1h30m, 7d or "
			"01:30:00",
			text);
	if (ns > DURATION_LIMIT_NS)
		return error_set(error, -ERANGE, "%.64s is above the longest time, 3650d", text);
	*ret_ns = MAX((uint64_t)roundl(ns), ns > 0);
	return 0;
}

int parse_watts(const char *text, double *ret, struct error *error)
{
	static const struct unit units[] = { { "", 1 }, { "W", 1 }, { "kW", 1000 } };
	long double amount;
	const char *unit = scan_decimal(text, &amount);
	uint64_t scale = unit && streq(unit, "MW") ? 1000000 : 0; /* mW must not pass for it */

	for (size_t i = 0; unit && i < ARRAY_SIZE(units); i++)
		if (strcasecmp(unit, units[i].name) == 0)
			scale = units[i].scale;
	if (!scale)
		return error_set(error, -EINVAL,
				 "\"%.64s\" is not a power; write one like 450, 450W or 1.5kW",
				 text);
	if (amount * scale > WATTS_LIMIT)
		return error_set(error, -ERANGE, "%.64s is above the largest power, %g W", text,
				 WATTS_LIMIT);
	*ret = (double)(amount * scale);
	return 0;
}

#define SHORT_TEXT(...)                                                    \
	({                                                                 \
		struct short_text result_;                                 \
		snprintf(result_.text, sizeof(result_.text), __VA_ARGS__); \
		result_;                                                   \
	})

/* As "%g" would, but that is slow enough to show in a table of 10,000 rows. */
static struct short_text format_tenths(unsigned tenths, char unit)
{
	if (tenths % 10)
		return SHORT_TEXT("%u.%u%c", tenths / 10, tenths % 10, unit);
	return SHORT_TEXT("%u%c", tenths / 10, unit);
}

struct short_text format_size(uint64_t bytes)
{
	const char *unit = "BKMGTPE";
	double amount = (double)bytes;

	if (bytes == NO_VALUE)
		return SHORT_TEXT("-");
	if (bytes == 0)
		return SHORT_TEXT("0");
	for (; amount >= 1023.5; unit++)
		amount /= 1024;
	return format_tenths(amount < 100 ? lround(amount * 10) : lround(amount) * 10, *unit);
}

struct short_text format_duration(uint64_t ns)
{
	unsigned seconds = MIN(ns / NS_PER_SEC, UINT32_MAX);

	if (ns == NO_VALUE)
		return SHORT_TEXT("-");
	if (ns == 0)
		return SHORT_TEXT("0s");
	if (seconds == 0)
		return SHORT_TEXT("%ums", (unsigned)(ns / NS_PER_MS));
	if (seconds < 60)
		return format_tenths(ns / (NS_PER_SEC / 10), 's');
	if (seconds < 3600)
		return SHORT_TEXT("%um%02us", seconds / 60, seconds % 60);
	if (seconds < 86400)
		return SHORT_TEXT("%uh%02um", seconds / 3600, seconds / 60 % 60);
	return SHORT_TEXT("%ud%02uh", seconds / 86400, seconds / 3600 % 24);
}

struct short_text format_khz(uint64_t khz)
{
	if (khz == NO_VALUE)
		return SHORT_TEXT("-");
	if (khz < 1000000)
		return SHORT_TEXT("%.0fMHz", (double)khz / 1e3);
	return SHORT_TEXT("%.3gGHz", (double)khz / 1e6);
}

struct short_text format_watts(double watts)
{
	return isnan(watts) ? SHORT_TEXT("-") : SHORT_TEXT("%.15g W", round(watts * 10) / 10);
}

struct short_text format_mw(int64_t mw)
{
	return format_watts((double)mw / 1000);
}

struct short_text format_joules(double joules)
{
	if (isnan(joules))
		return SHORT_TEXT("-");
	if (joules < 1e4)
		return SHORT_TEXT("%.0f J", joules);
	return joules < 1e7 ? SHORT_TEXT("%.1f kJ", joules / 1e3) :
			      SHORT_TEXT("%.1f MJ", joules / 1e6);
}
