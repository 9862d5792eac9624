// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "agent/control/scheduler.h"

#define LOAD_GRAIN 100 /* thousandths of a CPU: a job that is nearly idle holds none */

uint64_t reachable_own_bytes(const struct node_snapshot *node, const struct job *job)
{
	return subtract_or_zero(job_own_anon_bytes(node->jobs, job),
				unreachable_bytes(node, &job->group));
}

struct memory_outlook memory_outlook(const struct node_snapshot *node)
{
	uint64_t used_bytes = node->memory.total_bytes - node->memory.available_bytes;
	uint64_t jobs_bytes = node->jobs->idle_sums.anon_bytes, swapped_bytes = 0;

	for_each_busy_job(job, node) {
		jobs_bytes += reachable_own_bytes(node, job);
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

struct amount node_capacity(const struct node_snapshot *node)
{
	const struct settings *settings = node->settings;

	return (struct amount){
		{ (int64_t)ceilings_capacity_mib(&settings->memory, settings->real_mib),
		  (int64_t)cpumask_count(&node->online) * MILLI_CPUS, gpus_capacity(node) }
	};
}

/* What admitting the request sets aside. Under systemd, jobs have no parent to bound them. */
struct amount admitted_amount(const struct node_snapshot *node, const struct request *request)
{
	struct amount amount = request_amount(request);

	if (ceilings_for_request(node, request->mem_bytes).memory_max != NO_VALUE)
		amount.of[RESOURCE_MEMORY] = (int64_t)ceilings_admitted_mib(
			&node->settings->memory, node->settings->real_mib, request->mem_bytes / MIB,
			!node->under_systemd);
	return amount;
}

struct amount measured_amount(uint64_t anon_bytes, double cpus)
{
	return (struct amount){ {
		(int64_t)(known_bytes(anon_bytes) / MIB),
		llround(cpus * MILLI_CPUS / LOAD_GRAIN) * LOAD_GRAIN,
	} };
}
