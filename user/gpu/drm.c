// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* AMD's and Intel's GPUs: their sensors and power limits. */

#include "gpu/drm.h"

#include <ctype.h>
#include <math.h>

#include "base/clock.h"
#include "base/file.h"

/* Below this share of its time asleep, a GPU is doing something for somebody. */
#define IDLE_SHARE 0.5

static struct drm_gpus gpus;
static unsigned wanted_vendors;

/* The path may be NULL. */
static uint64_t read_number(const char *path)
{
	AUTO_FREE char *text = NULL;

	if (!path || file_read(path, KIB, &text, NULL) < 0 || !isdigit((unsigned char)*text))
		return NO_VALUE;
	return strtoull(text, NULL, 10);
}

static void mark_lost(struct gpu_reading *reading, const char *why)
{
	reading_begin(reading);
	reading->lost = true;
	reading_note(reading, "%s; see dmesg", why);
}

static void read_power(struct drm_gpu *gpu)
{
	uint64_t limit_uw = read_number(gpu->limit_file), uj = read_number(gpu->energy_file), uw;
	struct gpu_reading *reading = &gpu->reading;

	/* Intel's 0 is no limit. */
	reading->limit_mw = limit_uw == NO_VALUE || limit_uw == 0 ? NO_VALUE : limit_uw / 1000;
	gpu->last_limit_mw = reading->limit_mw;
	if (gpu->hwmon &&
	    (attribute_read_u64(gpu->hwmon, "power1_average", &uw) == 0 ||
	     attribute_read_u64(gpu->hwmon, "power1_input", &uw) == 0))
		reading->watts = uw / 1e6;
	if (uj != NO_VALUE)
		reading_take_energy(reading, uj / 1000, &gpu->energy);
}

static bool means_asleep(const char *status)
{
	return status &&
		(streq(status, "suspended") || streq(status, "suspending") ||
		 streq(status, "resuming"));
}

static void read_amd(struct drm_gpu *gpu)
{
	struct gpu_reading *reading = &gpu->reading;
	AUTO_FREE char *partitions = NULL, *status = NULL;
	uint64_t percent = NO_VALUE;
	int r = attribute_read_u64(gpu->directory, "gpu_busy_percent", &percent);

	if (drm_is_refusal(r)) {
		/* It may have fallen asleep since its status was read. */
		attribute_read(gpu->directory, "power/runtime_status", &status);
		if (!means_asleep(status))
			mark_lost(reading, "it does not answer, as during a reset");
		return;
	}
	if (reading->most_limit_mw == NO_VALUE)
		drm_read_limit_range(gpu);
	if (percent <= 100)
		reading->utilization = percent / 100.0;
	attribute_read(gpu->directory, "current_compute_partition", &partitions);
	reading->mig = partitions && !streq(partitions, "SPX") && !streq(partitions, "UNKNOWN");
	if (reading->mig)
		reading_note(reading, "it is in partitions (%.8s), and is measured only as a whole",
			     partitions);
}

/* Reading the sensors of a GPU that has been switched off for idleness would wake it. */
static void read_sensors(struct drm_gpu *gpu)
{
	struct gpu_reading *reading = &gpu->reading;
	AUTO_FREE char *status = NULL;

	reading_begin(reading);
	attribute_read(gpu->directory, "power/runtime_status", &status);
	if (!gpu->is_present || streq(status ?: "", "error")) {
		mark_lost(reading,
			  gpu->is_present ? "it failed to wake" : "its driver has let go of it");
		return;
	}
	if (reading->vendor == VENDOR_AMD)
		attribute_read_u64(gpu->directory, "mem_info_vram_used", &reading->memory_bytes);
	if (means_asleep(status)) {
		reading->utilization = reading->watts = 0;
		reading->limit_mw = gpu->last_limit_mw;
		gpu->idle_read_ns = 0;
		return;
	}
	read_power(gpu);
	if (reading->vendor == VENDOR_AMD)
		read_amd(gpu);
}

static bool has_slept(struct drm_gpu *gpu)
{
	uint64_t idle_ms = read_number(gpu->idle_file), now_ns = monotonic_ns();
	bool slept = idle_ms != NO_VALUE && gpu->idle_read_ns &&
		subtract_or_zero(idle_ms, gpu->idle_ms) * NS_PER_MS >=
			IDLE_SHARE * (now_ns - gpu->idle_read_ns);

	gpu->idle_ms = idle_ms;
	gpu->idle_read_ns = idle_ms == NO_VALUE ? 0 : now_ns;
	return slept;
}

/* Intel's sysfs has no load or memory in use. A process not yet found must not pass for idleness.
 */
static void add_up_processes(struct drm_gpu *gpu)
{
	struct gpu_reading *reading = &gpu->reading;
	double busy = 0;

	reading->memory_bytes = 0;
	for (size_t i = 0; i < reading->process_count; i++) {
		const struct gpu_process *process = &reading->processes[i];

		if (process->memory_bytes == NO_VALUE || reading->memory_bytes == NO_VALUE)
			reading->memory_bytes = NO_VALUE;
		else
			reading->memory_bytes += process->memory_bytes;
		if (!isnan(process->utilization))
			busy += process->utilization;
	}
	if (isnan(reading->utilization) && (has_slept(gpu) || busy > 0))
		reading->utilization = MIN(busy, 1);
}

static int open_drm(unsigned vendors, struct error *error)
{
	wanted_vendors = vendors;
	return 0;
}

static int read_drm(gpu_found *found, void *context, struct error *error)
{
	drm_find_gpus(&gpus, wanted_vendors);
	for_each_drm_gpu(gpu, &gpus)
		read_sensors(gpu);
	if (gpus.count)
		drm_read_processes(&gpus);
	for_each_drm_gpu(gpu, &gpus) {
		if (gpu->reading.vendor == VENDOR_INTEL && !gpu->reading.lost)
			add_up_processes(gpu);
		found(&gpu->reading, context);
	}
	return 0;
}

static int set_drm_limit(const char *uuid, uint64_t limit_mw, struct error *error)
{
	AUTO_FREE char *uw = xasprintf("%" PRIu64 "\n", limit_mw * 1000);

	drm_find_gpus(&gpus, wanted_vendors);
	for_each_drm_gpu(gpu, &gpus) {
		int r;

		if (!gpu->is_present || !streq(gpu->reading.uuid, uuid))
			continue;
		if (!gpu->limit_file)
			return error_set(error, -EOPNOTSUPP, "its driver offers no power limit");
		r = host.files->write(gpu->limit_file, uw);
		if (r < 0 && read_number(gpu->limit_file) / 1000 == limit_mw)
			return 0;
		if (r == -EINVAL && gpu->reading.most_limit_mw != NO_VALUE)
			return limit_out_of_range(&gpu->reading, limit_mw, error);
		return r < 0 ? error_set(error, -EIO, "cannot write %s: %s", gpu->limit_file,
					 strerror(-r)) :
			       0;
	}
	return error_set(error, -ENODEV, "no driver has such a GPU");
}

static void close_drm(void)
{
	drm_forget_processes();
	drm_forget_gpus(&gpus);
}

static bool is_drms(const char *uuid)
{
	return skip_prefix(uuid, AMD_PREFIX) || skip_prefix(uuid, INTEL_PREFIX);
}

const struct backend drm_backend = {
	1U << VENDOR_AMD | 1U << VENDOR_INTEL,
	is_drms,
	open_drm,
	read_drm,
	set_drm_limit,
	close_drm,
};
