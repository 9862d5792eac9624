// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "apply/rapl_constraints.h"

#include "base/file.h"

#define MAX_CONSTRAINTS 3 /* the third, peak_power, is left alone */

struct rapl_constraints rapl_constraints_find(const char *zone_dir)
{
	struct rapl_constraints found = { 0 };

	for (unsigned i = 0; i < MAX_CONSTRAINTS; i++) {
		AUTO_FREE char *label = xasprintf("constraint_%u_name", i);
		struct rapl_constraint constraint = { .exists = true };
		AUTO_FREE char *name = NULL;
		uint64_t limit_uw;

		snprintf(constraint.limit, sizeof(constraint.limit), "constraint_%u_power_limit_uw",
			 i);
		snprintf(constraint.window, sizeof(constraint.window),
			 "constraint_%u_time_window_us", i);
		if (attribute_read_u64(zone_dir, constraint.limit, &limit_uw) < 0)
			break;
		/* powercap makes names optional. */
		attribute_read(zone_dir, label, &name);
		if (name ? streq(name, "long_term") : i == 0)
			found.long_term = constraint;
		else if (name ? streq(name, "short_term") : i == 1)
			found.short_term = constraint;
	}
	return found;
}

/* The first release journalled `enabled` for every zone, and switched on any that was off. */
int rapl_restore_enabled(const struct journal_entries *entries, const struct journal_entry *entry)
{
	struct rapl_constraints zone = rapl_constraints_find(entry->dir);
	const struct journal_entry *unrestored;
	AUTO_FREE char *present = NULL;
	uint64_t short_uw = 0;

	if (attribute_read(entry->dir, RAPL_ENABLED, &present) == 0 &&
	    streq(present, entry->original))
		return 0;
	unrestored = journal_entries_find(entries, entry->dir, zone.short_term.limit);
	if (unrestored)
		short_uw = strtoull(unrestored->original, NULL, 10);
	else if (zone.short_term.exists)
		attribute_read_u64(entry->dir, zone.short_term.limit, &short_uw);
	if (short_uw == 0 || !zone.long_term.exists || !streq(entry->original, "0"))
		return attribute_write(entry->dir, RAPL_ENABLED, "%s", entry->original);
	return attribute_write(entry->dir, zone.long_term.limit, "%" PRIu64, short_uw) ?: 1;
}
