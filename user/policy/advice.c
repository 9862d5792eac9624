// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "policy/advice.h"

#include <math.h>

#include "base/units.h"
#include "policy/stall.h"

#define LEAST_BYTES (32 * MIB)
#define WORK_COVERED 0.9
#define LOAD_NOISE 0.1
#define THROTTLED_SHARE 0.1
#define LEAST_GPU_SECONDS 3 /* all of a shorter job's work may fall between two readings */

/* To one of four to eight steps between powers of two: 160M, 192M, 224M, 256M, 320M. */
static uint64_t round_size(uint64_t bytes)
{
	uint64_t step = MIB;

	bytes = MIN(bytes, SIZE_LIMIT_BYTES);
	while (bytes > 8 * step)
		step *= 2;
	return MAX(howmany(bytes, step) * step, LEAST_BYTES);
}

uint64_t most_memory_bytes(uint64_t capacity_bytes, uint64_t unused_bytes)
{
	/* Use outside jobs comes and goes, and a request for the last of the rest would wait. */
	uint64_t safe_bytes = unused_bytes - unused_bytes / 32, step = MIB;

	while (safe_bytes > 32 * step)
		step *= 2;
	return MIN(capacity_bytes, safe_bytes / step * step);
}

static struct memory_advice advise_up_to(enum advice_basis basis, uint64_t bytes,
					 uint64_t most_bytes)
{
	bytes = round_size(bytes);
	return (struct memory_advice){ basis, MIN(bytes, most_bytes), bytes > most_bytes };
}

/* With no cause on record, only a peak near the limit speaks for that. */
static bool reached_its_limit(const struct memory_use *use, uint64_t needed_bytes)
{
	if (use->cause != OOM_UNKNOWN)
		return use->cause == OOM_JOB;
	return is_near_ceiling(MAX(needed_bytes, use->charged_peak_bytes),
			       use->limit_bytes != NO_VALUE ? use->limit_bytes :
							      use->requested_bytes);
}

struct memory_advice advise_memory(const struct memory_use *use)
{
	uint64_t needed_bytes = use->anon_peak_bytes, most_bytes = use->most_bytes ?: NO_VALUE;
	uint64_t huge_bytes = use->hugetlb_peak_bytes != NO_VALUE ? use->hugetlb_peak_bytes : 0;
	uint64_t given_bytes = use->requested_bytes != NO_VALUE ? use->requested_bytes :
		use->limit_bytes != NO_VALUE			? use->limit_bytes :
								  0;

	if (needed_bytes == NO_VALUE)
		return (struct memory_advice){ ADVICE_NONE, NO_VALUE, false };
	if (use->swap_peak_bytes != NO_VALUE)
		needed_bytes += use->swap_peak_bytes;
	if (!use->ran_out) {
		needed_bytes += huge_bytes;
		needed_bytes += needed_bytes / 5;
		/* What it lacked was file cache, which no peak shows. */
		if (use->stalled && needed_bytes <= given_bytes)
			return advise_up_to(ADVICE_HELD_BACK, 2 * given_bytes, most_bytes);
		return advise_up_to(ADVICE_FROM_USE, needed_bytes, most_bytes);
	}
	if (!reached_its_limit(use, needed_bytes))
		return (struct memory_advice){ ADVICE_NONE, NO_VALUE, false };
	if (MAX(given_bytes, use->limit_bytes != NO_VALUE ? use->limit_bytes : 0) + MIB >
	    most_bytes)
		return (struct memory_advice){ ADVICE_HELD_BACK, NO_VALUE, true };
	return advise_up_to(ADVICE_HELD_BACK, 2 * MAX(needed_bytes, given_bytes) + huge_bytes,
			    most_bytes);
}

static double work_up_to(const struct cpu_use *use, double cpus)
{
	double work = 0;

	for (size_t i = 0; i < use->span_count; i++)
		if (use->spans[i].cpus <= cpus)
			work += use->spans[i].cpus * use->spans[i].seconds;
	return work;
}

/* By work and not by time, so that waits and suspensions do not count against it. */
static double busy_cpus(const struct cpu_use *use)
{
	double all = work_up_to(use, INFINITY), least = NAN;

	for (size_t i = 0; i < use->span_count; i++)
		if (work_up_to(use, use->spans[i].cpus) >= WORK_COVERED * all)
			least = fmin(least, use->spans[i].cpus);
	return least;
}

struct cpu_advice advise_cpus(const struct cpu_use *use)
{
	double busy = busy_cpus(use), requested = use->requested_cpus;

	if (isnan(busy))
		return (struct cpu_advice){ ADVICE_NONE, NAN, NAN };
	if (use->throttled_seconds > THROTTLED_SHARE * use->elapsed_seconds &&
	    busy >= (1 - 2 * LOAD_NOISE) * requested)
		return (struct cpu_advice){ ADVICE_HELD_BACK,
					    floor(requested) < 1 ? 1 : ceil(2 * requested), busy };
	if (use->starved && busy < requested)
		return (struct cpu_advice){ ADVICE_AS_BEFORE, requested, busy };
	if (requested < 1 && busy <= requested + LOAD_NOISE)
		return (struct cpu_advice){ ADVICE_FROM_USE, requested, busy };
	return (struct cpu_advice){ ADVICE_FROM_USE, fmax(ceil(busy - LOAD_NOISE), 1), busy };
}

uint64_t advise_gpus(const struct gpu_use *use)
{
	if (use->incomplete || !(use->elapsed_seconds >= LEAST_GPU_SECONDS))
		return NO_VALUE;
	return use->asked || use->used ? use->used : NO_VALUE;
}
