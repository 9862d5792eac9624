// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "policy/request.h"

#include <math.h>

struct amount request_amount(const struct request *request)
{
	return (struct amount){ { (int64_t)(request->mem_bytes / MIB),
				  (int64_t)ceil(request->cpus * MILLI_CPUS - 1e-6) } };
}

bool request_exceeds(const struct request *new, const struct request *old)
{
	return (new->mem_bytes ?: NO_VALUE) > (old->mem_bytes ?: NO_VALUE) ||
		quota_for(new->cpus) > quota_for(old->cpus) || new->time_ns > old->time_ns;
}

void request_fit_inside(struct request *request, const struct request *outer, bool inherit)
{
	if (outer->mem_bytes &&
	    (request->mem_bytes > outer->mem_bytes || (inherit && !request->mem_bytes)))
		request->mem_bytes = outer->mem_bytes;
	if (outer->cpus > 0 && (request->cpus > outer->cpus || (inherit && request->cpus == 0)))
		request->cpus = outer->cpus;
}

struct request request_beyond(struct request request, const struct request *job)
{
	if (job->mem_bytes)
		request.mem_bytes = 0;
	if (job->cpus > 0)
		request.cpus = 0;
	return request;
}
