/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* How long the node's tasks have waited, by the kernel's pressure files. */

#include "base/util.h"

/* Some task waited; or with _FULL, all that could have run did. */
enum stall {
	STALL_CPU,
	STALL_MEMORY,
	STALL_MEMORY_FULL,
	STALL_IO,
	STALL_IO_FULL,
	STALLS,
};

extern const char *const stall_names[STALLS];

/* Since the node started. NO_VALUE on a kernel that does not say. */
struct node_stalls {
	uint64_t ns[STALLS];
};

struct node_stalls sample_node_stalls(void);

/* The kernel's, over a minute; or NAN. */
double sample_load_average(void);
