/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* Holds one RAPL zone to a power, over a window of at most a second where the zone allows it. */

#include "apply/journal.h"

/* The caller keeps it from call to call. All 0: none is set. */
struct rapl_limit {
	double asked_watts;
	double watts; /* as the zone has it */
	const char *caveat; /* why it may not hold within a second, or NULL */
};

/*
 * Sets the limit, unless that is within 1% of what was last asked, and never above one that was in
 * force before. -EOPNOTSUPP if the zone has no limit or the firmware has locked it, both of which
 * are normal. After a failure the zone is as it was found.
 */
int rapl_limit_follow(struct journal *journal, const char *zone_dir, double watts,
		      struct rapl_limit *limit, struct error *error);

/* Puts back all that was changed, by an earlier agent too. */
int rapl_limit_clear(struct journal *journal, const char *zone_dir, struct error *error);
