/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* /proc/meminfo. */

#include "base/util.h"

/* A figure that cannot be read is 0. */
struct meminfo {
	uint64_t total_bytes, available_bytes;
	uint64_t swap_total_bytes, swap_free_bytes, swap_cached_bytes;
	uint64_t anon_bytes, shmem_bytes, hugetlb_bytes;
};

struct meminfo meminfo_read(void);
