/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* The parts of the NVIDIA back end. */

#include "gpu/backend.h"
#include "gpu/nvml.h"

/* Read afresh, on the open back end. Fails as its set_limit() does. */
int nvidia_free_memory(const char *uuid, uint64_t *ret_bytes, struct error *error);

/* Adds those of a GPU or of a MIG instance to the reading. Returns NVML's code. */
unsigned nvidia_list_processes(struct nvml_device *device, struct gpu_reading *reading);

/* Gives them their utilization, from the samples after *since_us, which it moves on. */
void nvidia_rate_processes(struct nvml_device *device, struct gpu_reading *reading,
			   unsigned long long *since_us);

/* Those of a node's readings that have no UUID get what the kernel module says of them in /proc. */
void nvidia_identify_from_proc(struct gpu_reading *const *readings, size_t count);

/* Whether the kernel module has that GPU, or may have it among more than the library counts. */
bool nvidia_proc_may_have(const char *uuid, size_t library_count);
