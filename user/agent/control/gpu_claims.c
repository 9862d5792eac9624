// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Which GPUs are taken, and by whom. */

#include "agent/control/gpus.h"

/* A process that /proc lacks has just exited, unless the driver goes on listing it. */
#define READINGS_TO_EXIT 3

/* With no list of processes, this much memory in use shows that there is one. */
#define OCCUPIED_PARTS 10

gpu_set gpus_named(const struct node_snapshot *node, const json_t *uuids)
{
	gpu_set set = 0;

	for (size_t i = 0; i < json_array_size(uuids); i++) {
		const struct gpu *gpu =
			gpu_find(&node->gpus, json_string_value(json_array_get(uuids, i)));

		set |= gpu ? gpu_bit(node, gpu) : 0;
	}
	return set;
}

json_t *gpu_uuids(const struct node_snapshot *node, gpu_set set)
{
	json_t *uuids = set ? json_array() : NULL;

	for_each_gpu(gpu, node)
		if (set & gpu_bit(node, gpu))
			json_array_append_new(uuids, json_string(gpu->reading.uuid));
	return uuids;
}

bool job_holds_gpus(const struct node_snapshot *node, const struct job *job)
{
	const struct gpu_checkpoint *checkpoint = &job->gpus.checkpoint;

	if (!job->gpus.allocated || !job->group.cgroup || group_is_over(&job->group))
		return false;
	return checkpoint->state != CHECKPOINT_SAVED || job->group.freeze_began_ns ||
		node->gpus.reports < checkpoint->awaited_reports;
}

struct job *gpu_holder(const struct node_snapshot *node, const struct gpu *gpu)
{
	for_each_busy_job(job, node)
		if (job_holds_gpus(node, job) &&
		    gpus_named(node, job->gpus.allocated) & gpu_bit(node, gpu))
			return job;
	return NULL;
}

bool gpu_process_is_stray(const struct node_snapshot *node, const struct gpu *gpu, size_t index)
{
	const struct gpu_process *process = &gpu->reading.processes[index];
	const struct gpu_owner *owner = &gpu->owners[index];
	const struct job *job = job_find_id(node->jobs, owner->job);

	if (gpu_process_is_negligible(process->graphics_only, process->memory_bytes,
				      gpu->reading.memory_total_bytes))
		return false;
	if (owner->times_missing > 0)
		return owner->times_missing >= READINGS_TO_EXIT;
	if (!job)
		return !owner->job;
	/* It has gone with its job since the reading. */
	if (group_is_over(&job->group))
		return false;
	if (!(gpus_named(node, job->gpus.allocated) & gpu_bit(node, gpu)))
		return true;
	return !job_holds_gpus(node, job) && process->memory_bytes != 0;
}

static bool has_stray(const struct node_snapshot *node, const struct gpu *gpu, bool held)
{
	const struct gpu_reading *reading = &gpu->reading;

	if (!reading->processes_known)
		return !held && reading->memory_bytes != NO_VALUE &&
			reading->memory_bytes > reading->memory_total_bytes / OCCUPIED_PARTS;
	for (size_t i = 0; i < reading->process_count; i++)
		if (gpu_process_is_stray(node, gpu, i))
			return true;
	return false;
}

struct gpu_claims gpu_claims(const struct node_snapshot *node)
{
	struct gpu_claims claims = {};

	if (node->gpus.count == 0)
		return claims;
	for_each_busy_job(job, node) {
		if (job_holds_gpus(node, job))
			claims.held |= gpus_named(node, job->gpus.allocated);
		else if (job_is_checkpointed(job))
			claims.awaited |= gpus_named(node, job->gpus.allocated);
	}
	for_each_gpu(gpu, node) {
		gpu_set bit = gpu_bit(node, gpu);

		claims.usable |= gpu_is_up(gpu) && !gpu->reading.mig ? bit : 0;
		claims.strayed |= has_stray(node, gpu, claims.held & bit) ? bit : 0;
	}
	return claims;
}

const char *gpu_state_name(const struct node_snapshot *node, struct gpu_claims claims,
			   const struct gpu *gpu)
{
	if (!gpu_is_up(gpu))
		return gpu_is_lost(&node->gpus, gpu) ? "lost" : "unknown";
	if (gpu->reading.mig)
		return "mig";
	if (claims.held & gpu_bit(node, gpu))
		return "allocated";
	return claims.strayed & gpu_bit(node, gpu) ? "stray" : "free";
}
