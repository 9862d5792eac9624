// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* When a victim's GPU memory may go to host memory, and when it may come back. */

#include "agent/control/gpus.h"
#include "apply/gpu_control.h"
#include "base/units.h"

bool job_may_checkpoint(const struct node_snapshot *node, struct job *job)
{
	const struct gpu_checkpoint *checkpoint = &job->gpus.checkpoint;

	if (!job->source->is_launched || !job->gpus.allocated || !group_is_live(&job->group) ||
	    !queue_of(node->settings, job)->gpu_checkpoint || job_is_checkpointed(job) ||
	    checkpoint->damaged || node->now_ns < checkpoint->refused_until_ns)
		return false;
	/* It would have to be thawed for the copy, and all of it frozen afterwards. */
	for_each_group(group, job)
		if (group_is_active(group) &&
		    (group->holds & ~HOLD_PREEMPTION ||
		     (group->step != WHOLE_JOB && step_of(group)->protect)))
			return false;
	return true;
}

static json_t *entry_for(json_t *processes, const struct gpu_owner *owner)
{
	json_t *entry;
	size_t i;

	json_array_foreach(processes, i, entry)
		if (json_get_u64(entry, "pid") == owner->pid)
			return entry;
	entry = json_add_object(processes);
	json_put_u64(entry, "pid", owner->pid);
	json_put_u64(entry, "start_ticks", owner->start_ticks);
	json_object_set_new(entry, "memory_bytes", json_object());
	return entry;
}

/* Returns what is wrong with the GPU, or NULL. */
static const char *add_processes(json_t *processes, const struct gpu *gpu, const struct job *job,
				 bool is_its_own)
{
	const struct gpu_reading *reading = &gpu->reading;

	if (is_its_own && (reading->vendor != VENDOR_NVIDIA || reading->mig))
		return "cannot be checkpointed";
	if (is_its_own && (!gpu_is_up(gpu) || !reading->processes_known))
		return "cannot be read";
	for (size_t i = 0; i < reading->process_count; i++) {
		const struct gpu_process *process = &reading->processes[i];

		if (gpu->owners[i].job != job->id)
			continue;
		if (!is_its_own)
			return "is not its own, and it uses that too";
		if (process->memory_bytes == NO_VALUE || process->graphics_only)
			return "has a process that draws, or whose memory is unknown";
		json_put_u64(json_object_get(entry_for(processes, &gpu->owners[i]), "memory_bytes"),
			     reading->uuid, process->memory_bytes);
	}
	return NULL;
}

json_t *checkpoint_processes(const struct node_snapshot *node, struct job *job,
			     struct error *ret_reason)
{
	gpu_set own = gpus_named(node, job->gpus.allocated);
	AUTO_JSON json_t *processes = json_array();
	uint64_t bytes, room_bytes = job->gpus.checkpoint.room_bytes;

	for_each_gpu(gpu, node) {
		const char *fault = add_processes(processes, gpu, job, own & gpu_bit(node, gpu));

		if (fault) {
			error_format(ret_reason, "GPU %" PRIu64 " %s", gpu->reading.index, fault);
			return NULL;
		}
	}
	bytes = gpu_checkpoint_bytes(processes);
	if (bytes > MIN(room_bytes, node->memory.available_bytes))
		error_format(
			ret_reason, "its %s of GPU memory would not fit in the %s that %s free",
			format_size(bytes).text,
			format_size(MIN(room_bytes, node->memory.available_bytes)).text,
			room_bytes < node->memory.available_bytes ? "the limit around it leaves" :
								    "the node has");
	else
		return TAKE_PTR(processes);
	return NULL;
}

void checkpoint_plan(struct job *job, json_t *processes)
{
	job->gpus.checkpoint.processes = processes;
	job->gpus.checkpoint.anon_after_bytes =
		known_bytes(job_main_step(job)->group.usage.anon_bytes) +
		gpu_checkpoint_bytes(processes);
}

void checkpoint_begin(const struct node_snapshot *node, struct job *job)
{
	struct gpu_checkpoint *checkpoint = &job->gpus.checkpoint;
	struct error unused;

	*checkpoint =
		(struct gpu_checkpoint){ CHECKPOINT_LOCKING, .room_bytes = checkpoint->room_bytes,
					 .was_preempted = step_is_preempted(job_main_step(job)) };
	checkpoint_plan(job, checkpoint_processes(node, job, &unused));
}

void checkpoint_begin_restore(const struct node_snapshot *node, struct job *job,
			      struct actions *actions)
{
	if (job->gpus.checkpoint.state != CHECKPOINT_SAVED)
		return;
	job->gpus.checkpoint.state = CHECKPOINT_RESTORING;
	job->gpus.since_ns = job->gpus.accounted_ns = node->now_ns;
	act(actions, (struct action){ DO_SAVE, .group = &job->group });
}

static uint64_t bytes_on(const struct job *job, const struct gpu *gpu)
{
	const json_t *processes = job->gpus.checkpoint.processes;
	uint64_t bytes = 0;

	for (size_t i = 0; i < json_array_size(processes); i++)
		bytes += json_get_int(json_object_get(json_array_get(processes, i), "memory_bytes"),
				      gpu->reading.uuid);
	return bytes;
}

static uint64_t own_bytes_on(const struct job *job, const struct gpu *gpu)
{
	uint64_t bytes = 0;

	for (size_t i = 0; i < gpu->reading.process_count; i++)
		if (gpu->owners[i].job == job->id)
			bytes += known_bytes(gpu->reading.processes[i].memory_bytes);
	return bytes;
}

gpu_set gpus_not_left(const struct node_snapshot *node, const struct job *job)
{
	gpu_set set = 0;

	for_each_gpu(gpu, node)
		for (size_t i = 0; i < gpu->reading.process_count; i++)
			if (gpu->owners[i].job == job->id && gpu_process_is_stray(node, gpu, i))
				set |= gpu_bit(node, gpu);
	return set & gpus_named(node, job->gpus.allocated);
}

static const char *obstacle_on(const struct node_snapshot *node, struct gpu_claims claims,
			       const struct job *job, const struct gpu *gpu)
{
	const struct gpu_reading *reading = &gpu->reading;

	if (!(claims.usable & gpu_bit(node, gpu)) || reading->memory_bytes == NO_VALUE ||
	    reading->memory_total_bytes == NO_VALUE)
		return "cannot be read";
	if (claims.held & gpu_bit(node, gpu))
		return "another job holds";
	/* Some of it may be back already. The helper judges that exactly, just before the copy. */
	if (subtract_or_zero(reading->memory_total_bytes + own_bytes_on(job, gpu),
			     reading->memory_bytes) < bytes_on(job, gpu))
		return "lacks the free memory";
	/* A stop may have restored two jobs to it, and each would wait for the other to leave. */
	if (own_bytes_on(job, gpu) > 0)
		return NULL;
	for (size_t i = 0; i < reading->process_count; i++)
		if (gpu->owners[i].job != job->id && gpu_process_is_stray(node, gpu, i))
			return "a process outside any allocation uses";
	return NULL;
}

bool job_is_held_by_a_person(const struct job *job)
{
	for_each_step(step, job)
		if ((step->group.holds | job->group.holds) & (HOLD_OWNER | HOLD_ADMINISTRATOR))
			return true;
	return false;
}

bool checkpoint_can_return(const struct node_snapshot *node, const struct job *job,
			   struct error *ret_reason)
{
	gpu_set own = gpus_named(node, job->gpus.allocated);
	struct gpu_claims claims = gpu_claims(node);

	error_format(ret_reason, "waits for ballast resume, before its GPU memory is restored");
	if (job_is_held_by_a_person(job))
		return false;
	for_each_gpu(gpu, node) {
		const char *obstacle =
			own & gpu_bit(node, gpu) ? obstacle_on(node, claims, job, gpu) : NULL;

		if (obstacle) {
			error_format(ret_reason, "waits for its own GPU %" PRIu64 ", which %s",
				     gpu->reading.index, obstacle);
			return false;
		}
	}
	error_format(ret_reason, "waits for its own GPUs, which are not ready for its memory");
	return gpu_set_count(own) == json_array_size(job->gpus.allocated) &&
		node->now_ns >= job->gpus.checkpoint.due_ns;
}
