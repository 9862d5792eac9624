/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* One way to reach GPUs. Each has a single state in the process, as NVIDIA's library does. */

#include "base/gpu.h"

#define RETRY_NS (30 * NS_PER_SEC)

/* It stays the back end's, and is good until the next call. */
typedef void gpu_found(struct gpu_reading *reading, void *context);

struct backend {
	unsigned vendors; /* that it serves, as bits */
	bool (*owns)(const char *uuid);

	/* Finds the GPUs of those vendors, and reads what never changes. */
	int (*open)(unsigned vendors, struct error *error);
	/* Reports each GPU, in order of index from 0, or else none. */
	int (*read)(gpu_found *found, void *context, struct error *error);
	/* -ENODEV: the driver works, and has no such GPU. -ESTALE: only a new start can help. */
	int (*set_limit)(const char *uuid, uint64_t limit_mw, struct error *error);
	/* Also after an open() that failed. */
	void (*close)(void);
};

extern const struct backend nvidia_backend, drm_backend;

#define BACKEND_COUNT 2

/* In the order of the GPUs' indexes. */
static inline const struct backend *backend_at(size_t i)
{
	return i == 0 ? &nvidia_backend : &drm_backend;
}

struct energy_rate {
	uint64_t mj, read_ns; /* 0: never */
	double watts;
};

/* The entry of that pid, which is new if need be. NULL past GPU_PROCESSES_LIMIT. */
struct gpu_process *reading_process(struct gpu_reading *reading, uint64_t pid, bool *ret_is_new);

/* Adds to the note. */
void reading_note(struct gpu_reading *reading, const char *format, ...) PRINTF_LIKE(2);

/* Before each reading: nothing is known of it but what never changes. */
void reading_begin(struct gpu_reading *reading);

/* Sets the counter, and `watts` from its rise if no sensor has given that. */
void reading_take_energy(struct gpu_reading *reading, uint64_t mj, struct energy_rate *rate);

/* Sets `pci`, and `cpus` from sysfs. */
void reading_place(struct gpu_reading *reading, const char *pci);

/* Says what the GPU's range is, and returns -ERANGE. */
int limit_out_of_range(const struct gpu_reading *reading, uint64_t limit_mw, struct error *error);
