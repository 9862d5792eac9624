// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "policy/cluster/reservation.h"

static int64_t reserved_at(const struct reservation *reservations, size_t count, size_t center,
			   int64_t time)
{
	int64_t mw = 0;

	for (const struct reservation *it = reservations; it < reservations + count; it++)
		if (it->center == center && it->start <= time && time < it->end)
			mw += it->mw;
	return mw;
}

void cluster_reserve(struct cluster *cluster, const struct reservation *reservations, size_t count,
		     int64_t from, int64_t until)
{
	for (size_t i = 0; i < cluster->center_count; i++)
		cluster->centers[i].reserved_mw = 0;
	/* The sum rises only where a reservation starts. */
	for (size_t i = 0; i < count; i++) {
		const struct reservation *it = &reservations[i];
		int64_t *most_mw = &cluster->centers[it->center].reserved_mw;
		int64_t mw;

		if (it->start > until || it->end <= from)
			continue;
		mw = reserved_at(reservations, count, it->center, MAX(it->start, from));
		*most_mw = MAX(*most_mw, mw);
	}
}
