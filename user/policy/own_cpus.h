/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* Choosing the CPUs that a job has to itself, for --pin or --cpu-freq. See docs/reference/cpus.md.
 */

#include "base/cpumask.h"
#include "policy/frequency.h"

/*
 * Sets of CPUs that belong together, and do not overlap: cores, NUMA nodes, or frequency domains,
 * which are the smallest sets that share neither a core nor a policy with any other.
 */
struct cpu_domains {
	struct cpumask *sets;
	size_t count;
};

/* Says that these CPUs belong together. */
void domains_join(struct cpu_domains *domains, const struct cpumask *cpus);
void domains_free(struct cpu_domains *domains);

/* These CPUs, and those that are in a domain with one of them. */
struct cpumask domains_widen(const struct cpu_domains *domains, const struct cpumask *cpus);

struct cpu_demand {
	unsigned wanted;
	unsigned to_leave; /* for the jobs that share */
	bool always_leaves_one; /* even on an empty node */
	struct cpumask taken; /* by other jobs */
	struct cpumask barred; /* of no use to this one */
	struct cpumask former; /* its own until now, and its first choice */
	struct cpumask avoided; /* its last choice */
};

/*
 * Chooses domains with at least the wanted CPUs, on few NUMA nodes and wasting few. Returns -EAGAIN
 * if the job must wait, with what it would get alone, and -ENOSPC if it could not have them even
 * so.
 */
int domains_choose(const struct cpu_domains *domains, const struct cpu_domains *numa_nodes,
		   const struct cpu_demand *demand, struct cpumask *ret);

struct job_claim {
	struct frequency_claim claim;
	bool has_own_cpus; /* or else it runs on the shared ones */
	struct cpumask own_cpus;
};

/* Copies those that count on these CPUs, and returns how many. An owner keeps the others out. */
size_t claims_on_cpus(const struct job_claim *claims, size_t count, const struct cpumask *cpus,
		      struct frequency_claim *ret);
