/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* Reading the GPUs without the agent. A driver may hang, so no call waits for longer than asked. */

#include "base/client.h"
#include "base/gpu.h"

#define GPU_PATIENCE_NS (10 * NS_PER_SEC) /* a driver that was idle takes seconds to start */

struct gpu_helper {
	unsigned vendors;
	uint64_t patience_ns; /* for each reading */
	struct client channel; /* connected while it runs */
	pid_t pid;
};

#define GPU_HELPER_FOR(vendor_bits, ns)                                                      \
	{                                                                                    \
		.vendors = (vendor_bits), .patience_ns = (ns), .channel = CLIENT_UNCONNECTED \
	}

struct gpu_readings {
	struct gpu_reading *list;
	size_t count;
	struct error trouble; /* why some or all are missing; empty if none is */
};

/* Starts the helper if need be. Clear *ret in any case. */
void gpu_helper_read(struct gpu_helper *helper, struct gpu_readings *ret);
void gpu_helper_stop(struct gpu_helper *helper);
void gpu_readings_clear(struct gpu_readings *readings);
const struct gpu_reading *gpu_readings_find(const struct gpu_readings *readings, const char *uuid);

/* One reading, in the form of the agent's array; what only the agent knows is null. */
json_t *gpus_read_once(unsigned vendors, uint64_t patience_ns, struct error *ret_trouble);
