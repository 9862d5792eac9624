/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* The part of the seam (base/host.h) that the guard needs. All but the first can block. */

#include "base/host.h"

#define MEMORY_PRESSURE_FILE "/proc/pressure/memory"

struct host_pressure {
	/* Returns a descriptor that gives EPOLLPRI when tasks have stalled that long in a window.
	 */
	int (*open_trigger)(uint64_t stall_ns, uint64_t window_ns);
	/* Sends about that much of the process's memory to swap, and returns how much has gone. */
	int64_t (*page_out)(int pidfd, uint64_t bytes);
	/* Reads in and locks all of this process, with some heap to spare. */
	int (*lock_memory)(void);
};

extern const struct host_pressure linux_pressure;
