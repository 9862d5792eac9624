/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* A set of CPUs, and the kernel's way of listing one: "0-3,8". */

#include "base/util.h"

#define CPUS_LIMIT 4096

struct cpumask {
	uint64_t words[CPUS_LIMIT / 64];
};

#define for_each_cpu(cpu, mask)                                      \
	for (unsigned cpu = cpumask_next(mask, 0); cpu < CPUS_LIMIT; \
	     cpu = cpumask_next(mask, cpu + 1))

static inline void cpumask_set(struct cpumask *mask, unsigned cpu)
{
	mask->words[cpu / 64] |= UINT64_C(1) << (cpu % 64);
}

static inline bool cpumask_has(const struct cpumask *mask, unsigned cpu)
{
	return mask->words[cpu / 64] >> (cpu % 64) & 1;
}

/* The first member that is not below `from`, or CPUS_LIMIT. */
unsigned cpumask_next(const struct cpumask *mask, unsigned from);
unsigned cpumask_count(const struct cpumask *mask);
bool cpumask_intersects(const struct cpumask *a, const struct cpumask *b);
bool cpumask_equal(const struct cpumask *a, const struct cpumask *b);
void cpumask_add(struct cpumask *mask, const struct cpumask *other);
void cpumask_remove(struct cpumask *mask, const struct cpumask *other);
void cpumask_keep(struct cpumask *mask, const struct cpumask *other);

/* Members may also be separated by spaces, as cpufreq lists them. */
int cpumask_parse(const char *text, struct cpumask *ret);
char *cpumask_format(const struct cpumask *mask);
