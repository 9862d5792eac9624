/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* What holds the memory that no job does. See docs/reference/memory.md. */

#include "base/util.h"

struct memory_kinds {
	uint64_t tmpfs_bytes; /* with shared memory of every sort */
	uint64_t processes_bytes; /* their heaps and stacks */
	uint64_t hugetlb_bytes; /* the pool, used or not */
	uint64_t kernel_bytes;
};

/* The parts add up to `outside_bytes`. The kernel's is what is left, so it is not read. */
struct memory_kinds divide_outside(uint64_t outside_bytes, struct memory_kinds node,
				   struct memory_kinds jobs);

/* Whether a job has left enough in tmpfs to be named for it. */
bool leftover_matters(uint64_t bytes, unsigned cpus);

/*
 * Several hold parts of a pool, of which only the total is known, and that has fallen to
 * `total_bytes`. Lowers their parts to fit, and returns whether it had to guess whose fell.
 */
bool share_out_fall(uint64_t *parts, size_t count, uint64_t total_bytes);
