/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* Requests to `ballast-gpu control`, and the journal's entries that it puts back. */

#include "base/gpu.h"

/* The directory is JOURNAL_GPUS/UUID, and the value is in milliwatts. */
#define JOURNAL_GPUS "/@gpu"
#define JOURNAL_GPU_LIMIT "power_limit_mw"

/* The directory is JOURNAL_CHECKPOINTS/JOB, and the value is the list of its processes. */
#define JOURNAL_CHECKPOINTS "/@gpu-checkpoint"
#define JOURNAL_CHECKPOINT "processes"

#define GPU_CALL_TIMEOUT_NS                                                  \
	(20 * NS_PER_SEC) /* without persistence mode, a start takes seconds \
			   */
#define GPU_LOCK_TIMEOUT_NS (10 * NS_PER_SEC)

extern const char *const gpu_control_command[];

/* `limits` gives milliwatts by UUID, and is taken over. */
json_t *gpu_limits_request(json_t *limits);

/* lock, checkpoint, restore or unlock. Each process has pid, start_ticks and memory by UUID. */
json_t *gpu_checkpoint_request(const char *op, const json_t *processes);
uint64_t gpu_checkpoint_bytes(const json_t *processes);

/* The time limit for copying their memory, either way. */
uint64_t gpu_copy_timeout_ns(const json_t *processes);

/* These wait for the helper, so not on the event loop. -ENODEV: the driver has no such GPU. */
int gpu_restore_limit(const char *uuid, const char *milliwatts, struct error *error);

/* Restores and unlocks them. They must not be frozen. -EBUSY: a GPU lacks the memory. */
int gpu_restore_checkpoint(const char *processes, struct error *error);
