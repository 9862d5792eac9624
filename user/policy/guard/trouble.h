/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* Whether the node as a whole is in trouble for lack of memory. See docs/reference/guard.md. */

#include "base/util.h"

struct pressure_reading {
	uint64_t now_ns;
	uint64_t total_bytes; /* without the pool of huge pages */
	uint64_t available_bytes; /* with what the guard has written to swap */
	uint64_t swap_total_bytes, swap_free_bytes;
	uint64_t shared_bytes; /* tmpfs and shared memory */

	/* Running totals, which are read only while memory is low. */
	bool has_counters;
	uint64_t some_ns, full_ns; /* PSI; NO_VALUE where it is off */
	uint64_t reclaims, direct_reclaims; /* for the node, and so not at a cgroup's own ceiling */
	uint64_t major_faults;
	bool job_at_ceiling; /* its stalls and faults are among the node's */
};

enum memory_level {
	MEMORY_AMPLE,
	MEMORY_LOW, /* growth is followed */
	MEMORY_SHORT, /* less than the reserve is available */
	MEMORY_TROUBLE,
};

enum trouble_sign {
	SIGN_STALLS,
	SIGN_RUNNING_OUT,
	SIGN_THRASHING,
};

struct trouble {
	struct pressure_reading last;
	uint64_t reserve_bytes;
	enum memory_level level;
	enum trouble_sign sign; /* at MEMORY_TROUBLE */

	double fall_bytes_per_second, faults_per_second, some_share, full_share; /* smoothed */
	/* When last seen; 0: never. */
	uint64_t reclaimed_ns, directly_reclaimed_ns, job_at_ceiling_ns;

	/* 0 while it does not hold. */
	uint64_t trouble_since_ns, thrashing_since_ns, room_since_ns, no_room_since_ns;
};

/* What the guard keeps available. A setting of 0 goes by the node's size. */
uint64_t guard_reserve_bytes(uint64_t setting_bytes, uint64_t total_bytes);

#define LOW_RESERVES 3

static inline bool memory_is_low(uint64_t available_bytes, uint64_t reserve_bytes)
{
	return available_bytes < LOW_RESERVES * reserve_bytes;
}

/* `trouble` starts zeroed. */
void trouble_update(struct trouble *trouble, const struct pressure_reading *reading,
		    uint64_t reserve_bytes);

/* What a culprit may still put in swap, of which a tenth is left to everyone else. */
uint64_t swap_room_bytes(const struct pressure_reading *reading);

/* How long it takes a very fast leak to make memory low: up to 10 s. */
uint64_t time_to_low_ns(const struct trouble *trouble);

/* How long it takes a very fast leak to reach the reserve: from 0.1 s to 1 s, or less in a leak. */
uint64_t time_to_next_look_ns(const struct trouble *trouble);
