// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The processes on AMD's and Intel's GPUs, from DRM's fdinfo and from ROCm's files. */

#include <math.h>

#include "base/clock.h"
#include "base/file.h"
#include "gpu/drm.h"
#include "gpu/drm_client.h"
#include "gpu/drm_scan.h"

#define CLIENTS_LIMIT 4096

/* A runtime opens every GPU that it can see, which takes a little of each one's memory. */
#define LEAST_USE_BYTES (4 * MIB)

struct clients {
	struct drm_client *list;
	size_t count;
	uint64_t read_ns;
};

static struct drm_scan scan;
static struct clients before, now;

static const struct drm_client *find_client(const struct clients *clients,
					    const struct drm_client *like)
{
	for (size_t i = 0; i < clients->count; i++)
		if (clients->list[i].id == like->id && streq(clients->list[i].pci, like->pci))
			return &clients->list[i];
	return NULL;
}

static struct drm_gpu *gpu_of(struct drm_gpus *gpus, const char *pci, const char *node)
{
	for_each_drm_gpu(gpu, gpus)
		if (!gpu->reading.lost &&
		    (*pci ? streq(gpu->reading.pci, pci) :
			    streq(gpu->render, node) || streq(gpu->card ?: "", node)))
			return gpu;
	return NULL;
}

static void add_use(struct gpu_reading *reading, pid_t pid, const struct drm_client *client,
		    double utilization)
{
	bool is_new;
	struct gpu_process *process;

	if (client->memory_bytes < LEAST_USE_BYTES && !(utilization > 0))
		return;
	process = reading_process(reading, pid, &is_new);
	if (!process)
		return;
	if (is_new)
		*process = (struct gpu_process){ pid, .graphics_only = true };
	if (client->memory_bytes == NO_VALUE || process->memory_bytes == NO_VALUE)
		process->memory_bytes = NO_VALUE;
	else
		process->memory_bytes += client->memory_bytes;
	process->utilization += utilization;
	if (process->utilization > 1)
		process->utilization = 1;
	process->graphics_only &= drm_client_has_drawn(client) && !drm_client_has_computed(client);
}

/* Descriptors that were duplicated or inherited are one client, which counts for the lowest pid. */
static void on_descriptor(pid_t pid, const char *node, const char *fdinfo, void *gpus)
{
	const struct drm_client *earlier;
	struct drm_client client;
	double utilization = NAN;
	struct drm_gpu *gpu;

	drm_client_parse(fdinfo, &client);
	gpu = gpu_of(gpus, client.pci, node);
	if (!gpu)
		return;
	if (client.id == NO_VALUE) {
		reading_note(&gpu->reading,
			     "this kernel does not say what each process uses of it");
	} else if (find_client(&now, &client)) {
		return;
	} else if (now.count < CLIENTS_LIMIT) {
		earlier = find_client(&before, &client);
		if (earlier)
			utilization = drm_client_utilization(&client, earlier,
							     now.read_ns - before.read_ns);
		ARRAY_APPEND(now.list, now.count, client);
	}
	add_use(&gpu->reading, pid, &client, utilization);
}

/* ROCm's work goes past the kernel's scheduler, so fdinfo has no time for it. */
static void add_rocm_process(const char *directory, struct drm_gpu *gpu)
{
	AUTO_FREE char *name = xasprintf("vram_%" PRIu64, gpu->kfd_id);
	struct gpu_process *process;
	uint64_t bytes = 0;
	bool is_new;

	if (attribute_read_u64(directory, name, &bytes) < 0 || bytes < LEAST_USE_BYTES)
		return;
	process = reading_process(&gpu->reading, strtoull(basename(directory), NULL, 10), &is_new);
	if (!process)
		return;
	/* Some kernels count this memory in fdinfo too. */
	if (process->memory_bytes == NO_VALUE || process->memory_bytes < bytes)
		process->memory_bytes = bytes;
	process->utilization = gpu->reading.utilization == 0 ? 0 : NAN;
	process->graphics_only = false;
}

void drm_read_processes(struct drm_gpus *gpus)
{
	AUTO_PATH_LIST struct path_list rocm = {};

	free(before.list);
	before = now;
	now = (struct clients){ .read_ns = monotonic_ns() };
	drm_scan_read(&scan, on_descriptor, gpus);
	list_matching(KFD_DIRECTORY "/proc", "[1-9]*", &rocm);
	for_each_drm_gpu(gpu, gpus) {
		if (gpu->reading.lost)
			continue;
		for (size_t i = 0; gpu->kfd_id && i < rocm.count; i++)
			add_rocm_process(rocm.paths[i], gpu);
		gpu->reading.processes_known = true;
		if (scan.denied)
			reading_note(
				&gpu->reading,
				"some processes may be missing, since only root can look at all");
	}
}

void drm_forget_processes(void)
{
	drm_scan_clear(&scan);
	free(before.list);
	free(now.list);
	before = now = (struct clients){};
}
