// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "policy/own_cpus.h"

void domains_join(struct frequency_domains *domains, const struct cpumask *cpus)
{
	struct cpumask joined = *cpus;
	size_t kept = 0;

	if (cpumask_count(cpus) == 0)
		return;
	for (size_t i = 0; i < domains->count; i++) {
		if (cpumask_intersects(&domains->sets[i], cpus))
			cpumask_add(&joined, &domains->sets[i]);
		else if (kept++ != i)
			domains->sets[kept - 1] = domains->sets[i];
	}
	domains->count = kept;
	ARRAY_APPEND(domains->sets, domains->count, joined);
}

void domains_free(struct frequency_domains *domains)
{
	free(domains->sets);
	*domains = (struct frequency_domains){};
}

/* Counted once, since a mask is long and a choice on a big node compares many. */
struct candidate {
	const struct cpumask *cpus;
	unsigned size, first;
};

/*
 * The smallest that covers what is missing, or else the largest. Of equals the last, since
 * interrupts and system work gather on CPU 0.
 */
static bool fits_better(const struct candidate *a, const struct candidate *b, unsigned missing)
{
	if (a->size == b->size)
		return a->first > b->first;
	return a->size >= missing && b->size >= missing ? a->size < b->size : a->size > b->size;
}

static bool choose(const struct frequency_domains *domains, const struct cpumask *taken,
		   const struct cpumask *barred, unsigned wanted, struct cpumask *ret)
{
	AUTO_FREE struct candidate *candidates = xcalloc(domains->count, sizeof(*candidates));
	struct cpumask chosen = {};
	size_t shared = 0, count = 0;

	for (size_t i = 0; i < domains->count; i++) {
		const struct cpumask *cpus = &domains->sets[i];

		if (cpumask_intersects(cpus, taken))
			continue;
		shared++;
		if (!cpumask_intersects(cpus, barred))
			candidates[count++] = (struct candidate){ cpus, cpumask_count(cpus),
								  cpumask_next(cpus, 0) };
	}
	for (unsigned missing = wanted; missing > 0; shared--) {
		struct candidate *best = candidates;

		if (count == 0 || shared == 1)
			return false;
		for (size_t i = 1; i < count; i++)
			if (fits_better(&candidates[i], best, missing))
				best = &candidates[i];
		cpumask_add(&chosen, best->cpus);
		missing -= MIN(missing, best->size);
		*best = candidates[--count];
	}
	*ret = chosen;
	return true;
}

int domains_choose(const struct frequency_domains *domains, const struct cpumask *taken,
		   const struct cpumask *barred, unsigned wanted, struct cpumask *ret)
{
	struct cpumask none = {}, alone;

	if (choose(domains, taken, barred, wanted, ret))
		return 0;
	return choose(domains, &none, barred, wanted, &alone) ? -EAGAIN : -ENOSPC;
}

size_t claims_on_cpus(const struct job_claim *claims, size_t count, const struct cpumask *cpus,
		      struct frequency_claim *ret)
{
	size_t counted = 0;

	for (size_t i = 0; i < count; i++) {
		if (!claims[i].has_own_cpus) {
			ret[counted++] = claims[i].claim;
		} else if (cpumask_intersects(&claims[i].own_cpus, cpus)) {
			ret[0] = claims[i].claim;
			return 1;
		}
	}
	return counted;
}
