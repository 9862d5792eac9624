/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* What a job should ask for next time, from what it used. See docs/reference/history.md. */

#include "policy/oom.h"

enum advice_basis {
	ADVICE_NONE, /* nothing was measured */
	ADVICE_FROM_USE,
	ADVICE_HELD_BACK, /* by its limit, so its use says only that it needs more */
	ADVICE_AS_BEFORE, /* something else kept it below its request */
};

struct memory_use {
	uint64_t requested_bytes, limit_bytes; /* NO_VALUE: none */
	uint64_t anon_peak_bytes, swap_peak_bytes; /* NO_VALUE: unknown */
	bool ran_out;
	uint64_t hugetlb_peak_bytes; /* NO_VALUE: unknown */
	enum oom_cause cause;
	uint64_t charged_peak_bytes; /* with file cache; 0: unknown */
	uint64_t most_bytes; /* the largest request that can run; 0: unknown */
	bool stalled; /* it waited long for memory at its limit */
};

struct memory_advice {
	enum advice_basis basis;
	uint64_t bytes; /* NO_VALUE if it was held back and can have no more */
	bool is_most; /* the rule gives more than can run */
};

struct memory_advice advise_memory(const struct memory_use *use);

/* The largest --mem that would start, of what jobs may have and what the machine has left. */
uint64_t most_memory_bytes(uint64_t capacity_bytes, uint64_t unused_bytes);

struct load_span {
	double seconds, cpus;
};

struct cpu_use {
	double requested_cpus; /* NAN: none */
	double elapsed_seconds, throttled_seconds;
	const struct load_span *spans;
	size_t span_count;
	bool starved; /* of CPU time, by other than its own quota */
};

struct cpu_advice {
	enum advice_basis basis;
	double cpus;
	double busy_cpus; /* the least load under which it did nine tenths of its work */
};

struct cpu_advice advise_cpus(const struct cpu_use *use);

struct gpu_use {
	uint64_t asked; /* or given by its manager */
	uint64_t used; /* how many did any work for it; NO_VALUE: unknown */
	bool incomplete;
	double elapsed_seconds;
};

/* How many to ask for, or NO_VALUE if it has nothing to do with GPUs, or there is no telling. */
uint64_t advise_gpus(const struct gpu_use *use);
