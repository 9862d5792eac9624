// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* A stand-in for libnvidia-ml.so.1. With OLD_DRIVER it lacks what came after driver 384. */

#include <linux/capability.h>
#include <sys/syscall.h>
#include <time.h>

#include "gpu/nvml_api.h"
#include "gpu/state.h"

#define EXPORTED __attribute__((visibility("default")))
#define X(name, parameters) EXPORTED unsigned name parameters;
NVML_CALLS(X)
#undef X

/* A whole GPU, or one of its MIG instances. */
struct nvml_device {
	struct fake_gpu *gpu;
	int instance; /* -1: the whole */
};

static struct nvml_device devices[FAKE_GPUS_LIMIT][1 + MIG_INSTANCES];
static unsigned users, driver_load;

static unsigned driver_error(void)
{
	if (has_fault(0, FAULT_MISMATCH))
		return NVML_LIB_RM_VERSION_MISMATCH;
	if (has_fault(0, FAULT_NOT_LOADED))
		return NVML_DRIVER_NOT_LOADED;
	return has_fault(0, FAULT_DENIED) ? NVML_OPERATING_SYSTEM : NVML_OK;
}

static unsigned enter(const struct nvml_device *device)
{
	if (!users)
		return NVML_UNINITIALIZED;
	driver_misbehave(device ? device->gpu->faults : 0);
	if (driver_load != state->driver_loads)
		return NVML_DRIVER_NOT_LOADED;
	if (device && has_fault(device->gpu->faults, FAULT_LOST))
		return NVML_GPU_IS_LOST;
	return driver_error();
}

static bool has(const struct nvml_device *device, enum fault fault)
{
	return has_fault(device->gpu->faults, fault);
}

static unsigned enter_unless(const struct nvml_device *device, enum fault lack)
{
	return enter(device) ?: has(device, lack) ? NVML_NOT_SUPPORTED : NVML_OK;
}

/* Under MIG only an instance tells of memory and processes, to a caller without privileges. */
static unsigned enter_instance(const struct nvml_device *device, enum fault lack)
{
	return enter_unless(device, lack)		       ?:
		has(device, FAULT_MIG) && device->instance < 0 ? NVML_NO_PERMISSION :
								 NVML_OK;
}

static unsigned enter_whole(const struct nvml_device *device, enum fault lack)
{
	return enter_unless(device, lack) ?: has(device, FAULT_MIG) ? NVML_NOT_SUPPORTED : NVML_OK;
}

static bool holds(const struct nvml_device *device, struct client *client)
{
	return client_is_on(client, device->gpu) &&
		(device->instance < 0 ||
		 (client - state->clients) % MIG_INSTANCES == device->instance);
}

unsigned nvmlInit_v2(void)
{
	if (!state_open())
		return NVML_DRIVER_NOT_LOADED;
	driver_attach();
	if (driver_error() || node_refusal(255))
		return driver_error() ?: NVML_OPERATING_SYSTEM;
	if (users++ == 0)
		driver_load = state->driver_loads;
	return NVML_OK;
}

unsigned nvmlShutdown(void)
{
	if (!users)
		return NVML_UNINITIALIZED;
	users--;
	return NVML_OK;
}

EXPORTED const char *nvmlErrorString(unsigned code);
const char *nvmlErrorString(unsigned code)
{
	static const char *const texts[] = {
		[NVML_OK] = "Success",
		[NVML_UNINITIALIZED] = "Uninitialized",
		[NVML_INVALID_ARGUMENT] = "Invalid Argument",
		[NVML_NOT_SUPPORTED] = "Not Supported",
		[NVML_NO_PERMISSION] = "Insufficient Permissions",
		[NVML_DRIVER_NOT_LOADED] = "Driver Not Loaded",
		[NVML_GPU_IS_LOST] = "GPU is lost",
		[NVML_OPERATING_SYSTEM] = "GPU access blocked by the operating system",
		[NVML_LIB_RM_VERSION_MISMATCH] = "Driver/library version mismatch",
	};

	return code < ARRAY_SIZE(texts) && texts[code] ? texts[code] : "Unknown Error";
}

unsigned nvmlDeviceGetCount_v2(unsigned *count)
{
	return enter(NULL) ?: (*count = state->gpu_count, NVML_OK);
}

unsigned nvmlDeviceGetHandleByIndex_v2(unsigned index, struct nvml_device **device)
{
	unsigned r = enter(NULL);

	if (r || index >= state->gpu_count)
		return r ?: NVML_INVALID_ARGUMENT;
	for (int i = 0; i <= MIG_INSTANCES; i++)
		devices[index][i] = (struct nvml_device){ &state->gpus[index], i - 1 };
	if (has(devices[index], FAULT_REFUSED) || node_refusal(state->gpus[index].minor))
		return NVML_NO_PERMISSION;
	return enter(devices[index]) ?: (*device = devices[index], NVML_OK);
}

static unsigned give_text(const char *value, char *text, unsigned size)
{
	return snprintf(text, size, "%s", value) < (int)size ? NVML_OK : NVML_INSUFFICIENT_SIZE;
}

unsigned nvmlDeviceGetUUID(struct nvml_device *device, char *text, unsigned size)
{
	return enter(device) ?: give_text(device->gpu->uuid, text, size);
}

unsigned nvmlDeviceGetName(struct nvml_device *device, char *text, unsigned size)
{
	return enter(device) ?: give_text(device->gpu->name, text, size);
}

unsigned nvmlDeviceGetMinorNumber(struct nvml_device *device, unsigned *minor)
{
	return enter(device) ?: (*minor = device->gpu->minor, NVML_OK);
}

unsigned nvmlDeviceGetPciInfo_v2(struct nvml_device *device, struct nvml_pci *pci)
{
	char *rest = device->gpu->pci;

	snprintf(pci->short_id, sizeof(pci->short_id), "%s", rest);
	pci->domain = strtoul(rest, &rest, 16);
	pci->bus = strtoul(rest + 1, &rest, 16);
	pci->device = strtoul(rest + 1, &rest, 16);
	pci->device_id = pci->subsystem_id = 0x10de;
	return enter(device);
}

static struct nvml_memory memory_of(const struct nvml_device *device)
{
	struct nvml_memory memory = { NVML_MEMORY_VERSION, device->gpu->memory_bytes,
				      .reserved = RESERVED_BYTES };

	if (device->instance >= 0)
		memory.total /= MIG_INSTANCES;
	for_each_client(client)
		if (holds(device, client))
			memory.used += client->memory_bytes;
	memory.free = subtract_or_zero(memory.total, memory.used + memory.reserved);
	return memory;
}

unsigned nvmlDeviceGetMemoryInfo(struct nvml_device *device, struct nvml_memory_v1 *memory)
{
	struct nvml_memory all = memory_of(device);

	*memory = (struct nvml_memory_v1){ all.total, all.free, all.used + all.reserved };
	return enter_instance(device, FAULT_NO_MEMORY);
}

unsigned nvmlDeviceGetUtilizationRates(struct nvml_device *device, struct nvml_utilization *rates)
{
	unsigned percent = 0;

	for_each_client(client)
		if (holds(device, client) && client_is_working(client))
			percent += client->percent;
	*rates = (struct nvml_utilization){ MIN(percent, 100), MIN(percent, 100) / 2 };
	return enter_whole(device, FAULT_NO_UTILIZATION);
}

unsigned nvmlDeviceGetPowerUsage(struct nvml_device *device, unsigned *mw)
{
	sensors_advance();
	*mw = 0;
	for (int i = 0; i < MEAN_STEPS; i++)
		*mw += device->gpu->drawn_mw[i];
	*mw /= MEAN_STEPS;
	return enter_unless(device, FAULT_NO_POWER);
}

unsigned nvmlDeviceGetPowerManagementLimit(struct nvml_device *device, unsigned *mw)
{
	return enter_unless(device, FAULT_NO_LIMITS) ?: (*mw = device->gpu->limit_mw, NVML_OK);
}

/* For nvtop. */
EXPORTED unsigned nvmlDeviceGetEnforcedPowerLimit(struct nvml_device *device, unsigned *mw)
	__attribute__((alias("nvmlDeviceGetPowerManagementLimit")));

unsigned nvmlDeviceGetPowerManagementLimitConstraints(struct nvml_device *device,
						      unsigned *least_mw, unsigned *most_mw)
{
	*least_mw = LEAST_LIMIT_MW;
	*most_mw = DEFAULT_LIMIT_MW;
	return enter_unless(device, FAULT_NO_LIMITS);
}

/* What NVIDIA's kernel module takes for root. */
static bool is_administrator(void)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct held[_LINUX_CAPABILITY_U32S_3] = {};

	return syscall(SYS_capget, &header, held) == 0 && held[0].effective >> CAP_SYS_ADMIN & 1;
}

unsigned nvmlDeviceSetPowerManagementLimit(struct nvml_device *device, unsigned mw)
{
	unsigned r = enter_unless(device, FAULT_NO_LIMITS);

	if (r || has(device, FAULT_LIMIT_FAILS))
		return r ?: NVML_UNKNOWN;
	if (state->has_nodes && !is_administrator())
		return NVML_NO_PERMISSION;
	if (mw < LEAST_LIMIT_MW || mw > DEFAULT_LIMIT_MW)
		return NVML_INVALID_ARGUMENT;
	sensors_advance();
	device->gpu->limit_mw = mw;
	device->gpu->limit_writes++;
	return NVML_OK;
}

static unsigned list_processes(struct nvml_device *device, enum context context, unsigned *count,
			       void *list, size_t entry_bytes)
{
	static unsigned refusals;
	unsigned r = enter_instance(device, FAULT_NO_PROCESSES), found = 0, room = *count;

	if (r)
		return r;
	/* As if more came between each call and the next, twice. */
	if (has(device, FAULT_GROWING) && ++refusals % 3 != 0) {
		*count = room + 1;
		return NVML_INSUFFICIENT_SIZE;
	}
	if (entry_bytes == sizeof(struct nvml_process) && has(device, FAULT_ENTRIES_535))
		entry_bytes += sizeof(uint64_t);
	for_each_client(client) {
		struct nvml_process entry[2] = { { client->pid, client->memory_bytes,
						   device->instance, device->instance } };

		if (!(client->contexts & context) || !holds(device, client))
			continue;
		if (has(device, FAULT_NO_PROCESS_MEMORY))
			entry->memory_bytes = UINT64_MAX;
		if (found < room)
			memcpy((char *)list + found * entry_bytes, entry, entry_bytes);
		found++;
	}
	*count = found;
	return found > room ? NVML_INSUFFICIENT_SIZE : NVML_OK;
}

#define LIST(name, context, type)                                                         \
	unsigned name(struct nvml_device *device, unsigned *count, struct type *list)     \
	{                                                                                 \
		return list_processes(device, context, count, list, sizeof(struct type)); \
	}

LIST(nvmlDeviceGetComputeRunningProcesses, CONTEXT_COMPUTE, nvml_process_v1)
LIST(nvmlDeviceGetGraphicsRunningProcesses, CONTEXT_GRAPHICS, nvml_process_v1)

unsigned nvmlDeviceGetProcessUtilization(struct nvml_device *device, struct nvml_sample *list,
					 unsigned *count, unsigned long long since_us)
{
	unsigned r = enter_whole(device, FAULT_NO_UTILIZATION), found = 0, room = list ? *count : 0;
	struct timespec now;
	uint64_t time_us;

	clock_gettime(CLOCK_REALTIME, &now);
	time_us = (now.tv_sec * NS_PER_SEC + now.tv_nsec) / NS_PER_US;
	if (r || has(device, FAULT_NO_SAMPLES) || time_us <= since_us)
		return r ?: NVML_NOT_FOUND;
	for_each_client(client) {
		if (!client->percent || !holds(device, client) || !client_is_working(client))
			continue;
		if (found < room)
			list[found] = (struct nvml_sample){ client->pid, time_us,
							    .sm_percent = client->percent };
		found++;
	}
	*count = found;
	return found > room ? NVML_INSUFFICIENT_SIZE : found ? NVML_OK : NVML_NOT_FOUND;
}

/* nvtop will not start without these, and does without their answers. */
#define UNSUPPORTED(name)                  \
	EXPORTED unsigned name(void);      \
	unsigned name(void)                \
	{                                  \
		return NVML_NOT_SUPPORTED; \
	}

UNSUPPORTED(nvmlDeviceGetClockInfo)
UNSUPPORTED(nvmlDeviceGetCurrPcieLinkGeneration)
UNSUPPORTED(nvmlDeviceGetCurrPcieLinkWidth)
UNSUPPORTED(nvmlDeviceGetDecoderUtilization)
UNSUPPORTED(nvmlDeviceGetEncoderUtilization)
UNSUPPORTED(nvmlDeviceGetFanSpeed)
UNSUPPORTED(nvmlDeviceGetMaxClockInfo)
UNSUPPORTED(nvmlDeviceGetMaxPcieLinkGeneration)
UNSUPPORTED(nvmlDeviceGetMaxPcieLinkWidth)
UNSUPPORTED(nvmlDeviceGetPcieThroughput)
UNSUPPORTED(nvmlDeviceGetTemperature)
UNSUPPORTED(nvmlDeviceGetTemperatureThreshold)

#ifndef OLD_DRIVER

LIST(nvmlDeviceGetComputeRunningProcesses_v2, CONTEXT_COMPUTE, nvml_process)
LIST(nvmlDeviceGetComputeRunningProcesses_v3, CONTEXT_COMPUTE, nvml_process)
LIST(nvmlDeviceGetGraphicsRunningProcesses_v2, CONTEXT_GRAPHICS, nvml_process)
LIST(nvmlDeviceGetGraphicsRunningProcesses_v3, CONTEXT_GRAPHICS, nvml_process)
LIST(nvmlDeviceGetMPSComputeRunningProcesses, CONTEXT_MPS, nvml_process_v1)
LIST(nvmlDeviceGetMPSComputeRunningProcesses_v2, CONTEXT_MPS, nvml_process)
LIST(nvmlDeviceGetMPSComputeRunningProcesses_v3, CONTEXT_MPS, nvml_process)

unsigned nvmlDeviceGetPciInfo_v3(struct nvml_device *device, struct nvml_pci *pci)
{
	snprintf(pci->id, sizeof(pci->id), "0000%s", device->gpu->pci);
	return nvmlDeviceGetPciInfo_v2(device, pci);
}

unsigned nvmlDeviceGetMemoryInfo_v2(struct nvml_device *device, struct nvml_memory *memory)
{
	if (memory->version != NVML_MEMORY_VERSION)
		return NVML_FUNCTION_NOT_FOUND;
	*memory = memory_of(device);
	return enter_instance(device, FAULT_NO_MEMORY);
}

unsigned nvmlDeviceGetTotalEnergyConsumption(struct nvml_device *device, unsigned long long *mj)
{
	sensors_advance();
	return enter_unless(device, FAULT_NO_ENERGY) ?: (*mj = device->gpu->energy_mj, NVML_OK);
}

unsigned nvmlDeviceGetMigMode(struct nvml_device *device, unsigned *current, unsigned *pending)
{
	*current = *pending = has(device, FAULT_MIG);
	return enter(device);
}

unsigned nvmlDeviceGetMaxMigDeviceCount(struct nvml_device *device, unsigned *count)
{
	*count = 7;
	return enter(device);
}

/* The instances are at 1 and 3, since a real list has gaps too. */
unsigned nvmlDeviceGetMigDeviceHandleByIndex(struct nvml_device *device, unsigned index,
					     struct nvml_device **instance)
{
	if (!has(device, FAULT_MIG) || index % 2 == 0 || index / 2 >= MIG_INSTANCES)
		return enter(device) ?: NVML_NOT_FOUND;
	*instance = device + 1 + index / 2;
	return enter(device);
}

#endif
