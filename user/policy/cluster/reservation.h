/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* Watts set aside from a budget for a time. Times are seconds since the epoch. */

#include "policy/cluster/cluster.h"

struct reservation {
	size_t center;
	int64_t mw;
	int64_t start, end; /* the end is not included */
};

/* Sets each center's reserved_mw to the most that is reserved at any one time in [from, until]. */
void cluster_reserve(struct cluster *cluster, const struct reservation *reservations, size_t count,
		     int64_t from, int64_t until);
