// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "policy/request.h"

#include <math.h>

#include "base/units.h"

struct amount request_amount(const struct request *request)
{
	return (struct amount){ { (int64_t)(request->mem_bytes / MIB),
				  (int64_t)ceil(request->cpus * MILLI_CPUS - 1e-6),
				  (int64_t)MIN(request->gpus, INT32_MAX) } };
}

bool request_exceeds(const struct request *new, const struct request *old)
{
	return (new->mem_bytes ?: NO_VALUE) > (old->mem_bytes ?: NO_VALUE) ||
		quota_for(new->cpus) > quota_for(old->cpus) || new->time_ns > old->time_ns ||
		(new->tasks_max ?: NO_VALUE) > (old->tasks_max ?: NO_VALUE);
}

void request_fit_inside(struct request *request, const struct request *outer, bool inherit)
{
	if (outer->mem_bytes &&
	    (request->mem_bytes > outer->mem_bytes || (inherit && !request->mem_bytes)))
		request->mem_bytes = outer->mem_bytes;
	if (outer->cpus > 0 && (request->cpus > outer->cpus || (inherit && request->cpus == 0)))
		request->cpus = outer->cpus;
	if (outer->tasks_max &&
	    (request->tasks_max > outer->tasks_max || (inherit && !request->tasks_max)))
		request->tasks_max = outer->tasks_max;
}

struct request request_beyond(struct request request, const struct request *job)
{
	if (job->mem_bytes)
		request.mem_bytes = 0;
	if (job->cpus > 0)
		request.cpus = 0;
	return request;
}

int request_check_size(const struct request *request, struct amount asked,
		       const struct node_size *node, struct error *error)
{
	if (asked.of[RESOURCE_MEMORY] > node->capacity.of[RESOURCE_MEMORY])
		return error_set(
			error, -ENOSPC,
			"--mem %s can never fit: this node has %s for jobs (RealMemory less "
			"SystemReserve); ask for less",
			format_size(request->mem_bytes).text, format_size(node->jobs_bytes).text);
	if (request->mem_bytes > node->machine_bytes)
		return error_set(error, -ENOSPC,
				 "--mem %s can never fit: this machine has %s; ask for less",
				 format_size(request->mem_bytes).text,
				 format_size(node->machine_bytes).text);
	if (asked.of[RESOURCE_CPU] > node->capacity.of[RESOURCE_CPU])
		return error_set(error, -ENOSPC,
				 "--cpus %g can never fit: this node has %" PRId64
				 "; ask for fewer",
				 request->cpus, node->capacity.of[RESOURCE_CPU] / MILLI_CPUS);
	for (int i = RESOURCE_EXTRA; i < LIVE_RESOURCES; i++) {
		struct amount only = NO_AMOUNT;

		only.of[i] = asked.of[i];
		if (asked.of[i] > node->capacity.of[i])
			return error_set(error, -ENOSPC, "%s can never fit: this node has %s",
					 format_amount(asked, only).text,
					 format_amount(node->capacity, only).text);
	}
	return 0;
}
