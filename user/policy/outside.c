// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "policy/outside.h"

#define LEAST_LEFTOVER_BYTES (4 * MIB)
#define NOISE_BYTES MIB

/* Linux 5.10 lets each CPU keep this much to itself, for a job and for its step. */
#define UNCOUNTED_PER_CPU_BYTES (256 * KIB)

static uint64_t take_part(uint64_t *rest_bytes, uint64_t node_bytes, uint64_t jobs_bytes)
{
	uint64_t bytes = MIN(subtract_or_zero(node_bytes, jobs_bytes), *rest_bytes);

	*rest_bytes -= bytes;
	return bytes;
}

struct memory_kinds divide_outside(uint64_t outside_bytes, struct memory_kinds node,
				   struct memory_kinds jobs)
{
	struct memory_kinds parts = { .kernel_bytes = outside_bytes };
	uint64_t *rest_bytes = &parts.kernel_bytes;

	parts.tmpfs_bytes = take_part(rest_bytes, node.tmpfs_bytes, jobs.tmpfs_bytes);
	parts.hugetlb_bytes = take_part(rest_bytes, node.hugetlb_bytes, jobs.hugetlb_bytes);
	parts.processes_bytes = take_part(rest_bytes, node.processes_bytes, jobs.processes_bytes);
	return parts;
}

bool leftover_matters(uint64_t bytes, unsigned cpus)
{
	return bytes != NO_VALUE &&
		bytes >= MAX(LEAST_LEFTOVER_BYTES, cpus * UNCOUNTED_PER_CPU_BYTES);
}

/* A file is mostly deleted whole: so the one whose part is what is missing, or alone can bear it.
 */
static uint64_t *likeliest_loser(uint64_t *parts, size_t count, uint64_t missing_bytes)
{
	uint64_t *large_enough = NULL;
	size_t candidates = 0;

	for (size_t i = 0; i < count; i++) {
		if (parts[i] + NOISE_BYTES < missing_bytes)
			continue;
		if (parts[i] <= missing_bytes + NOISE_BYTES)
			return &parts[i];
		large_enough = &parts[i];
		candidates++;
	}
	return candidates == 1 ? large_enough : NULL;
}

bool share_out_fall(uint64_t *parts, size_t count, uint64_t total_bytes)
{
	uint64_t sum_bytes = 0, *loser;
	size_t holders = 0;

	for (size_t i = 0; i < count; i++) {
		sum_bytes += parts[i];
		holders += parts[i] > NOISE_BYTES;
	}
	if (sum_bytes <= total_bytes + 2 * NOISE_BYTES)
		return false;
	loser = likeliest_loser(parts, count, sum_bytes - total_bytes);
	if (loser)
		*loser = subtract_or_zero(*loser, sum_bytes - total_bytes);
	for (size_t i = 0; !loser && i < count; i++)
		parts[i] = (uint64_t)((double)parts[i] * (double)total_bytes / (double)sum_bytes);
	return holders > 1;
}
