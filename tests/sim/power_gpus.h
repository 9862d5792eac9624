/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* A simulated GPU: what it draws and does under a limit, and what its sensors say of that. */

#include "policy/power/gpu_draw.h"
#include "support/testing.h"

#define SIM_GPUS_LIMIT 8
#define SIM_NO_JOB SIZE_MAX
#define SIM_GPU_STEPS 10 /* of its sensors, in an interval of 1 s */

struct sim_gpu {
	/* The hardware. */
	double rest_watts, least_watts, top_watts;
	double regulation; /* it holds itself at this share of its limit */
	bool shows_mean; /* its sensor shows the last second; or else only its last step */
	size_t late_steps; /* by which its sensors trail it */
	double clock_phase; /* of the sensors' steps, against the agent's readings */

	/* Its work. */
	size_t job;
	double wanted_watts; /* while a kernel runs, with no limit */
	double concavity; /* its speed goes with this power of its watts over rest */
	double hunger; /* the share of its job's CPUs that keeps it busy; 0: next to none */
	double ripple; /* how much a quarter of a step may differ from the whole */
	double worth; /* in CPUs */

	/* The last interval. */
	double limit_watts, watts, work;
	double sensed_watts[3 * SIM_GPU_STEPS], duties[3 * SIM_GPU_STEPS]; /* the newest last */
};

struct sim_gpu sim_gpu_draw(struct random *random);
void sim_gpu_draw_work(struct sim_gpu *gpu, struct random *random);

/* `duty` is the share of the time for which it has a kernel to run. */
double sim_gpu_watts_at(const struct sim_gpu *gpu, double limit_watts, double duty);
double sim_gpu_speed(const struct sim_gpu *gpu, double limit_watts);

struct gpu_sensors sim_gpu_run(struct sim_gpu *gpu, struct random *random, double limit_watts,
			       double duty);
