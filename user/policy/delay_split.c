// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "policy/delay_split.h"

#define NEARLY_ALL 0.9

/* What is unknown gives 0. */
static double as_share(double value)
{
	return value > 0 ? fmin(value, 1) : 0;
}

/* The kernel adds up each CPU's throttled time, so four threads lose three seconds in one. */
static double throttled_share(double throttled, double load)
{
	return as_share(throttled / fmax(throttled + load, 1));
}

/* Without the kernel's word for it, a job loses no more than the part that others have. */
static double wait_for_others(const struct delay_sample *sample)
{
	double wait = as_share(sample->cpu_wait);

	if (isnan(sample->off_cpu))
		return fmin(wait, as_share(sample->others_load / sample->cpus));
	return wait * as_share(sample->off_cpu);
}

/* Its threads wait for each other, on CPUs that it fills and cannot leave. */
static double wait_for_own_cpus(const struct delay_sample *sample)
{
	if (!sample->is_confined || sample->load < NEARLY_ALL * sample->cpus)
		return 0;
	return as_share(as_share(sample->cpu_wait) - wait_for_others(sample));
}

static double wait_for_shared_quota(const struct delay_sample *sample, double throttled)
{
	double its_part = fmin(sample->load / sample->shared_quota_cpus, 1);

	if (!(sample->shared_throttled >= NOTICEABLE))
		return 0;
	if (isnan(sample->cpu_wait))
		return throttled_share(its_part * sample->shared_throttled, sample->load);
	return as_share(as_share(sample->cpu_wait) - throttled);
}

/* A job that gets all that a quota allows loses nothing to its neighbours. */
static bool could_use_more(const struct delay_sample *sample, double throttled)
{
	return throttled < NOTICEABLE && sample->load < NEARLY_ALL * sample->quota_cpus &&
		sample->shared_throttled < NOTICEABLE && !sample->holds_throttled;
}

static bool node_is_full(const struct delay_sample *sample)
{
	return sample->load >= NOTICEABLE && sample->others_load >= sample->cpus / 4 &&
		sample->load + sample->others_load >= NEARLY_ALL * sample->cpus &&
		sample->load < NEARLY_ALL * sample->cpus;
}

static void split_cpu(const struct delay_sample *sample, double *shares)
{
	double throttled = throttled_share(sample->throttled, sample->load);

	shares[sample->quota_is_caps ? DELAY_POWER_QUOTA : DELAY_CPU_QUOTA] = throttled;
	shares[DELAY_CPU_QUOTA] = fmax(shares[DELAY_CPU_QUOTA], wait_for_own_cpus(sample));
	shares[DELAY_SHARED_QUOTA] = wait_for_shared_quota(sample, throttled);
	if (!could_use_more(sample, throttled))
		return;
	if (isnan(sample->cpu_wait))
		shares[DELAY_FULL_NODE] = node_is_full(sample);
	else
		shares[DELAY_CROWDING] =
			fmin(wait_for_others(sample) - throttled, sample->others_load);
}

/* A wait for a page that was just evicted is in both figures, and one for swap may be in I/O's
 * alone. */
static void split_storage(const struct delay_sample *sample, double *shares)
{
	double io = as_share(sample->io_wait);

	shares[DELAY_MEMORY] = fmax(as_share(sample->memory_wait), io * as_share(sample->swap_in));
	shares[DELAY_IO] = io - shares[DELAY_MEMORY];
}

/* A low frequency costs only while the job wants a CPU. No second is the cap's twice. */
static void split_power(const struct delay_sample *sample, double *shares)
{
	double wanted = sample->load + fmax(sample->throttled, as_share(sample->cpu_wait));
	double rest = 1 - shares[DELAY_POWER_QUOTA];

	shares[DELAY_POWER_GPU] = fmin(as_share(sample->gpu_limited), rest);
	if (sample->load >= NOTICEABLE || sample->throttled >= NOTICEABLE)
		shares[DELAY_POWER_FREQUENCY] = fmin(as_share(wanted) * as_share(sample->slowed),
						     rest - shares[DELAY_POWER_GPU]);
}

struct delays delays_of_interval(const struct delay_sample *sample, uint64_t interval_ns)
{
	double shares[DELAY_KINDS] = {};
	struct delays delays;

	split_cpu(sample, shares);
	split_storage(sample, shares);
	split_power(sample, shares);
	for (enum delay delay = 0; delay < DELAY_KINDS; delay++)
		delays.ns[delay] = (uint64_t)(as_share(shares[delay]) * (double)interval_ns);
	return delays;
}

double slowed_share(double load, double slowed_busy, double other_busy)
{
	/* A trickle on the slowed CPUs is someone else's, unless the job cannot all be elsewhere.
	 */
	if (slowed_busy < fmin(load, 1) / 2)
		return as_share((load - other_busy) / load) * (slowed_busy > 0);
	return as_share(slowed_busy / (slowed_busy + other_busy));
}
