/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/*
 * GPUs on the made-up node, and ballast-gpu in front of them. GPU 0 is "GPU-a", and each has the
 * next one's minor number. The first half are near the first half of the CPUs. Each has 16G, draws
 * 50 W at rest and 400 W flat out, and takes a limit from 100 to 400 W.
 */

#include "agent/node/node.h"

#define SIM_GPUS_LIMIT 8
#define SIM_GPU_MIB 16384

struct sim_gpu {
	const char *uuid;
	unsigned minor;
	uint64_t limit_mw;
	double joules;
	uint64_t unlisted_mib; /* in use by no process that the driver lists */
	bool lost, mig;
	bool no_utilization, no_counter, no_watts, no_processes, refuses_limits;
	bool is_amd;
};

extern struct sim_gpu sim_gpus[SIM_GPUS_LIMIT];

/* Those that end in _at name a request, such as "read" or "checkpoint". */
struct sim_gpu_faults {
	const char *trouble; /* NVML cannot be initialised, so the helper says this and exits */
	const char *hangs_at; /* until this is cleared */
	const char *crashes_at, *fails_at;
	const struct sim_process *unsupported; /* its lock is refused */
};

extern struct sim_gpu_faults gpu_faults;

/* After boot(). */
void add_gpus(unsigned count);

/* From now on it has that much of the GPU's memory, and while it can run, keeps the GPU that busy.
 */
void use_gpu(struct sim_process *process, unsigned gpu, uint64_t mib, double utilization);
void leave_gpu(struct sim_process *process, unsigned gpu);
void draw_on_gpu(struct sim_process *process, unsigned gpu, uint64_t mib);

/* "running", "locked" or "checkpointed". */
const char *cuda_state(const struct sim_process *process);
uint64_t gpu_memory_mib(unsigned gpu);
double gpu_watts(unsigned gpu);
double sim_gpu_watts(void); /* of them all */

/* For helpers.c. NULL: it does not answer yet. With *ret_exits, the helper then ends. */
json_t *sim_gpu_answer(const json_t *request, bool *ret_exits);
void sim_gpus_follow_time(void);
void sim_gpus_clear(void);
