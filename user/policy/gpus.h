/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* Which GPUs a job gets, whose a GPU's use is, and when a job is idle. See docs/reference/gpus.md.
 */

#include "base/util.h"

/* Bits, by place in the node's list. */
typedef uint64_t gpu_set;

#define GPU_BIT(place) ((gpu_set)1 << (place))

static inline unsigned gpu_set_count(gpu_set set)
{
	return __builtin_popcountll(set);
}

struct gpu_candidate {
	bool free;
	unsigned avoided; /* how urgently a checkpointed job needs it back; 0: none does */
	bool near; /* to the job's CPUs */
	unsigned vendor;
	unsigned numa_node;
};

/* 0 if too few are free. */
gpu_set gpus_choose(const struct gpu_candidate *gpus, size_t count, unsigned wanted);

/*
 * Slurm numbers GPUs in the driver's order or by their device files, as gres.conf has it. Where
 * those differ both count, until the GPUs that the job has opened rule one of them out.
 */
gpu_set slurm_gpus_resolve(gpu_set by_index, gpu_set by_device, gpu_set opened);

/* "0,2-3" as bits. Anything else in the text ends the list. */
uint64_t gpu_ids_parse(const char *text);

/* A display server holds a little of every GPU, and is in no job's way. */
bool gpu_process_is_negligible(bool graphics_only, uint64_t memory_bytes, uint64_t total_bytes);

/* Some of a GPU's processes together. NAN or NO_VALUE if that of any of them is unknown. */
struct gpu_users {
	size_t count;
	double utilization;
	uint64_t memory_bytes;
};

void gpu_users_add(struct gpu_users *users, double utilization, uint64_t memory_bytes);

struct gpu_portion {
	double utilization;
	uint64_t memory_bytes;
	double power_share; /* from 0 to 1 */
};

/* What is a job's, of a GPU with those figures. A job that is alone on it has its idle watts too.
 */
struct gpu_portion gpu_portion_of(struct gpu_users device, struct gpu_users own,
				  struct gpu_users others);

/* False for NAN. */
static inline bool gpu_is_idle(double utilization)
{
	return utilization < 0.005;
}
