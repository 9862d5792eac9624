/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* The steps of a CUDA checkpoint. Each goes by the processes' present state, so it can be repeated.
 */

#include "base/error.h"
#include "base/json.h"

/* As free memory is read from NVML. */
typedef int free_memory_reader(const char *uuid, uint64_t *ret_bytes, struct error *error);

/* `processes` is the request's list, in which each has a pid and start_ticks. */
int checkpoint_lock(const json_t *processes, uint64_t timeout_ms, struct error *error);
int checkpoint_copy(const json_t *processes, struct error *error);

/* -EBUSY: nothing was touched, since the GPUs are not known to have the memory. */
int checkpoint_restore(const json_t *processes, free_memory_reader *read_free, struct error *error);
int checkpoint_unlock(const json_t *processes, struct error *error);
