/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* A user's CPU quota over time: bursts, penalties and their forgiveness.
 * See docs/reference/logins.md. */

#include "base/util.h"

#define PENALTY_TIERS_LIMIT 8

struct penalty_tier {
	uint64_t percent; /* of the user's Cpus */
	uint64_t duration_ns;
};

struct penalty_tiers {
	uint64_t count;
	struct penalty_tier of[PENALTY_TIERS_LIMIT];
};

struct fair_use_rules {
	uint64_t burst_ns; /* Burst */
	struct penalty_tiers penalties; /* Penalties */
	uint64_t penalty_after_ns; /* PenaltyAfter */
	uint64_t forgive_after_ns; /* ForgiveAfter */
};

/* All zero is a user with a whole burst and nothing held against them. */
struct fair_use {
	uint64_t burst_used_ns;
	bool burst_spent; /* until half of it is back */
	uint64_t busy_ns; /* time at the quota, less time below it */
	bool warned; /* of the penalty that busy_ns is heading for */
	uint64_t strikes; /* penalties that are not yet forgiven */
	uint64_t penalty_left_ns;
	uint64_t clean_ns; /* since the last penalty ended, or the last strike was forgiven */
};

/* What the user did over an interval. With only its length, they were idle or away. */
struct fair_use_sample {
	uint64_t interval_ns;
	double limit_cpus; /* their Cpus */
	double used_cpus;
	double exempt_cpus; /* the part of that which ExemptPrograms used */
};

/* What has happened in an interval, as bits. */
enum fair_use_change {
	BURST_SPENT = 1 << 0,
	PENALTY_NEAR = 1 << 1,
	PENALTY_BEGAN = 1 << 2,
	PENALTY_ENDED = 1 << 3,
	STRIKE_FORGIVEN = 1 << 4,
};

static inline bool fair_use_is_on(const struct fair_use_rules *rules)
{
	return rules->burst_ns || rules->penalties.count;
}

/* Returns the changes. The rules may be others than at the last call. */
unsigned fair_use_advance(const struct fair_use_rules *rules, struct fair_use *use,
			  const struct fair_use_sample *sample);

/* The quota that the user should have now; 0 for none. */
double fair_use_quota(const struct fair_use_rules *rules, const struct fair_use *use,
		      double limit_cpus);

/* The penalty that is being served, or NULL; and the one that would be next, if there are any. */
const struct penalty_tier *fair_use_penalty(const struct fair_use_rules *rules,
					    const struct fair_use *use);
const struct penalty_tier *fair_use_next_penalty(const struct fair_use_rules *rules,
						 const struct fair_use *use);

/* How long until every strike is forgiven, if no other comes. */
uint64_t fair_use_forgiven_in_ns(const struct fair_use_rules *rules, const struct fair_use *use);

bool fair_use_is_clean(const struct fair_use *use);
