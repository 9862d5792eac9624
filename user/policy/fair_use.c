// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "policy/fair_use.h"

#define AT_QUOTA 0.8 /* of it: a throttled user's measured load wavers */
#define ABOVE_LIMIT 1.1
#define REFILL_SLOWDOWN 10 /* a second of burst comes back in this many */

static const struct penalty_tier *tier_of(const struct fair_use_rules *rules, uint64_t strike)
{
	uint64_t count = rules->penalties.count;

	return count ? &rules->penalties.of[CLAMP(strike, 1, count) - 1] : NULL;
}

const struct penalty_tier *fair_use_penalty(const struct fair_use_rules *rules,
					    const struct fair_use *use)
{
	return use->penalty_left_ns ? tier_of(rules, use->strikes) : NULL;
}

const struct penalty_tier *fair_use_next_penalty(const struct fair_use_rules *rules,
						 const struct fair_use *use)
{
	return tier_of(rules, use->strikes + 1);
}

static bool may_burst(const struct fair_use_rules *rules, const struct fair_use *use)
{
	return rules->burst_ns && !use->burst_spent && !fair_use_penalty(rules, use);
}

double fair_use_quota(const struct fair_use_rules *rules, const struct fair_use *use,
		      double limit_cpus)
{
	const struct penalty_tier *penalty = fair_use_penalty(rules, use);

	if (may_burst(rules, use))
		return 0;
	return penalty ? limit_cpus * (double)penalty->percent / 100 : limit_cpus;
}

static bool is_at(double used_cpus, double quota_cpus)
{
	return quota_cpus > 0 && used_cpus >= AT_QUOTA * quota_cpus;
}

static bool is_above_limit(const struct fair_use_sample *sample)
{
	return sample->limit_cpus > 0 && sample->used_cpus > ABOVE_LIMIT * sample->limit_cpus;
}

/* Exempt programs use the burst too, or whatever passed for one would have no limit at all. */
static unsigned advance_burst(const struct fair_use_rules *rules, struct fair_use *use,
			      const struct fair_use_sample *sample)
{
	double quota_cpus = fair_use_quota(rules, use, sample->limit_cpus) ?: sample->limit_cpus;
	bool was_spent = use->burst_spent;

	if (may_burst(rules, use) && is_above_limit(sample))
		use->burst_used_ns += sample->interval_ns;
	else if (!is_at(sample->used_cpus, quota_cpus))
		use->burst_used_ns =
			subtract_or_zero(use->burst_used_ns, sample->interval_ns / REFILL_SLOWDOWN);
	use->burst_used_ns = MIN(use->burst_used_ns, rules->burst_ns);
	if (use->burst_used_ns <= rules->burst_ns / 2)
		use->burst_spent = false;
	else if (use->burst_used_ns == rules->burst_ns)
		use->burst_spent = true;
	return use->burst_spent && !was_spent ? BURST_SPENT : 0;
}

/* Serves the penalty, and counts the rest of the interval towards forgiveness. */
static unsigned advance_time(const struct fair_use_rules *rules, struct fair_use *use,
			     uint64_t interval_ns)
{
	const struct penalty_tier *penalty = fair_use_penalty(rules, use);
	uint64_t left_ns = penalty ? MIN(use->penalty_left_ns, penalty->duration_ns) : 0;
	unsigned changes = use->penalty_left_ns && left_ns <= interval_ns ? PENALTY_ENDED : 0;
	uint64_t forgiven;

	use->penalty_left_ns = subtract_or_zero(left_ns, interval_ns);
	use->strikes = MIN(use->strikes, rules->penalties.count);
	use->clean_ns += subtract_or_zero(interval_ns, left_ns);
	forgiven = MIN(use->strikes, use->clean_ns / rules->forgive_after_ns);
	use->strikes -= forgiven;
	use->clean_ns = use->strikes ? use->clean_ns % rules->forgive_after_ns : 0;
	return changes | (forgiven ? STRIKE_FORGIVEN : 0);
}

static unsigned advance_busy_time(const struct fair_use_rules *rules, struct fair_use *use,
				  const struct fair_use_sample *sample)
{
	const struct penalty_tier *next = fair_use_next_penalty(rules, use);

	if (next && is_at(sample->used_cpus - sample->exempt_cpus, sample->limit_cpus))
		use->busy_ns += sample->interval_ns;
	else
		use->busy_ns = subtract_or_zero(use->busy_ns, sample->interval_ns);
	if (next && use->busy_ns >= rules->penalty_after_ns) {
		use->strikes = MIN(use->strikes + 1, rules->penalties.count);
		use->penalty_left_ns = next->duration_ns;
		use->busy_ns = use->clean_ns = 0;
		use->warned = false;
		return PENALTY_BEGAN;
	}
	use->warned &= use->busy_ns > 0;
	if (!next || use->warned || use->busy_ns < rules->penalty_after_ns / 2)
		return 0;
	use->warned = true;
	return PENALTY_NEAR;
}

unsigned fair_use_advance(const struct fair_use_rules *rules, struct fair_use *use,
			  const struct fair_use_sample *sample)
{
	/* Neither a burst nor a penalty counts towards the next penalty. */
	bool counts = !use->penalty_left_ns && !(may_burst(rules, use) && is_above_limit(sample));
	unsigned changes = advance_burst(rules, use, sample);

	changes |= advance_time(rules, use, sample->interval_ns);
	return changes | (counts ? advance_busy_time(rules, use, sample) : 0);
}

uint64_t fair_use_forgiven_in_ns(const struct fair_use_rules *rules, const struct fair_use *use)
{
	return use->penalty_left_ns +
		subtract_or_zero(use->strikes * rules->forgive_after_ns, use->clean_ns);
}

bool fair_use_is_clean(const struct fair_use *use)
{
	return !use->burst_used_ns && !use->busy_ns && !use->strikes;
}
