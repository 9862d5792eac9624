/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* The map of the device program. It is never handed from one agent to the next. */

#include <linux/types.h>

/* Those of /dev/nvidiaN. The two minors after the last are nvidia-modeset's and nvidiactl's. */
#define NVIDIA_GPU_MAJOR 195
#define NVIDIA_GPU_MINORS 254

/* A set of GPUs is a bit for each, by its place in the agent's table. This has unknown ones too. */
#define EVERY_GPU (~0ULL)

/* Rules are added in this order, so that what allows is there before what denies. */
enum gpu_rule_kind {
	RULE_EXEMPT, /* for a uid; no value */
	RULE_JOB, /* for a cgroup's id: the GPUs that it may open */
	RULE_DEVICE, /* for a gpu_device_number(): the GPU that it belongs to */
	RULE_USERS, /* for 0: the least uid that may open none under user.slice */
};

struct gpu_rule_key {
	__u64 kind;
	__u64 subject;
};

static inline __u64 gpu_device_number(__u32 major, __u32 minor)
{
	return (__u64)major << 32 | minor;
}

static inline int is_nvidia_gpu(__u32 major, __u32 minor)
{
	return major == NVIDIA_GPU_MAJOR && minor < NVIDIA_GPU_MINORS;
}
