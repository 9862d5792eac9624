// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "apply/rapl_limit.h"

#include <math.h>

#include "base/file.h"

#define LIMIT "constraint_0_power_limit_uw"
#define ENABLED "enabled"

static uint64_t original_limit_uw(const struct journal *journal, const char *dir)
{
	const char *limit = journal_original(journal, dir, LIMIT) ?: "0";
	bool enabled = streq(journal_original(journal, dir, ENABLED) ?: "0", "1");

	return enabled ? strtoull(limit, NULL, 10) ?: NO_VALUE : NO_VALUE;
}

static bool is_as_found(const struct journal *journal, const char *dir, const char *name)
{
	const char *original = journal_original(journal, dir, name);
	AUTO_FREE char *present = NULL;

	return !original || (attribute_read(dir, name, &present) == 0 && streq(present, original));
}

int rapl_limit_set(struct journal *journal, const char *zone_dir, double watts, struct error *error)
{
	uint64_t limit_uw, enabled;
	int r;

	if (attribute_read_u64(zone_dir, LIMIT, &limit_uw) < 0 ||
	    attribute_read_u64(zone_dir, ENABLED, &enabled) < 0)
		return error_set(error, -EOPNOTSUPP, "%s has no power limit", zone_dir);
	r = journal_remember(journal, zone_dir, LIMIT, error) ?:
		journal_remember(journal, zone_dir, ENABLED, error);
	if (r < 0)
		return r;
	limit_uw = MIN((uint64_t)(watts * 1e6), original_limit_uw(journal, zone_dir));
	r = attribute_write(zone_dir, LIMIT, "%" PRIu64, limit_uw);
	if (r == 0 && !enabled)
		r = attribute_write(zone_dir, ENABLED, "1");
	if (r == 0)
		return 0;
	/* What could not be written cannot be put back either, and need not be. */
	if (journal_restore(journal, zone_dir, NULL, NULL) > 0 &&
	    is_as_found(journal, zone_dir, LIMIT) && is_as_found(journal, zone_dir, ENABLED))
		journal_forget(journal, zone_dir);
	if (r == -EACCES || r == -EPERM || r == -ENODATA || r == -EROFS)
		return error_set(error, -EOPNOTSUPP, "the power limit of %s is locked", zone_dir);
	return error_errno(error, r, "cannot set the power limit of %s", zone_dir);
}

int rapl_limit_clear(struct journal *journal, const char *zone_dir, struct error *error)
{
	if (journal_restore(journal, zone_dir, NULL, NULL) > 0)
		return error_set(error, -EIO, "cannot put back the power limit of %s", zone_dir);
	return 0;
}

int rapl_limit_follow(struct journal *journal, const char *zone_dir, double watts,
		      double *held_watts, struct error *error)
{
	int r;

	if (fabs(watts - *held_watts) <= *held_watts / 100)
		return 0;
	r = rapl_limit_set(journal, zone_dir, watts, error);
	if (r == 0)
		*held_watts = watts;
	return r;
}
