/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* What the scenarios about measuring and allocating GPUs share. */

#include "agent/node/gpus.h"
#include "agent/node/parts.h"
#include "agent/scenario.h"

static inline void start_with_gpus(unsigned count, const char *settings)
{
	add_gpus(count);
	start_agent(settings);
	pass_seconds(1);
}

static inline const json_t *gpu_record(size_t index)
{
	return json_array_get(look("gpus"), index);
}

static inline double figure(const char *job, const char *field)
{
	return json_get_real(look("show job=%s", job), field);
}

#define assert_state(index, state) \
	assert_string_equal(json_get_text(gpu_record(index), "state"), state)
#define assert_gpus(job, uuids) assert_job(job, "gpus", uuids)

static inline struct sim_process *start_slurm_task(unsigned job, const char *gpus)
{
	struct sim_process *task = start_slurm_step(job, "batch", ALICE);
	const char *variables = sim_text("SLURM_JOB_ID=%u%cSLURM_JOB_GPUS=%s", job, 0, gpus);

	write_bytes(sim_text("/proc/%d/environ", task->pid), variables,
		    strlen(variables) + 1 + strlen(strchr(variables, 0) + 1));
	pass_seconds(2);
	return task;
}
