/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* Our declarations of what we use of NVML. tests/gpu/declarations.c compares them with NVIDIA's. */

#define NVML_LIBRARY "libnvidia-ml.so.1"
#define NVML_TEXT_BYTES 96 /* holds a UUID or a name */
#define NVML_MEMORY_VERSION 0x02000028

enum {
	NVML_OK = 0,
	NVML_UNINITIALIZED = 1,
	NVML_INVALID_ARGUMENT = 2,
	NVML_NOT_SUPPORTED = 3,
	NVML_NO_PERMISSION = 4,
	NVML_NOT_FOUND = 6,
	NVML_INSUFFICIENT_SIZE = 7,
	NVML_DRIVER_NOT_LOADED = 9,
	NVML_FUNCTION_NOT_FOUND = 13,
	NVML_GPU_IS_LOST = 15,
	NVML_RESET_REQUIRED = 16,
	NVML_OPERATING_SYSTEM = 17,
	NVML_LIB_RM_VERSION_MISMATCH = 18,
	NVML_UNKNOWN = 999,
};

struct nvml_device;

struct nvml_pci {
	char short_id[16];
	unsigned domain, bus, device, device_id, subsystem_id;
	char id[32];
};

struct nvml_memory_v1 {
	unsigned long long total, free, used; /* used includes what the driver reserves */
};

struct nvml_memory {
	unsigned version;
	unsigned long long total, reserved, free, used;
};

struct nvml_utilization {
	unsigned gpu_percent, memory_percent;
};

struct nvml_process_v1 {
	unsigned pid;
	unsigned long long memory_bytes; /* all ones: unknown */
};

struct nvml_process {
	unsigned pid;
	unsigned long long memory_bytes;
	unsigned gpu_instance, compute_instance;
};

struct nvml_sample {
	unsigned pid;
	unsigned long long time_us;
	unsigned sm_percent, memory_percent, encoder_percent, decoder_percent;
};

/* Each returns one of the codes above. Without the first group the library is of no use. */
/* clang-format off */
#define NVML_NEEDED_CALLS(X) \
	X(nvmlInit_v2, (void)) \
	X(nvmlShutdown, (void)) \
	X(nvmlDeviceGetCount_v2, (unsigned *count)) \
	X(nvmlDeviceGetHandleByIndex_v2, (unsigned index, struct nvml_device **device)) \
	X(nvmlDeviceGetUUID, (struct nvml_device *device, char *text, unsigned size)) \
	X(nvmlDeviceGetName, (struct nvml_device *device, char *text, unsigned size)) \
	X(nvmlDeviceGetMinorNumber, (struct nvml_device *device, unsigned *minor)) \
	X(nvmlDeviceGetPciInfo_v2, (struct nvml_device *device, struct nvml_pci *pci)) \
	X(nvmlDeviceGetMemoryInfo, (struct nvml_device *device, struct nvml_memory_v1 *memory)) \
	X(nvmlDeviceGetUtilizationRates, (struct nvml_device *device, struct nvml_utilization *rates)) \
	X(nvmlDeviceGetPowerUsage, (struct nvml_device *device, unsigned *mw)) \
	X(nvmlDeviceGetPowerManagementLimit, (struct nvml_device *device, unsigned *mw)) \
	X(nvmlDeviceGetPowerManagementLimitConstraints, (struct nvml_device *device, unsigned *least_mw, unsigned *most_mw)) \
	X(nvmlDeviceSetPowerManagementLimit, (struct nvml_device *device, unsigned mw))

#define NVML_LIST_CALLS(X, name) \
	X(name, (struct nvml_device *device, unsigned *count, struct nvml_process_v1 *list)) \
	X(name##_v2, (struct nvml_device *device, unsigned *count, struct nvml_process *list)) \
	X(name##_v3, (struct nvml_device *device, unsigned *count, struct nvml_process *list))

#define NVML_OPTIONAL_CALLS(X) \
	X(nvmlDeviceGetPciInfo_v3, (struct nvml_device *device, struct nvml_pci *pci)) \
	X(nvmlDeviceGetMemoryInfo_v2, (struct nvml_device *device, struct nvml_memory *memory)) \
	X(nvmlDeviceGetTotalEnergyConsumption, (struct nvml_device *device, unsigned long long *mj)) \
	X(nvmlDeviceGetProcessUtilization, (struct nvml_device *device, struct nvml_sample *list, unsigned *count, unsigned long long since_us)) \
	X(nvmlDeviceGetMigMode, (struct nvml_device *device, unsigned *current, unsigned *pending)) \
	X(nvmlDeviceGetMaxMigDeviceCount, (struct nvml_device *device, unsigned *count)) \
	X(nvmlDeviceGetMigDeviceHandleByIndex, (struct nvml_device *device, unsigned index, struct nvml_device **instance)) \
	NVML_LIST_CALLS(X, nvmlDeviceGetComputeRunningProcesses) \
	NVML_LIST_CALLS(X, nvmlDeviceGetGraphicsRunningProcesses) \
	NVML_LIST_CALLS(X, nvmlDeviceGetMPSComputeRunningProcesses)
/* clang-format on */

#define NVML_CALLS(X) NVML_NEEDED_CALLS(X) NVML_OPTIONAL_CALLS(X)
