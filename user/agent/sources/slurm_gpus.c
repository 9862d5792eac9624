// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Which GPUs Slurm has given a job. Only its tasks' environment says. */

#include "agent/control/gpus.h"
#include "agent/core/work.h"
#include "agent/sources/slurm.h"
#include "base/file.h"
#include "measure/cgroup_list.h"

#define ENVIRONMENT_LIMIT_BYTES (2 * MIB)
#define PROCESSES_READ 16
#define LOOKS_AT_A_STEP 10 /* the extern step never has a task */

/* Each step that is due, in one piece of work. */
struct looks {
	struct look {
		uint64_t job, step;
		char *cgroup;
		bool found_task;
		uint64_t ids;
	} * list;
	size_t count;
};

static void read_environment(pid_t pid, struct look *look)
{
	AUTO_FREE char *path = xasprintf("/proc/%d/environ", pid), *text = NULL;
	size_t size = 0;

	if (file_read(path, ENVIRONMENT_LIMIT_BYTES, &text, &size) < 0)
		return;
	for (const char *variable = text; variable < text + size;
	     variable += strlen(variable) + 1) {
		look->found_task |= skip_prefix(variable, "SLURM_JOB_ID=") != NULL;
		look->ids |= gpu_ids_parse(skip_prefix(variable, "SLURM_JOB_GPUS=")	     ?:
						   skip_prefix(variable, "SLURM_STEP_GPUS=") ?:
											       "");
	}
}

/* On a thread, since the read waits for the process's memory. */
static int read_environments(void *data, struct error *error)
{
	struct looks *looks = data;

	for (struct look *look = looks->list; look < looks->list + looks->count; look++) {
		AUTO_FREE pid_t *pids = NULL;
		size_t count = cgroup_list_processes(look->cgroup, &pids);

		for (size_t i = 0; i < MIN(count, PROCESSES_READ) && !look->found_task; i++)
			read_environment(pids[i], look);
	}
	return 0;
}

static void free_looks(void *data)
{
	AUTO_FREE struct looks *looks = data;

	for (size_t i = 0; i < looks->count; i++)
		free(looks->list[i].cgroup);
	free(looks->list);
}

static bool has_id(uint64_t ids, uint64_t id)
{
	return id < GPUS_LIMIT && ids & GPU_BIT(id);
}

static void resolve(struct agent *agent, struct job *job)
{
	const struct node_snapshot *node = snapshot(agent);
	uint64_t ids = slurm_facts(job)->gpu_ids;
	gpu_set by_index = 0, by_device = 0, whole = 0, own;
	gpu_set opened = gpus_named(node, job->gpus.opened);

	for_each_gpu(gpu, node) {
		const struct gpu_reading *reading = &gpu->reading;
		bool has_minor = reading->vendor == VENDOR_NVIDIA && reading->device_count > 0;

		whole |= reading->mig ? 0 : gpu_bit(node, gpu);
		by_index |= has_id(ids, reading->index) ? gpu_bit(node, gpu) : 0;
		by_device |= has_id(ids, has_minor ? reading->devices[0].minor : reading->index) ?
			gpu_bit(node, gpu) :
			0;
	}
	own = slurm_gpus_resolve(by_index, by_device, opened);
	job->gpus.allocation_unsure = own != by_index && own != by_device;
	/* Slurm numbers MIG's instances too, which leaves only the count of any use. */
	if (gpu_set_count(whole) < node->gpus.count) {
		job->gpus.allocation_unsure = gpu_set_count(opened) < gpu_set_count(ids);
		own = job->gpus.allocation_unsure ? whole : ids ? whole & opened : 0;
	}
	if (own == gpus_named(node, job->gpus.allocated))
		return;
	json_decref(job->gpus.allocated);
	job->gpus.allocated = gpu_uuids(node, own);
	if (!job->gpus.accounted_ns)
		job->gpus.since_ns = job->gpus.accounted_ns = node->now_ns;
	job_mark_unsaved(job);
	agent->notify->capacity_changed(agent);
}

static void on_read(struct agent *agent, void *owner, void *data, int r, const struct error *error)
{
	const struct looks *looks = data;

	for (const struct look *look = looks->list; look < looks->list + looks->count; look++) {
		struct job *job = job_find_id(agent->jobs, look->job);
		struct step *step = job ? job_find_step(job, look->step) : NULL;

		if (!step || !look->found_task || !group_is_live(&job->group))
			continue;
		step->seen.gpu_looks = LOOKS_AT_A_STEP;
		slurm_facts(job)->gpu_ids |= look->ids;
		job->gpus.allocation_pending = false;
		resolve(agent, job);
	}
}

void slurm_follow_gpus(struct agent *agent, const struct job_source *source, struct work **slot)
{
	static const struct work_steps steps = { LANE_OTHER, read_environments, on_read,
						 free_looks };
	struct looks looks = {};

	if (agent->node->gpus.count == 0 || *slot)
		return;
	for_each_busy_job(job, agent) {
		if (job->source != source || !group_is_live(&job->group))
			continue;
		resolve(agent, job);
		job->gpus.allocation_pending = false;
		for_each_step(step, job) {
			if (!group_is_live(&step->group) || step->seen.gpu_looks >= LOOKS_AT_A_STEP)
				continue;
			step->seen.gpu_looks++;
			job->gpus.allocation_pending = true;
			ARRAY_APPEND(looks.list, looks.count,
				     (struct look){ job->id, step->group.step,
						    .cgroup = xstrdup(step->group.cgroup) });
		}
	}
	if (looks.count > 0)
		work_start(agent, slot, &steps, NULL,
			   memcpy(xmalloc(sizeof(looks)), &looks, sizeof(looks)));
}
