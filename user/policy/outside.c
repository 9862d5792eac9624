// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "policy/outside.h"

#define LEAST_LEFTOVER_BYTES (4 * MIB)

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
