// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * Compiles only if our declarations agree with NVIDIA's headers, which WITH_NVML and WITH_CUDA
 * bring in. tests/gpu/fetch gets those; none is in this tree.
 */

#include <stddef.h>

#include "gpu/cuda_api.h"
#include "gpu/nvml_api.h"

#define SAME(ours, theirs) _Static_assert((long)(ours) == (long)(theirs), #ours " is not " #theirs)
#define SAME_TYPE(ours, theirs) \
	_Static_assert(__builtin_types_compatible_p(ours, theirs), #ours " is not " #theirs)
#define SAME_SIZE(ours, theirs) SAME(sizeof(struct ours), sizeof(theirs))
#define SAME_MEMBER(ours, member, theirs, their_member)                      \
	SAME(offsetof(struct ours, member), offsetof(theirs, their_member)); \
	SAME_TYPE(typeof(((struct ours *)0)->member), typeof(((theirs *)0)->their_member))
#define SAME_CALL(name, parameters) SAME_TYPE(unsigned parameters, typeof(name));

#ifdef WITH_NVML
#define NVML_NO_UNVERSIONED_FUNC_DEFS
#include <nvml.h>

SAME(NVML_TEXT_BYTES, NVML_DEVICE_UUID_V2_BUFFER_SIZE);
SAME(NVML_TEXT_BYTES, NVML_DEVICE_NAME_V2_BUFFER_SIZE);
SAME(NVML_MEMORY_VERSION, nvmlMemory_v2);
SAME(NVML_OK, NVML_SUCCESS);
SAME(NVML_UNINITIALIZED, NVML_ERROR_UNINITIALIZED);
SAME(NVML_INVALID_ARGUMENT, NVML_ERROR_INVALID_ARGUMENT);
SAME(NVML_NOT_SUPPORTED, NVML_ERROR_NOT_SUPPORTED);
SAME(NVML_NO_PERMISSION, NVML_ERROR_NO_PERMISSION);
SAME(NVML_NOT_FOUND, NVML_ERROR_NOT_FOUND);
SAME(NVML_INSUFFICIENT_SIZE, NVML_ERROR_INSUFFICIENT_SIZE);
SAME(NVML_DRIVER_NOT_LOADED, NVML_ERROR_DRIVER_NOT_LOADED);
SAME(NVML_FUNCTION_NOT_FOUND, NVML_ERROR_FUNCTION_NOT_FOUND);
SAME(NVML_GPU_IS_LOST, NVML_ERROR_GPU_IS_LOST);
SAME(NVML_RESET_REQUIRED, NVML_ERROR_RESET_REQUIRED);
SAME(NVML_OPERATING_SYSTEM, NVML_ERROR_OPERATING_SYSTEM);
SAME(NVML_LIB_RM_VERSION_MISMATCH, NVML_ERROR_LIB_RM_VERSION_MISMATCH);
SAME(NVML_UNKNOWN, NVML_ERROR_UNKNOWN);
SAME(0, NVML_DEVICE_MIG_DISABLE);

SAME_SIZE(nvml_pci, nvmlPciInfo_t);
SAME_MEMBER(nvml_pci, domain, nvmlPciInfo_t, domain);
SAME_MEMBER(nvml_pci, bus, nvmlPciInfo_t, bus);
SAME_MEMBER(nvml_pci, device, nvmlPciInfo_t, device);
SAME_MEMBER(nvml_pci, id, nvmlPciInfo_t, busId);

SAME_SIZE(nvml_memory_v1, nvmlMemory_t);
SAME_MEMBER(nvml_memory_v1, total, nvmlMemory_t, total);
SAME_MEMBER(nvml_memory_v1, free, nvmlMemory_t, free);
SAME_MEMBER(nvml_memory_v1, used, nvmlMemory_t, used);

SAME_SIZE(nvml_memory, nvmlMemory_v2_t);
SAME_MEMBER(nvml_memory, version, nvmlMemory_v2_t, version);
SAME_MEMBER(nvml_memory, total, nvmlMemory_v2_t, total);
SAME_MEMBER(nvml_memory, free, nvmlMemory_v2_t, free);
SAME_MEMBER(nvml_memory, used, nvmlMemory_v2_t, used);

SAME_SIZE(nvml_utilization, nvmlUtilization_t);
SAME_MEMBER(nvml_utilization, gpu_percent, nvmlUtilization_t, gpu);

SAME_SIZE(nvml_process_v1, nvmlProcessInfo_v1_t);
SAME_MEMBER(nvml_process_v1, pid, nvmlProcessInfo_v1_t, pid);
SAME_MEMBER(nvml_process_v1, memory_bytes, nvmlProcessInfo_v1_t, usedGpuMemory);

SAME_SIZE(nvml_process, nvmlProcessInfo_t);
SAME_MEMBER(nvml_process, pid, nvmlProcessInfo_t, pid);
SAME_MEMBER(nvml_process, memory_bytes, nvmlProcessInfo_t, usedGpuMemory);
SAME_SIZE(nvml_process, nvmlProcessInfo_v2_t);
SAME_MEMBER(nvml_process, pid, nvmlProcessInfo_v2_t, pid);
SAME_MEMBER(nvml_process, memory_bytes, nvmlProcessInfo_v2_t, usedGpuMemory);

SAME_SIZE(nvml_sample, nvmlProcessUtilizationSample_t);
SAME_MEMBER(nvml_sample, pid, nvmlProcessUtilizationSample_t, pid);
SAME_MEMBER(nvml_sample, time_us, nvmlProcessUtilizationSample_t, timeStamp);
SAME_MEMBER(nvml_sample, sm_percent, nvmlProcessUtilizationSample_t, smUtil);
SAME_MEMBER(nvml_sample, encoder_percent, nvmlProcessUtilizationSample_t, encUtil);
SAME_MEMBER(nvml_sample, decoder_percent, nvmlProcessUtilizationSample_t, decUtil);

/* The layouts agree, so from here our prototypes name NVIDIA's structs. */
#define nvml_device nvmlDevice_st
#define nvml_pci nvmlPciInfo_st
#define nvml_memory_v1 nvmlMemory_st
#define nvml_memory nvmlMemory_v2_st
#define nvml_utilization nvmlUtilization_st
#define nvml_process_v1 nvmlProcessInfo_v1_st
#define nvml_sample nvmlProcessUtilizationSample_st
#if NVML_API_VERSION < 12
#define nvml_process nvmlProcessInfo_st
#else
#define nvml_process nvmlProcessInfo_v2_st
#endif

/* NVML 11 has a second name for that struct, in the calls that end in _v2. */
#define SAME_NVML_CALL(name, parameters)                                                        \
	_Static_assert(__builtin_types_compatible_p(unsigned parameters, typeof(name)) ||       \
			       (NVML_API_VERSION < 12 &&                                        \
				__builtin_types_compatible_p(unsigned(nvmlDevice_t, unsigned *, \
								      nvmlProcessInfo_v2_t *),  \
							     typeof(name))),                    \
		       #name " is not as we declare it");
NVML_CALLS(SAME_NVML_CALL)
SAME_TYPE(const char *(unsigned), typeof(nvmlErrorString));
#endif

#ifdef WITH_CUDA
#include <cuda.h>

SAME(CUDA_OK, CUDA_SUCCESS);
SAME(CUDA_INVALID_VALUE, CUDA_ERROR_INVALID_VALUE);
SAME(CUDA_OUT_OF_MEMORY, CUDA_ERROR_OUT_OF_MEMORY);
SAME(CUDA_NOT_INITIALIZED, CUDA_ERROR_NOT_INITIALIZED);
SAME(CUDA_NO_DEVICE, CUDA_ERROR_NO_DEVICE);
SAME(CUDA_ILLEGAL_STATE, CUDA_ERROR_ILLEGAL_STATE);
SAME(CUDA_NOT_READY, CUDA_ERROR_NOT_READY);
SAME(CUDA_NOT_SUPPORTED, CUDA_ERROR_NOT_SUPPORTED);
SAME(CUDA_SYSTEM_DRIVER_MISMATCH, CUDA_ERROR_SYSTEM_DRIVER_MISMATCH);
SAME(CUDA_UNKNOWN, CUDA_ERROR_UNKNOWN);
SAME(CUDA_RUNNING, CU_PROCESS_STATE_RUNNING);
SAME(CUDA_LOCKED, CU_PROCESS_STATE_LOCKED);
SAME(CUDA_CHECKPOINTED, CU_PROCESS_STATE_CHECKPOINTED);
SAME(CUDA_FAILED, CU_PROCESS_STATE_FAILED);

SAME_SIZE(cuda_lock_options, CUcheckpointLockArgs);
SAME_MEMBER(cuda_lock_options, timeout_ms, CUcheckpointLockArgs, timeoutMs);
SAME_SIZE(cuda_checkpoint_options, CUcheckpointCheckpointArgs);
SAME_SIZE(cuda_restore_options, CUcheckpointRestoreArgs);
SAME_SIZE(cuda_unlock_options, CUcheckpointUnlockArgs);

#define cuda_lock_options CUcheckpointLockArgs_st
#define cuda_checkpoint_options CUcheckpointCheckpointArgs_st
#define cuda_restore_options CUcheckpointRestoreArgs_st
#define cuda_unlock_options CUcheckpointUnlockArgs_st
CUDA_CALLS(SAME_CALL)
#endif
