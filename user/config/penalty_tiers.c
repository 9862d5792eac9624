// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "config/penalty_tiers.h"

#include "base/units.h"
#include "policy/fair_use.h"

static int parse_tier(char *text, struct penalty_tier *ret, struct error *error)
{
	char *duration = strchr(text, ':');
	int64_t percent = 0;

	if (!duration)
		return error_set(error, -EINVAL, "\"%.64s\" is not PERCENT:TIME, as in 50%%:30m",
				 text);
	if (duration > text && duration[-1] == '%')
		duration[-1] = '\0';
	*duration++ = '\0';
	if (parse_integer(text, 1, 99, &percent, error) < 0 ||
	    parse_duration(duration, &ret->duration_ns, error) < 0)
		return -EINVAL;
	if (ret->duration_ns < NS_PER_SEC || ret->duration_ns > DURATION_LIMIT_NS)
		return error_set(error, -ERANGE,
				 "a penalty lasts from a second to ten years, not %.64s", duration);
	ret->percent = percent;
	return 0;
}

int parse_penalty_tiers(const char *text, void *field, struct error *error)
{
	struct penalty_tiers *tiers = memset(field, 0, sizeof(*tiers));
	AUTO_FREE char *list = xstrdup(text);
	char *state = NULL;

	if (strcasecmp(text, "no") == 0 || strcasecmp(text, "off") == 0)
		return 0;
	for (char *item = strtok_r(list, ", \t", &state); item;
	     item = strtok_r(NULL, ", \t", &state)) {
		if (tiers->count == PENALTY_TIERS_LIMIT)
			return error_set(error, -EINVAL, "there are more than %d penalties",
					 PENALTY_TIERS_LIMIT);
		if (parse_tier(item, &tiers->of[tiers->count++], error) < 0)
			return -EINVAL;
	}
	return 0;
}
