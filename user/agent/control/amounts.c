// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "agent/control/scheduler.h"

#define LOAD_GRAIN 100 /* thousandths of a CPU: a job that is nearly idle holds none */

struct memory_outlook memory_outlook(const struct node_snapshot *node)
{
	uint64_t used_bytes = node->memory.total_bytes - node->memory.available_bytes;
	uint64_t jobs_bytes = 0, swapped_bytes = 0;

	for_each_job(job, node) {
		jobs_bytes += job_own_anon_bytes(node->jobs, job);
		if (job->group.limits.extra_swap_bytes)
			swapped_bytes += known_bytes(job->group.usage.swap_bytes);
	}
	/* Pages that are written to swap and not yet dropped are as good as free. */
	jobs_bytes += MIN(swapped_bytes, node->memory.swap_cached_bytes);
	return (struct memory_outlook){
		.machine_mib = (int64_t)(node->memory.total_bytes / MIB),
		.outside_mib = (int64_t)(subtract_or_zero(used_bytes, jobs_bytes) / MIB),
		.swap_free_mib = (int64_t)(node->memory.swap_free_bytes / MIB),
	};
}

static int64_t capacity_mib(const struct settings *settings)
{
	uint64_t mib = settings->real_mib;

	if (settings->memory.constrain_ram || settings->memory.constrain_swap)
		mib = MIN(mib, ceilings_ram_cap(&settings->memory, mib) / MIB);
	return (int64_t)mib;
}

struct amount node_capacity(const struct node_snapshot *node)
{
	return (struct amount){ { capacity_mib(node->settings),
				  (int64_t)cpumask_count(&node->online) * MILLI_CPUS } };
}

struct amount asked_amount(const struct request *request)
{
	return (struct amount){ { (int64_t)(request->mem_bytes / MIB),
				  (int64_t)ceil(request->cpus * MILLI_CPUS - 1e-6) } };
}

/* What admitting the request sets aside. */
struct amount admitted_amount(const struct node_snapshot *node, const struct request *request)
{
	const struct settings *settings = node->settings;
	struct amount amount = asked_amount(request);
	uint64_t ceiling = ceilings_for_request(node, request->mem_bytes).memory_max;
	int64_t *mib = &amount.of[RESOURCE_MEMORY];

	if (!request->mem_bytes || ceiling == NO_VALUE)
		return amount;
	/* Under systemd, jobs have no common parent to bound their ceilings, so admission does it.
	 */
	if (node->under_systemd)
		*mib = MAX(*mib, (int64_t)(ceiling / MIB));
	if (request->mem_bytes <= settings->real_mib * MIB)
		*mib = MIN(*mib, capacity_mib(settings));
	return amount;
}

struct amount measured_amount(uint64_t anon_bytes, double cpus)
{
	return (struct amount){ {
		(int64_t)(known_bytes(anon_bytes) / MIB),
		llround(cpus * MILLI_CPUS / LOAD_GRAIN) * LOAD_GRAIN,
	} };
}
