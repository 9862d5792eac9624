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
		else
			domains->sets[kept++] = domains->sets[i];
	}
	domains->count = kept;
	ARRAY_APPEND(domains->sets, domains->count, joined);
}

void domains_free(struct frequency_domains *domains)
{
	free(domains->sets);
	*domains = (struct frequency_domains){};
}

/*
 * The smallest that covers what is missing, or else the largest. Of equals the last, since
 * interrupts and system work gather on CPU 0.
 */
static bool fits_better(const struct cpumask *a, const struct cpumask *b, unsigned missing)
{
	unsigned size_a = cpumask_count(a), size_b = cpumask_count(b);

	if (size_a == size_b)
		return cpumask_next(a, 0) > cpumask_next(b, 0);
	return size_a >= missing && size_b >= missing ? size_a < size_b : size_a > size_b;
}

static bool choose(const struct frequency_domains *domains, const struct cpumask *taken,
		   const struct cpumask *barred, unsigned wanted, struct cpumask *ret)
{
	struct cpumask chosen = {}, unavailable = *taken;
	size_t shared = 0;

	for (size_t i = 0; i < domains->count; i++)
		shared += !cpumask_intersects(&domains->sets[i], taken);
	cpumask_add(&unavailable, barred);
	for (; cpumask_count(&chosen) < wanted; shared--) {
		unsigned missing = wanted - cpumask_count(&chosen);
		const struct cpumask *best = NULL;

		for (size_t i = 0; i < domains->count; i++) {
			const struct cpumask *domain = &domains->sets[i];

			if (!cpumask_intersects(domain, &unavailable) &&
			    (!best || fits_better(domain, best, missing)))
				best = domain;
		}
		if (!best || shared == 1)
			return false;
		cpumask_add(&chosen, best);
		cpumask_add(&unavailable, best);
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
