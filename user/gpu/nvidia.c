// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* NVIDIA's GPUs, through NVML. */

#include "gpu/nvidia.h"

#include "base/clock.h"

#define MIG_INSTANCES_LIMIT 64

struct nvidia_gpu {
	struct gpu_reading reading;
	struct nvml_device *device; /* NULL: it was refused */
	unsigned refusal;
	uint64_t tried_ns;

	unsigned long long sampled_us;
	struct energy_rate energy;
};

static struct nvidia_gpu *gpus;
static unsigned gpu_count;

static void add_details(struct nvidia_gpu *gpu)
{
	struct gpu_reading *reading = &gpu->reading;
	char name[NVML_TEXT_BYTES + 1] = {};
	unsigned least_mw, most_mw;
	struct nvml_pci pci = {};

	if (nvml.nvmlDeviceGetName(gpu->device, name, NVML_TEXT_BYTES) == NVML_OK)
		REPLACE_PTR(reading->name, xstrdup(name));
	if ((nvml.nvmlDeviceGetPciInfo_v3 ?: nvml.nvmlDeviceGetPciInfo_v2)(gpu->device, &pci) ==
	    NVML_OK) {
		AUTO_FREE char *address =
			xasprintf("%04x:%02x:%02x.0", pci.domain, pci.bus, pci.device);

		reading_place(reading, address);
	}
	if (nvml.nvmlDeviceGetPowerManagementLimitConstraints(gpu->device, &least_mw, &most_mw) ==
	    NVML_OK) {
		reading->least_limit_mw = least_mw;
		reading->most_limit_mw = most_mw;
	}
}

static void attach(struct nvidia_gpu *gpu)
{
	struct gpu_reading *reading = &gpu->reading;
	char uuid[NVML_TEXT_BYTES + 1] = {};
	struct nvml_device *device = NULL;
	unsigned minor;

	gpu->tried_ns = monotonic_ns();
	gpu->refusal = nvml.nvmlDeviceGetHandleByIndex_v2(gpu - gpus, &device) ?:
		nvml.nvmlDeviceGetUUID(device, uuid, NVML_TEXT_BYTES);
	if (gpu->refusal)
		return;
	gpu->device = device;
	REPLACE_PTR(reading->uuid, xstrdup(uuid));
	REPLACE_PTR(reading->selector, xstrdup(uuid));
	if (nvml.nvmlDeviceGetMinorNumber(device, &minor) == NVML_OK) {
		reading->devices[0] = (struct gpu_device){ NVIDIA_MAJOR, minor };
		reading->device_count = 1;
	}
	add_details(gpu);
}

static void forget_gpus(void)
{
	for (unsigned i = 0; i < gpu_count; i++)
		gpu_reading_clear(&gpus[i].reading);
	free(TAKE_PTR(gpus));
	gpu_count = 0;
}

/* This is also the one call that asks after the driver as a whole. */
static int find_gpus(struct error *error)
{
	struct gpu_reading *readings[GPUS_LIMIT];
	unsigned count = 0, code = nvml.nvmlDeviceGetCount_v2(&count);
	bool any_refused = false;

	if (code)
		return nvml_driver_error(code, error);
	count = MIN(count, GPUS_LIMIT);
	if (count == gpu_count)
		return 0;
	forget_gpus();
	gpus = xcalloc(count + 1, sizeof(*gpus));
	gpu_count = count;
	for (unsigned i = 0; i < count; i++) {
		gpus[i].reading = gpu_reading_new(VENDOR_NVIDIA);
		readings[i] = &gpus[i].reading;
		attach(&gpus[i]);
		any_refused |= !gpus[i].device;
	}
	if (any_refused)
		nvidia_identify_from_proc(readings, count);
	return 0;
}

static int open_nvidia(unsigned vendors, struct error *error)
{
	return nvml_open(error) ?: find_gpus(error);
}

static void close_nvidia(void)
{
	forget_gpus();
	nvml_close();
}

static bool means_lost(unsigned code)
{
	return code == NVML_GPU_IS_LOST || code == NVML_RESET_REQUIRED ||
		code == NVML_OPERATING_SYSTEM || nvml_is_driver_error(code);
}

/* Whether the call gave its figure. The first code that ends the reading is kept in *fatal. */
static bool got(unsigned code, unsigned *fatal)
{
	if (!*fatal && means_lost(code))
		*fatal = code;
	return code == NVML_OK;
}

static unsigned get_memory(struct nvml_device *device, struct nvml_memory *ret)
{
	struct nvml_memory_v1 old = {};
	unsigned code;

	*ret = (struct nvml_memory){ .version = NVML_MEMORY_VERSION };
	code = NVML_TRY(nvmlDeviceGetMemoryInfo_v2, device, ret);
	if (code == NVML_OK || means_lost(code))
		return code;
	code = nvml.nvmlDeviceGetMemoryInfo(device, &old);
	*ret = (struct nvml_memory){ .total = old.total, .free = old.free, .used = old.used };
	return code;
}

/* The sensor's own figure is smoother than a difference of the counter, which steps. */
static void read_power(struct nvidia_gpu *gpu, unsigned *fatal)
{
	struct gpu_reading *reading = &gpu->reading;
	unsigned long long mj = 0;
	unsigned mw;

	if (got(nvml.nvmlDeviceGetPowerManagementLimit(gpu->device, &mw), fatal))
		reading->limit_mw = mw;
	if (got(nvml.nvmlDeviceGetPowerUsage(gpu->device, &mw), fatal))
		reading->watts = mw / 1e3;
	if (got(NVML_TRY(nvmlDeviceGetTotalEnergyConsumption, gpu->device, &mj), fatal))
		reading_take_energy(reading, mj, &gpu->energy);
}

static void take_processes(struct gpu_reading *reading, unsigned code, unsigned *fatal)
{
	reading->processes_known = got(code, fatal);
	if (!reading->processes_known)
		reading_note(reading, "its processes cannot be listed (%s)", nvml_describe(code));
}

static void read_whole(struct nvidia_gpu *gpu, unsigned *fatal)
{
	struct gpu_reading *reading = &gpu->reading;
	struct nvml_utilization rates;
	struct nvml_memory memory;

	if (got(get_memory(gpu->device, &memory), fatal)) {
		reading->memory_total_bytes = memory.total;
		reading->memory_bytes = memory.used;
	}
	if (got(nvml.nvmlDeviceGetUtilizationRates(gpu->device, &rates), fatal) &&
	    rates.gpu_percent <= 100)
		reading->utilization = rates.gpu_percent / 100.0;
	take_processes(reading, nvidia_list_processes(gpu->device, reading), fatal);
	if (reading->processes_known && reading->process_count)
		nvidia_rate_processes(gpu->device, reading, &gpu->sampled_us);
}

/* The whole GPU tells of its instances only to the privileged. They come and go at any time. */
static void read_instances(struct nvidia_gpu *gpu, unsigned *fatal)
{
	struct gpu_reading *reading = &gpu->reading;
	unsigned places = 0, count = 0;
	unsigned listing = NVML_TRY(nvmlDeviceGetMaxMigDeviceCount, gpu->device, &places);
	bool memory_known = listing == NVML_OK;
	struct nvml_memory memory, sum = {};

	for (unsigned i = 0; i < MIN(places, MIG_INSTANCES_LIMIT); i++) {
		struct nvml_device *instance = NULL;
		unsigned code =
			NVML_TRY(nvmlDeviceGetMigDeviceHandleByIndex, gpu->device, i, &instance);

		if (code == NVML_NOT_FOUND)
			continue;
		count++;
		listing = listing ?: code ?: nvidia_list_processes(instance, reading);
		if (code || !got(get_memory(instance, &memory), fatal)) {
			memory_known = false;
			continue;
		}
		sum.total += memory.total;
		sum.used += memory.used;
	}
	if (got(get_memory(gpu->device, &memory), fatal)) {
		sum = memory;
		memory_known = true;
	}
	if (memory_known && sum.total) {
		reading->memory_total_bytes = sum.total;
		reading->memory_bytes = sum.used;
	}
	reading_note(
		reading,
		"MIG is on, with %u instance%s: utilization cannot be measured, and power only "
		"for the whole GPU",
		count, count == 1 ? "" : "s");
	take_processes(reading, listing, fatal);
}

static void mark_lost(struct gpu_reading *reading, unsigned code)
{
	bool forbidden = code == NVML_NO_PERMISSION || code == NVML_OPERATING_SYSTEM;

	reading_begin(reading);
	reading->lost = true;
	reading_note(reading, "the driver says \"%s\": %s", nvml_describe(code),
		     forbidden ? "a cgroup or the mode of its device node keeps this process out" :
				 "see dmesg for an Xid; it may need a reset or a reboot");
}

static bool is_attached(struct nvidia_gpu *gpu)
{
	if (!gpu->device && monotonic_ns() - gpu->tried_ns >= RETRY_NS)
		attach(gpu);
	return gpu->device;
}

/* Returns the code that made it lost. */
static unsigned read_gpu(struct nvidia_gpu *gpu)
{
	unsigned fatal = NVML_OK, mode = 0, pending, code;

	reading_begin(&gpu->reading);
	if (!is_attached(gpu))
		return gpu->refusal;
	code = NVML_TRY(nvmlDeviceGetMigMode, gpu->device, &mode, &pending);
	if (got(code, &fatal))
		gpu->reading.mig = mode != 0;
	if (!fatal)
		(gpu->reading.mig ? read_instances : read_whole)(gpu, &fatal);
	if (!fatal)
		read_power(gpu, &fatal);
	return fatal;
}

static int read_nvidia(gpu_found *found, void *context, struct error *error)
{
	int r = find_gpus(error);

	for (unsigned i = 0; r == 0 && i < gpu_count; i++) {
		unsigned code = read_gpu(&gpus[i]);

		if (nvml_is_driver_error(code))
			r = nvml_driver_error(code, error);
		else if (code)
			mark_lost(&gpus[i].reading, code);
	}
	for (unsigned i = 0; r == 0 && i < gpu_count; i++)
		found(&gpus[i].reading, context);
	return r;
}

static int call_failed(unsigned code, struct error *error)
{
	return nvml_is_driver_error(code) ?
		nvml_driver_error(code, error) :
		error_set(error, -EIO, "the driver says \"%s\"", nvml_describe(code));
}

static int find_gpu(const char *uuid, struct nvidia_gpu **ret, struct error *error)
{
	unsigned refusal = NVML_OK;
	int r = find_gpus(error);

	if (r < 0)
		return r;
	for (struct nvidia_gpu *gpu = gpus; gpu < gpus + gpu_count; gpu++) {
		if (gpu->reading.uuid && !streq(gpu->reading.uuid, uuid))
			continue;
		if (!gpu->device)
			attach(gpu);
		if (!gpu->device) {
			refusal = gpu->refusal;
		} else if (streq(gpu->reading.uuid ?: "", uuid)) {
			*ret = gpu;
			return 0;
		}
	}
	/* One that cannot say its UUID may be the one. */
	if (refusal)
		return call_failed(refusal, error);
	if (nvidia_proc_may_have(uuid, gpu_count))
		return error_set(error, -EIO,
				 "the library leaves out a GPU that the kernel has, as when a "
				 "cgroup keeps this process from it");
	return error_set(error, -ENODEV, "the driver has no such GPU");
}

static int set_nvidia_limit(const char *uuid, uint64_t limit_mw, struct error *error)
{
	struct nvidia_gpu *gpu = NULL;
	int r = find_gpu(uuid, &gpu, error);
	unsigned code, present_mw;

	if (r < 0 || !gpu)
		return r;
	code = nvml.nvmlDeviceSetPowerManagementLimit(gpu->device, MIN(limit_mw, UINT_MAX));
	if (code && nvml.nvmlDeviceGetPowerManagementLimit(gpu->device, &present_mw) == NVML_OK &&
	    present_mw == limit_mw)
		return 0;
	if (code == NVML_INVALID_ARGUMENT && gpu->reading.most_limit_mw != NO_VALUE)
		return limit_out_of_range(&gpu->reading, limit_mw, error);
	return code ? call_failed(code, error) : 0;
}

int nvidia_free_memory(const char *uuid, uint64_t *ret_bytes, struct error *error)
{
	struct nvidia_gpu *gpu = NULL;
	int r = find_gpu(uuid, &gpu, error);
	struct nvml_memory memory;
	unsigned code;

	if (r < 0 || !gpu)
		return r;
	code = get_memory(gpu->device, &memory);
	*ret_bytes = memory.free;
	return code ? call_failed(code, error) : 0;
}

static bool is_nvidias(const char *uuid)
{
	return skip_prefix(uuid, "GPU-");
}

const struct backend nvidia_backend = {
	1U << VENDOR_NVIDIA, is_nvidias, open_nvidia, read_nvidia, set_nvidia_limit, close_nvidia,
};
