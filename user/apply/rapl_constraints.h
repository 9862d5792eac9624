/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/*
 * A RAPL zone's two limits and its switch. Reading `enabled` shows the long-term limit's bit alone,
 * but a write sets the enable and clamp bits of both. What it overwrites cannot be read first.
 */

#include "apply/journal_entries.h"

#define RAPL_ENABLED "enabled"

/* The names of its attributes. */
struct rapl_constraint {
	bool exists;
	char limit[40], window[40];
};

struct rapl_constraints {
	struct rapl_constraint long_term, short_term;
};

struct rapl_constraints rapl_constraints_find(const char *zone_dir);

/*
 * Restores a journalled `enabled`, once the limits are back. Returns 1 if the zone stays on, since
 * turning it off would take the short-term limit with it; the long-term one is then raised to that.
 */
int rapl_restore_enabled(const struct journal_entries *entries, const struct journal_entry *entry);
