// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause

#include "agent/enforce/isolation_parts.h"

_Static_assert(GPUS_LIMIT <= 64, "a set of GPUs is one word");

/* While jobs are adopted, only the last agent's table says so. */
static bool has_gpus(const struct node_snapshot *node)
{
	return node->gpus.vendors || (node->gpus.count && node->settings->gpus.vendors);
}

bool node_denies_users(const struct node_snapshot *node)
{
	return has_gpus(node) && node->under_systemd && !node->settings->users.gpus;
}

static uint64_t bit_of(const struct node_snapshot *node, const struct gpu *gpu)
{
	return gpu && gpu - node->gpus.list < GPUS_LIMIT ? UINT64_C(1) << (gpu - node->gpus.list) :
							   0;
}

static void add_device(struct gpu_access *access, struct gpu_device device, uint64_t gpu)
{
	for (size_t i = 0; i < access->device_count; i++)
		if (access->devices[i].major == device.major &&
		    access->devices[i].minor == device.minor)
			return;
	ARRAY_APPEND(access->devices, access->device_count,
		     (struct access_device){ device.major, device.minor, gpu });
}

static void add_devices(const struct node_snapshot *node, bool up, struct gpu_access *access)
{
	for_each_gpu(gpu, node)
		for (size_t i = 0; gpu_is_up(gpu) == up && i < gpu->reading.device_count; i++)
			add_device(access, gpu->reading.devices[i], bit_of(node, gpu));
}

static const char *allocated_uuid(const struct job *job, size_t index)
{
	return json_string_value(json_array_get(job->gpus.allocated, index));
}

const char *gpu_without_devices(const struct node_snapshot *node, const struct job *job)
{
	for (size_t i = 0; i < json_array_size(job->gpus.allocated); i++) {
		const struct gpu *gpu = gpu_find(&node->gpus, allocated_uuid(job, i));

		if (!gpu || !gpu->reading.device_count)
			return allocated_uuid(job, i);
	}
	return NULL;
}

/* Under Gpus=no alone, a job without GPUs fares as its owner does, also outside their slice. */
static uint64_t gpus_of(const struct node_snapshot *node, const struct gpu_access *access,
			const struct job *job)
{
	size_t count = json_array_size(job->gpus.allocated);
	uint64_t gpus = 0;

	if (!access->isolates)
		return count || gpu_access_exempts(access, job->uid) ? EVERY_GPU : 0;
	for (size_t i = 0; i < count; i++)
		gpus |= bit_of(node, gpu_find(&node->gpus, allocated_uuid(job, i)));
	return gpus;
}

static void add_job(const struct node_snapshot *node, const struct job *job,
		    struct gpu_access *access)
{
	struct access_job entry = { .id = job->id, .cgroup = job->group.cgroup };

	if (!job->source->is_launched || !job->group.cgroup || group_is_over(&job->group))
		return;
	entry.gpus = gpus_of(node, access, job);
	ARRAY_APPEND(access->jobs, access->job_count, entry);
	for_each_followed(followed, job)
		if (node->settings->follow_processes)
			ARRAY_APPEND(access->jobs, access->job_count,
				     (struct access_job){ job->id, followed->cgroup, entry.gpus,
							  followed->inode });
}

struct gpu_access access_wanted(const struct node_snapshot *node,
				const struct exemptions *exemptions, const struct job *only)
{
	struct gpu_access access = {
		.isolates = has_gpus(node) && node->settings->gpus.isolate,
		.denies_users = node_denies_users(node),
		.least_uid = node->settings->users.min_uid,
	};

	if (!gpu_access_is_restricted(&access))
		return access;
	for (size_t i = 0; access.denies_users && i < exemptions->count; i++)
		ARRAY_APPEND(access.exempt_uids, access.exempt_count, exemptions->uids[i]);
	/* After a reload of the driver, a GPU that has gone may have left its number to another. */
	add_devices(node, true, &access);
	add_devices(node, false, &access);
	if (only)
		add_job(node, only, &access);
	else
		for_each_job(job, node)
			add_job(node, job, &access);
	return access;
}
