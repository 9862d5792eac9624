/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* What a job or a step asks for. See docs/reference/jobs.md. */

#include "base/error.h"
#include "policy/limits.h"
#include "policy/preempt/resources.h"

struct request {
	uint64_t mem_bytes; /* whole MiB; 0: none */
	double cpus; /* 0: none */
	uint64_t time_ns; /* NO_VALUE: none */
	char *cpu_freq; /* as typed; NULL: none */
	uint64_t tasks_max; /* processes and threads; 0: no limit */
	uint64_t gpus; /* whole ones */
	bool pin; /* its CPUs are whole cores that no other job uses */
};

static inline bool request_owns_cpus(const struct request *request)
{
	return (request->pin || request->cpu_freq) && request->cpus > 0;
}

struct amount request_amount(const struct request *request);

/* No request at all is the largest. */
bool request_exceeds(const struct request *new, const struct request *old);

/* A step can have no more than what is around it. With `inherit`, no request takes that too. */
void request_fit_inside(struct request *request, const struct request *outer, bool inherit);

/* What a step needs besides what its job has asked for, which covers it. */
struct request request_beyond(struct request request, const struct request *job);

struct node_size {
	struct amount capacity;
	uint64_t jobs_bytes, machine_bytes; /* of memory, before any overcommit */
};

/* Refuses a request that would not fit the empty node. `asked` is what admitting it sets aside. */
int request_check_size(const struct request *request, struct amount asked,
		       const struct node_size *node, struct error *error);
