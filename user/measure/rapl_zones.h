/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* RAPL's energy counters, under class/powercap. */

#include "base/error.h"

enum rapl_kind {
	RAPL_PACKAGE,
	RAPL_DRAM,
	RAPL_PSYS,
};

struct rapl_zone {
	char *dir;
	char *package; /* its own name or, for dram, its parent's: package-0, package-0-die-1 */
	enum rapl_kind kind;
	uint64_t range_uj; /* where the counter wraps; NO_VALUE: unknown */

	uint64_t last_uj, last_ns; /* last_uj is NO_VALUE until there is a count to start from */
	double carried_uj, carried_seconds; /* of this interval, up to last_ns */
	double watts; /* over its last interval; NAN if that was dropped */
	double peak_watts;

	bool is_mirror; /* it shows the counter of zones[original], and is not added */
	size_t original; /* the zones before that one are known to have other counters */
};

struct rapl_zones {
	struct rapl_zone *zones;
	size_t count;
	char doubled[160];
};

enum rapl_selection {
	RAPL_WHOLE, /* psys alone, or else packages and dram: everything, and nothing twice */
	RAPL_PACKAGES,
};

/* There may be none. */
struct rapl_zones rapl_find(const char *sysfs_root, enum rapl_selection selection);
void rapl_free(struct rapl_zones *zones);

/* Names a counter that shows twice and is added once, as of the last look; or NULL. */
const char *rapl_doubled(const struct rapl_zones *zones);

/* The zones' mean power since the last call. -EAGAIN if the sample cannot be trusted. */
int rapl_read(struct rapl_zones *zones, uint64_t now_ns, double *ret_watts, struct error *error);

/* Call it often between reads that are far apart, so that no counter wraps unseen. */
void rapl_keep_up(struct rapl_zones *zones, uint64_t now_ns);
