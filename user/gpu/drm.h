/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* The parts of the back end for AMD's and Intel's GPUs, which reads sysfs and /proc. */

#include "gpu/backend.h"

#define KFD_DIRECTORY "/sys/class/kfd/kfd"
#define AMD_PREFIX "AMD-" /* of a UUID, before the PCI address */
#define INTEL_PREFIX "INTEL-"

struct drm_gpu {
	struct gpu_reading reading;
	char *directory; /* of its PCI device */
	char *render, *card; /* the names of its nodes; no card: NULL */
	char *hwmon; /* a directory, or NULL */
	char *limit_file, *energy_file, *idle_file; /* whole paths, or NULL */
	uint64_t kfd_id; /* 0: ROCm does not know it */
	bool is_present;

	struct energy_rate energy;
	uint64_t last_limit_mw, idle_ms, idle_read_ns;
};

struct drm_gpus {
	struct drm_gpu *list; /* in PCI order */
	size_t count;
	char *nodes; /* the names that /sys/class/drm had at the last search */
};

#define for_each_drm_gpu(each, gpus)                                                           \
	for (struct drm_gpu *each = (gpus)->list; each && each < (gpus)->list + (gpus)->count; \
	     each++)

/* Searches again if the nodes have changed. A GPU that has gone stays, as not present. */
void drm_find_gpus(struct drm_gpus *gpus, unsigned vendors);
void drm_forget_gpus(struct drm_gpus *gpus);

/* Leaves it as it was if the driver does not tell. */
void drm_read_limit_range(struct drm_gpu *gpu);

/* How amdgpu fails a read during a reset or while asleep; EBUSY on newer kernels. */
static inline bool drm_is_refusal(int r)
{
	return r == -EPERM || r == -EBUSY || r == -ENODEV;
}

/* Fills in the processes of those that are not lost. */
void drm_read_processes(struct drm_gpus *gpus);
void drm_forget_processes(void);
