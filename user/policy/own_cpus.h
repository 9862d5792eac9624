/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* Choosing whole cores and policies for a job with --cpus and --cpu-freq. See docs/frequency.md. */

#include "base/cpumask.h"
#include "policy/frequency.h"

/* A frequency domain is a smallest set of CPUs that shares neither a core nor a policy with any
 * other. */
struct frequency_domains {
	struct cpumask *sets;
	size_t count;
};

/* Says that these CPUs share a core or a policy. */
void domains_join(struct frequency_domains *domains, const struct cpumask *cpus);
void domains_free(struct frequency_domains *domains);

/*
 * Chooses domains with at least `wanted` CPUs, wasting few, and leaves one to be shared. `taken`
 * belongs to other jobs, and `barred` is of no use to this one. Returns -EAGAIN if the job must
 * wait, and -ENOSPC if it could not have them even alone.
 */
int domains_choose(const struct frequency_domains *domains, const struct cpumask *taken,
		   const struct cpumask *barred, unsigned wanted, struct cpumask *ret);

struct job_claim {
	struct frequency_claim claim;
	bool has_own_cpus; /* or else it runs on the shared ones */
	struct cpumask own_cpus;
};

/* Copies those that count on these CPUs, and returns how many. An owner keeps the others out. */
size_t claims_on_cpus(const struct job_claim *claims, size_t count, const struct cpumask *cpus,
		      struct frequency_claim *ret);
