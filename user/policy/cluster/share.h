/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* A node's own side: the cap that it keeps, given what it last heard. Times are monotonic. */

#include "base/util.h"

/* ballast-cluster renews a grant every second for as long as it hears from etcd and a leader. */
#define GRANT_LIFE_NS (10 * NS_PER_SEC)

struct share {
	double safe_watts;
	double grant_watts; /* the last one; at boot, the safe share */
	uint64_t expiry_ns;
};

static inline struct share share_at_boot(double safe_watts)
{
	return (struct share){ .safe_watts = safe_watts, .grant_watts = safe_watts };
}

static inline void share_grant(struct share *share, double watts, uint64_t now_ns)
{
	share->grant_watts = watts;
	share->expiry_ns = now_ns + GRANT_LIFE_NS;
}

static inline void share_withdraw(struct share *share)
{
	share->expiry_ns = 0;
}

static inline double share_cap(const struct share *share, uint64_t now_ns)
{
	return now_ns < share->expiry_ns ? share->grant_watts :
					   MIN(share->grant_watts, share->safe_watts);
}
