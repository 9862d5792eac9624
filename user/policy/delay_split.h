/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* Untangles the kernel's overlapping figures for one interval of a job.
 * See docs/reference/slow-jobs.md. */

#include <math.h>

#include "policy/delay.h"

/* Of an interval, or in CPUs. Less than this is noise: nothing is read or blamed for it. */
#define NOTICEABLE 0.05

/* Loads are in CPUs, and shares from 0 to 1. NAN is unknown. */
struct delay_sample {
	double load;
	double throttled; /* by a quota of its own cgroups, summed over CPUs */
	bool quota_is_caps;
	double quota_cpus; /* that it has, or asked its manager for; INFINITY: any */
	double shared_quota_cpus, shared_throttled; /* the same, of a cgroup around it */
	bool holds_throttled; /* a job inside it was throttled, whose waits it has too */

	double cpu_wait, memory_wait, io_wait; /* shares of the interval */
	double off_cpu; /* the share of cpu_wait in which none of its own tasks had the CPU */
	double swap_in; /* the share of its I/O that was read from swap */

	double cpus, others_load; /* where it may run, and what everything else uses there */
	bool is_confined; /* to CPUs that were given to it */

	double slowed; /* the share of its load on CPUs that the cap has slowed */
	double gpu_limited; /* the share of the interval in which its GPUs worked at the cap's limit
			     */
};

/* Nothing is known to have happened to it. */
#define PLAIN_DELAY_SAMPLE                                     \
	((struct delay_sample){ .quota_cpus = INFINITY,        \
				.shared_quota_cpus = INFINITY, \
				.cpu_wait = NAN,               \
				.memory_wait = NAN,            \
				.io_wait = NAN,                \
				.off_cpu = NAN,                \
				.cpus = 1,                     \
				.others_load = NAN })

/* Suspensions are not among them. */
struct delays delays_of_interval(const struct delay_sample *sample, uint64_t interval_ns);

/* The share of a job's load that ran slowed, from all the load on its slowed CPUs and the rest. */
double slowed_share(double load, double slowed_busy, double other_busy);
