/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/*
 * A page that is written to swap stays in memory until reclaim drops it. Left to the node's
 * reclaim, other users' pages would go with it, and in a cgroup at its swap limit it would stay.
 */

#include "base/util.h"

/*
 * Waits for the writes, and reclaims as much as the cgroup has of such pages, which are first in
 * line, but no more than `most_bytes`. It lowers reclaim_limit() for a moment before Linux 5.19.
 */
void swap_cache_drop(const char *cgroup, uint64_t most_bytes);
