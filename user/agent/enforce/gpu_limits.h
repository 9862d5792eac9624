/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* Sets the GPUs' power limits through ballast-gpu, keeps them, and puts them back. */

#include "agent/core/state.h"
#include "agent/sample/gpus.h"

/* NO_VALUE: unknown. */
struct gpu_limit_state {
	uint64_t held_mw, changed_ns; /* the limit in force, and since when */
	uint64_t original_mw; /* the one that was there before us */
	bool stuck; /* no other can be set just now */
};

/* Without it, as under --observe, the rest only tell what the readings say. */
void gpu_limits_open(struct agent *agent);
void gpu_limits_close(struct agent *agent);

struct gpu_limit_state gpu_limits_state(const struct agent *agent, const struct gpu *gpu);

/* NO_VALUE, or any limit that is not below the original, puts that back. */
void gpu_limits_want(struct agent *agent, const struct gpu *gpu, uint64_t mw);

/* After each reading: notices limits that have changed, and those of an earlier agent. */
void gpu_limits_check(struct agent *agent);

/* Starts whatever writes are needed. */
void gpu_limits_commit(struct agent *agent);

/* Waits for a write that is under way. After it only gpu_limits_write_now() writes. */
void gpu_limits_stop(struct agent *agent);

/* As gpu_limits_commit(), but it blocks. */
void gpu_limits_write_now(struct agent *agent);
