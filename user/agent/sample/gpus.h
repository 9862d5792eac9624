/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* The node's GPUs in the snapshot. See docs/reference/gpus.md. */

#include "base/gpu.h"

/* Whose one of a GPU's processes is. */
struct gpu_owner {
	uint64_t pid, start_ticks, uid; /* the last is NO_VALUE if unknown */
	uint64_t job; /* the innermost; 0: none */
	char comm[SHORT_NAME_BYTES];
	unsigned times_missing; /* readings on end that list it, though /proc does not */
	bool is_new; /* in this reading */
	bool named; /* as a stray, in an event */
};

/* It keeps its place in the table for as long as the agent runs. */
struct gpu {
	struct gpu_reading reading; /* with its UUID; the figures are unknown unless it is fresh */
	struct gpu_owner *owners; /* of each of the reading's processes */
	bool fresh; /* the latest report has it */
	uint64_t read_ns, counter_mj; /* at the last reading that ended an interval; 0 ns: none */
	bool missed; /* a reading since */

	/* Between that reading and the one before. NAN: unknown. */
	double seconds, joules;
	double total_joules; /* since the agent started */

	bool announced_lost;
	uint64_t quiet_until_ns; /* about strays */
};

struct gpu_table {
	struct gpu *list;
	size_t count;
	unsigned vendors; /* that are looked for; 0: the node has no GPU, and no helper runs */
	uint64_t reports; /* from the helper, and failures to get one */
	bool ends_interval; /* the latest does; it was not taken out of turn */
	size_t nameless; /* lost before they could give a UUID, so not in the list */
	char *trouble; /* why some or all are not fresh; NULL: nothing is wrong */
};

#define for_each_gpu(each, node)                   \
	for (struct gpu *each = (node)->gpus.list; \
	     each && each < (node)->gpus.list + (node)->gpus.count; each++)

static inline struct gpu *gpu_find(const struct gpu_table *table, const char *uuid)
{
	for (size_t i = 0; uuid && i < table->count; i++)
		if (streq(table->list[i].reading.uuid, uuid))
			return &table->list[i];
	return NULL;
}

/* Whether it answers, so that its figures mean something. */
static inline bool gpu_is_up(const struct gpu *gpu)
{
	return gpu->fresh && !gpu->reading.lost;
}

/* Unlike one that is only unknown: the driver works, and either says so or has it no more. */
static inline bool gpu_is_lost(const struct gpu_table *table, const struct gpu *gpu)
{
	return gpu->fresh ? gpu->reading.lost : table->reports > 0 && !table->trouble;
}

/* Why some or all of its figures are unknown, or NULL. */
static inline const char *gpu_note(const struct gpu_table *table, const struct gpu *gpu)
{
	if (gpu->fresh)
		return gpu->reading.note;
	return table->trouble ?: table->reports ? "its driver no longer lists it" : "not read yet";
}
