// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The processes on an NVIDIA GPU. */

#include <math.h>

#include "gpu/nvidia.h"

#define FIRST_ROOM 64
#define ROOM_LIMIT 65536
#define TRIES_LIMIT 6
#define PID_LIMIT (4 * 1024 * 1024)

/* Some drivers of the 535 series write entries of this size where the call's version says 24. */
#define LARGEST_ENTRY_BYTES 32

struct list_calls {
	typeof(nvml.nvmlDeviceGetComputeRunningProcesses_v3) versioned;
	typeof(nvml.nvmlDeviceGetComputeRunningProcesses) first;
};

#define LIST_CALLS(name) ((struct list_calls){ nvml.name##_v3 ?: nvml.name##_v2, nvml.name })

static unsigned more_room(unsigned room, unsigned wanted)
{
	return MIN(2 * MIN(MAX(room, wanted), ROOM_LIMIT), ROOM_LIMIT);
}

/* The list may grow between a call that gives its length and the next. */
static unsigned fetch_list(struct nvml_device *device, struct list_calls calls, char **ret,
			   unsigned *ret_count)
{
	unsigned code = NVML_INSUFFICIENT_SIZE, room = FIRST_ROOM;

	if (!calls.versioned && !calls.first)
		return NVML_FUNCTION_NOT_FOUND;
	for (int i = 0; i < TRIES_LIMIT && code == NVML_INSUFFICIENT_SIZE; i++) {
		REPLACE_PTR(*ret, xcalloc(room, LARGEST_ENTRY_BYTES));
		*ret_count = room;
		code = calls.versioned ? calls.versioned(device, ret_count, (void *)*ret) :
					 calls.first(device, ret_count, (void *)*ret);
		if (code == NVML_OK && *ret_count > room)
			code = NVML_INSUFFICIENT_SIZE;
		room = more_room(room, *ret_count);
	}
	return code;
}

/* Every form starts as the first did. */
static const struct nvml_process_v1 *entry_at(const char *list, size_t entry_bytes, unsigned i)
{
	return (const void *)(list + i * entry_bytes);
}

/*
 * At a wrong size, the second pid falls on an amount of memory or on nothing. That is a surer sign
 * than the driver's version, since reports differ on which versions are affected. 0: none fits.
 */
static size_t find_entry_size(const char *list, unsigned count, bool versioned)
{
	static const size_t sizes[] = { sizeof(struct nvml_process), LARGEST_ENTRY_BYTES,
					sizeof(struct nvml_process_v1) };

	for (size_t i = versioned ? 0 : ARRAY_SIZE(sizes) - 1; i < ARRAY_SIZE(sizes); i++) {
		unsigned good = 0;

		while (good < count && entry_at(list, sizes[i], good)->pid - 1 < PID_LIMIT)
			good++;
		if (good == count)
			return sizes[i];
	}
	return 0;
}

static unsigned add_list(struct nvml_device *device, struct list_calls calls, bool draws,
			 struct gpu_reading *reading)
{
	AUTO_FREE char *list = NULL;
	unsigned count = 0, code = fetch_list(device, calls, &list, &count);
	size_t entry_bytes = code ? 0 : find_entry_size(list, count, calls.versioned);

	if (!entry_bytes)
		return code ?: NVML_UNKNOWN;
	for (unsigned i = 0; i < count; i++) {
		const struct nvml_process_v1 *entry = entry_at(list, entry_bytes, i);
		bool is_new;
		struct gpu_process *process = reading_process(reading, entry->pid, &is_new);

		if (!process)
			break;
		process->graphics_only = draws && (is_new || process->graphics_only);
		/* Each list gives the whole of a process's memory. All ones is NO_VALUE too. */
		if (process->memory_bytes == NO_VALUE ||
		    (entry->memory_bytes != NO_VALUE &&
		     entry->memory_bytes > process->memory_bytes))
			process->memory_bytes = entry->memory_bytes;
	}
	return NVML_OK;
}

static unsigned unless_absent(unsigned code)
{
	return code == NVML_NOT_SUPPORTED || code == NVML_FUNCTION_NOT_FOUND ? NVML_OK : code;
}

unsigned nvidia_list_processes(struct nvml_device *device, struct gpu_reading *reading)
{
	const struct list_calls compute = LIST_CALLS(nvmlDeviceGetComputeRunningProcesses),
				mps = LIST_CALLS(nvmlDeviceGetMPSComputeRunningProcesses),
				graphics = LIST_CALLS(nvmlDeviceGetGraphicsRunningProcesses);

	return add_list(device, compute, false, reading)	     ?:
		unless_absent(add_list(device, mps, false, reading)) ?:
		unless_absent(add_list(device, graphics, true, reading));
}

static unsigned fetch_samples(struct nvml_device *device, unsigned long long since_us,
			      struct nvml_sample **ret, unsigned *ret_count)
{
	unsigned code = NVML_INSUFFICIENT_SIZE, room = 2 * FIRST_ROOM;

	for (int i = 0; i < TRIES_LIMIT && code == NVML_INSUFFICIENT_SIZE; i++) {
		REPLACE_PTR(*ret, xcalloc(room, sizeof(**ret)));
		*ret_count = room;
		code = NVML_TRY(nvmlDeviceGetProcessUtilization, device, *ret, ret_count, since_us);
		if (code == NVML_OK && *ret_count > room)
			code = NVML_INSUFFICIENT_SIZE;
		room = more_room(room, *ret_count);
	}
	if (code != NVML_OK)
		*ret_count = 0;
	return code;
}

static double mean_of_samples(const struct nvml_sample *samples, unsigned count, uint64_t pid)
{
	unsigned sum = 0, found = 0;

	for (const struct nvml_sample *sample = samples; sample < samples + count; sample++) {
		unsigned percent = MAX(sample->sm_percent,
				       MAX(sample->encoder_percent, sample->decoder_percent));

		if (sample->pid != pid)
			continue;
		if (percent > 100)
			return NAN;
		sum += percent;
		found++;
	}
	return found ? sum / 100.0 / found : 0;
}

void nvidia_rate_processes(struct nvml_device *device, struct gpu_reading *reading,
			   unsigned long long *since_us)
{
	AUTO_FREE struct nvml_sample *samples = NULL;
	unsigned count, code = fetch_samples(device, *since_us, &samples, &count);
	unsigned long long latest_us = 0;

	for (unsigned i = 0; i < count; i++)
		latest_us = MAX(latest_us, samples[i].time_us);
	/* They are stamped in real time, and after a step back none would be newer. */
	*since_us = latest_us ?: reading->utilization > 0 ? 0 : *since_us;
	/* An idle process has no sample. But if none has one and the GPU is busy, who knows. */
	if ((code != NVML_OK && code != NVML_NOT_FOUND) ||
	    (!latest_us && reading->utilization != 0))
		return;
	for (size_t i = 0; i < reading->process_count; i++)
		reading->processes[i].utilization =
			mean_of_samples(samples, count, reading->processes[i].pid);
}
