/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* Our declarations of CUDA's checkpoint calls. tests/gpu/declarations.c compares them too. */

#define CUDA_LIBRARY "libcuda.so.1"

enum {
	CUDA_OK = 0,
	CUDA_INVALID_VALUE = 1,
	CUDA_OUT_OF_MEMORY = 2,
	CUDA_NOT_INITIALIZED = 3,
	CUDA_NO_DEVICE = 100,
	CUDA_ILLEGAL_STATE = 401,
	CUDA_NOT_READY = 600,
	CUDA_NOT_SUPPORTED = 801,
	CUDA_SYSTEM_DRIVER_MISMATCH = 803,
	CUDA_UNKNOWN = 999,
};

enum {
	CUDA_RUNNING,
	CUDA_LOCKED,
	CUDA_CHECKPOINTED,
	CUDA_FAILED,
};

/* All else in these must be zero. */
struct cuda_lock_options {
	unsigned timeout_ms; /* 0: none */
	unsigned long long reserved[7];
};

struct cuda_checkpoint_options {
	unsigned long long reserved[8];
};

struct cuda_restore_options {
	unsigned long long reserved[8];
};

struct cuda_unlock_options {
	unsigned long long reserved[8];
};

/* clang-format off */
#define CUDA_NEEDED_CALLS(X) \
	X(cuInit, (unsigned flags)) \
	X(cuGetErrorString, (unsigned code, const char **text))

/* From driver 570. */
#define CUDA_CHECKPOINT_CALLS(X) \
	X(cuCheckpointProcessGetState, (int pid, unsigned *ret)) \
	X(cuCheckpointProcessLock, (int pid, struct cuda_lock_options *options)) \
	X(cuCheckpointProcessCheckpoint, (int pid, struct cuda_checkpoint_options *options)) \
	X(cuCheckpointProcessRestore, (int pid, struct cuda_restore_options *options)) \
	X(cuCheckpointProcessUnlock, (int pid, struct cuda_unlock_options *options))
/* clang-format on */

#define CUDA_CALLS(X) CUDA_NEEDED_CALLS(X) CUDA_CHECKPOINT_CALLS(X)
