// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "policy/own_cpus.h"

void domains_join(struct cpu_domains *domains, const struct cpumask *cpus)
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

void domains_free(struct cpu_domains *domains)
{
	free(domains->sets);
	*domains = (struct cpu_domains){};
}

struct cpumask domains_widen(const struct cpu_domains *domains, const struct cpumask *cpus)
{
	struct cpumask wide = *cpus;

	for (size_t i = 0; i < domains->count; i++)
		if (cpumask_intersects(&domains->sets[i], cpus))
			cpumask_add(&wide, &domains->sets[i]);
	return wide;
}

enum choice {
	FIRST_CHOICE,
	PLAIN_CHOICE,
	LAST_CHOICE,
	CHOICES
};

/* What a NUMA node has for the job. */
struct stock {
	unsigned cpus[CHOICES]; /* of that choice or a better one */
	bool in_use;
};

/* Counted once, since a mask is long and a choice on a big node compares many. */
struct candidate {
	const struct cpumask *cpus;
	unsigned size, first;
	enum choice choice;
	struct stock *stock;
};

/*
 * The smallest that covers what is missing, or else the largest. Of equals the last, since
 * interrupts and system work gather on CPU 0.
 */
static bool fits_better(const struct candidate *a, const struct candidate *b, unsigned missing)
{
	if (a->choice != b->choice)
		return a->choice < b->choice;
	if (a->size == b->size)
		return a->first > b->first;
	return a->size >= missing && b->size >= missing ? a->size < b->size : a->size > b->size;
}

/* Of those that are enough, the fullest, so that the others stay free for larger jobs. */
static bool serves_better(const struct stock *a, const struct stock *b, unsigned missing)
{
	bool is_enough = a->cpus[LAST_CHOICE] >= missing;

	if (!is_enough || b->cpus[LAST_CHOICE] < missing)
		return a->cpus[LAST_CHOICE] >= b->cpus[LAST_CHOICE];
	return (COMPARE(a->cpus[PLAIN_CHOICE] >= missing, b->cpus[PLAIN_CHOICE] >= missing) ?:
			COMPARE(a->cpus[FIRST_CHOICE], b->cpus[FIRST_CHOICE])		    ?:
			COMPARE(b->cpus[LAST_CHOICE], a->cpus[LAST_CHOICE])) >= 0;
}

/* A job whose former CPUs are enough stays on them, near its memory. */
static void choose_numa_nodes(struct stock *stocks, size_t count, unsigned wanted)
{
	unsigned former = 0;

	for (size_t i = 0; i < count; i++)
		former += stocks[i].cpus[FIRST_CHOICE];
	for (size_t i = 0; i < count; i++)
		stocks[i].in_use = former >= wanted;
	for (unsigned missing = wanted; missing > 0;) {
		struct stock *best = NULL;

		for (size_t i = 0; i < count; i++)
			if (!stocks[i].in_use &&
			    (!best || serves_better(&stocks[i], best, missing)))
				best = &stocks[i];
		if (!best)
			return;
		best->in_use = true;
		missing -= MIN(missing, best->cpus[LAST_CHOICE]);
	}
}

/* The stock after the last NUMA node's is for the CPUs of none. */
static struct candidate take_stock(const struct cpumask *cpus, const struct cpu_domains *numa_nodes,
				   const struct cpu_demand *demand, struct stock *stocks)
{
	struct candidate candidate = { cpus, cpumask_count(cpus), cpumask_next(cpus, 0),
				       .choice = PLAIN_CHOICE };
	size_t number = 0;

	if (cpumask_intersects(cpus, &demand->former))
		candidate.choice = FIRST_CHOICE;
	else if (cpumask_intersects(cpus, &demand->avoided))
		candidate.choice = LAST_CHOICE;
	while (number < numa_nodes->count &&
	       !cpumask_has(&numa_nodes->sets[number], candidate.first))
		number++;
	candidate.stock = &stocks[number];
	for (enum choice choice = candidate.choice; choice < CHOICES; choice++)
		candidate.stock->cpus[choice] += candidate.size;
	return candidate;
}

static bool choose(const struct cpu_domains *domains, const struct cpu_domains *numa_nodes,
		   const struct cpu_demand *demand, struct cpumask *ret)
{
	AUTO_FREE struct candidate *candidates = xcalloc(domains->count, sizeof(*candidates));
	AUTO_FREE struct stock *stocks = xcalloc(numa_nodes->count + 1, sizeof(*stocks));
	unsigned left = 0;
	size_t count = 0;

	*ret = (struct cpumask){};
	for (size_t i = 0; i < domains->count; i++) {
		const struct cpumask *cpus = &domains->sets[i];

		if (cpumask_intersects(cpus, &demand->taken))
			continue;
		left += cpumask_count(cpus);
		if (!cpumask_intersects(cpus, &demand->barred))
			candidates[count++] = take_stock(cpus, numa_nodes, demand, stocks);
	}
	choose_numa_nodes(stocks, numa_nodes->count + 1, demand->wanted);
	for (unsigned missing = demand->wanted; missing > 0;) {
		struct candidate *best = NULL;

		for (size_t i = 0; i < count; i++)
			if (candidates[i].stock->in_use &&
			    (!best || fits_better(&candidates[i], best, missing)))
				best = &candidates[i];
		if (!best)
			return false;
		cpumask_add(ret, best->cpus);
		missing -= MIN(missing, best->size);
		left -= best->size;
		*best = candidates[--count];
	}
	return left >= MAX(demand->to_leave, (unsigned)demand->always_leaves_one);
}

int domains_choose(const struct cpu_domains *domains, const struct cpu_domains *numa_nodes,
		   const struct cpu_demand *demand, struct cpumask *ret)
{
	const struct cpu_demand alone = { .wanted = demand->wanted,
					  .always_leaves_one = demand->always_leaves_one,
					  .barred = demand->barred };

	if (choose(domains, numa_nodes, demand, ret))
		return 0;
	return choose(domains, numa_nodes, &alone, ret) ? -EAGAIN : -ENOSPC;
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
