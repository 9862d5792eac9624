/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* The long-term power limit of one RAPL zone. */

#include "apply/journal.h"

/*
 * Sets and enables it, but never above a limit that was in force before. -EOPNOTSUPP if the zone
 * has no limit or the firmware has locked it, both of which are normal.
 */
int rapl_limit_set(struct journal *journal, const char *zone_dir, double watts,
		   struct error *error);

/* The same, unless it is within 1% of what was last set, which the caller keeps. */
int rapl_limit_follow(struct journal *journal, const char *zone_dir, double watts,
		      double *held_watts, struct error *error);

/* Puts back the value and the enable bit. */
int rapl_limit_clear(struct journal *journal, const char *zone_dir, struct error *error);
