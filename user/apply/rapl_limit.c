// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "apply/rapl_limit.h"

#include <math.h>

#include "apply/rapl_constraints.h"
#include "base/file.h"

#define WINDOW_US UINT64_C(1000000)
#define ROUNDING_UW UINT64_C(1000000) /* the coarsest unit that a limit can have */
#define LEAST_WATTS 1.0
#define MOST_WATTS 4095.0 /* 15 bits of 1/8 W; the driver drops higher bits in silence */

struct zone {
	struct journal *journal;
	const char *dir;
	struct error *error;
};

/* 0 if it cannot be read. */
static uint64_t present_value(const struct zone *zone, const char *name)
{
	uint64_t value = 0;

	attribute_read_u64(zone->dir, name, &value);
	return value;
}

static uint64_t original_value(const struct zone *zone, const char *name)
{
	const char *original = journal_original(zone->journal, zone->dir, name);

	return original ? strtoull(original, NULL, 10) : present_value(zone, name);
}

static int locked(const struct zone *zone)
{
	return error_set(zone->error, -EOPNOTSUPP, "the power limit of %s is locked", zone->dir);
}

static int change(const struct zone *zone, const char *name, uint64_t value)
{
	int r = journal_remember(zone->journal, zone->dir, name, zone->error);

	if (r < 0)
		return r;
	r = attribute_write(zone->dir, name, "%" PRIu64, value);
	if (r == 0)
		return 0;
	/* What could not be written cannot be put back either, and need not be. */
	if (present_value(zone, name) == original_value(zone, name))
		journal_drop(zone->journal, zone->dir, name);
	/* The powercap core turns the driver's EACCES into ENODATA, or for `enabled` ENOSYS. */
	if (r == -ENODATA || r == -ENOSYS || r == -EACCES || r == -EPERM || r == -EROFS)
		return locked(zone);
	return error_errno(zone->error, r, "cannot set the power limit of %s", zone->dir);
}

static int set_power(const struct zone *zone, const struct rapl_constraint *constraint,
		     bool was_in_force, struct rapl_limit *limit)
{
	uint64_t original_uw = was_in_force ? original_value(zone, constraint->limit) : 0;
	uint64_t asked_uw =
		(uint64_t)(fmin(fmax(limit->asked_watts, LEAST_WATTS), MOST_WATTS) * 1e6);
	uint64_t limit_uw = MIN(asked_uw, original_uw ?: NO_VALUE), kept_uw;
	int r = change(zone, constraint->limit, limit_uw);

	if (r < 0)
		return r;
	/* Older drivers report no error for a write that the processor refused. */
	kept_uw = present_value(zone, constraint->limit);
	if (kept_uw > limit_uw + ROUNDING_UW || kept_uw + ROUNDING_UW < limit_uw)
		return locked(zone);
	limit->watts = fmin(limit->watts, (double)kept_uw / 1e6);
	return 0;
}

/* Returns whether the window is short now. */
static bool shorten_window(const struct zone *zone, const struct rapl_constraint *constraint)
{
	if (present_value(zone, constraint->window) > WINDOW_US)
		change(zone, constraint->window, WINDOW_US);
	return present_value(zone, constraint->window) <= WINDOW_US;
}

static int set_limit(const struct zone *zone, struct rapl_limit *limit)
{
	struct rapl_constraints constraints = rapl_constraints_find(zone->dir);
	const struct rapl_constraint *long_term = &constraints.long_term;
	const struct rapl_constraint *short_term = &constraints.short_term;
	bool is_on = present_value(zone, RAPL_ENABLED), was_on = original_value(zone, RAPL_ENABLED);
	bool short_may_be_on = short_term->exists && original_value(zone, short_term->limit) > 0;
	/* Switching the zone off again would take the firmware's short-term limit with it. */
	bool uses_long = long_term->exists && (is_on || !short_may_be_on);
	bool is_quick = false;
	int r = 0;

	if (!long_term->exists && !short_term->exists)
		return error_set(zone->error, -EOPNOTSUPP, "%s has no power limit", zone->dir);
	if (uses_long) {
		r = set_power(zone, long_term, was_on, limit);
		is_quick = r == 0 && shorten_window(zone, long_term);
	}
	/* Switching the zone on would bring a short-term limit of 0 W into force. */
	if (r == 0 && short_term->exists && (!is_quick || (!was_on && !short_may_be_on)))
		r = set_power(zone, short_term, true, limit);
	if (r == 0 && uses_long && !is_on)
		r = change(zone, RAPL_ENABLED, 1);
	if (!is_quick && !short_term->exists)
		limit->caveat = "their window is longer than a second, and cannot be changed";
	else if (!is_quick && (was_on || !uses_long))
		limit->caveat =
			"they rely on the short-term limit, which holds only if the firmware "
			"has switched it on";
	return r;
}

int rapl_limit_follow(struct journal *journal, const char *zone_dir, double watts,
		      struct rapl_limit *limit, struct error *error)
{
	int r;

	if (limit->watts > 0 && fabs(watts - limit->asked_watts) <= limit->asked_watts / 100)
		return 0;
	*limit = (struct rapl_limit){ .asked_watts = watts, .watts = INFINITY };
	r = set_limit(&(struct zone){ journal, zone_dir, error }, limit);
	if (r < 0) {
		*limit = (struct rapl_limit){ 0 };
		journal_restore(journal, zone_dir, NULL, NULL);
	}
	return r;
}

int rapl_limit_clear(struct journal *journal, const char *zone_dir, struct error *error)
{
	if (journal_restore(journal, zone_dir, NULL, NULL) > 0)
		return error_set(error, -EIO, "cannot put back the power limit of %s", zone_dir);
	return 0;
}
