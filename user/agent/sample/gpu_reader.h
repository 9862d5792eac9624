/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* Reads the GPUs into the snapshot, through a helper. Each reading ends in notify->gpus_read(). */

#include "agent/sample/sample.h"

/* gpu_reader.c. The GPUs that the last agent of this boot knew are in the table at once. */
void sample_gpus_open(struct agent *agent);
void sample_gpus_close(struct agent *agent);

/* Looks for GPUs again, and ends the helper's pause if it has failed. */
void sample_gpus_reload(struct agent *agent);

/* Once a tick. Returns whether a reading will come. */
bool sample_gpus(struct agent *agent);

/* A reading out of turn, which ends no interval. Returns a count of reports that includes it. */
uint64_t sample_gpus_soon(struct agent *agent);

/* Until when the first reading is worth waiting for, or 0. */
uint64_t sample_gpus_first_due_ns(const struct agent *agent);

/* gpu_table.c. `readings` is the helper's list, or NULL. Returns whether the hardware has changed.
 */
bool gpu_table_update(struct node_snapshot *node, const json_t *readings);
void gpu_table_free(struct gpu_table *table);

/* In the run directory. With `handing_over`, the next agent's energy goes on without a gap. */
void gpu_table_save(const struct node_snapshot *node, bool handing_over);
void gpu_table_load(struct node_snapshot *node);

/* gpu_owners.c. For a new reading of the GPU, whose last one had those. The caller frees them. */
struct gpu_owner *sample_gpu_owners(const struct node_snapshot *node,
				    const struct gpu_reading *reading,
				    const struct gpu_owner *known, size_t known_count);

/* How much more the cgroups around the job could hold. */
void sample_checkpoint_room(struct job *job);
