// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "sim/power_gpus.h"

#define KEPT_STEPS (3 * SIM_GPU_STEPS)
#define READING_DRIFT 0.07 /* of a step, each interval: so a reading finds 10 new ones, or 11 */
#define UTILIZATION_NOISE 0.03

struct sim_gpu sim_gpu_draw(struct random *random)
{
	double top_watts = 50 * (double)random_between(random, 5, 14);

	return (struct sim_gpu){
		.top_watts = top_watts,
		.least_watts = round(top_watts * random_real(random, 0.25, 0.5)),
		.rest_watts = top_watts * random_real(random, 0.07, 0.17),
		.regulation = random_real(random, 0.97, 1.01),
		.shows_mean = random_between(random, 0, 2) > 0,
		.late_steps = random_between(random, 0, 2),
		.job = SIM_NO_JOB,
	};
}

void sim_gpu_draw_work(struct sim_gpu *gpu, struct random *random)
{
	gpu->wanted_watts = gpu->top_watts * fmin(random_real(random, 0.5, 1.3), 1);
	gpu->concavity = random_real(random, 0.3, 0.6);
	gpu->hunger = random_between(random, 0, 1) ? random_real(random, 0.1, 0.5) : 0;
	gpu->ripple = random_real(random, 0, 0.06);
}

static double busy_watts(const struct sim_gpu *gpu, double limit_watts)
{
	return MIN(gpu->wanted_watts, gpu->regulation * limit_watts);
}

double sim_gpu_watts_at(const struct sim_gpu *gpu, double limit_watts, double duty)
{
	return gpu->rest_watts + duty * (busy_watts(gpu, limit_watts) - gpu->rest_watts);
}

double sim_gpu_speed(const struct sim_gpu *gpu, double limit_watts)
{
	return pow((busy_watts(gpu, limit_watts) - gpu->rest_watts) /
			   (busy_watts(gpu, gpu->top_watts) - gpu->rest_watts),
		   gpu->concavity);
}

static double mean_of(const double *steps, size_t count, size_t late)
{
	double sum = 0;

	for (size_t i = KEPT_STEPS - late - count; i < KEPT_STEPS - late; i++)
		sum += steps[i];
	return sum / (double)count;
}

/* The sensors see a quarter of each step, and the counter adds up what they see. */
static struct gpu_sensors read_sensors(struct sim_gpu *gpu, struct random *random)
{
	size_t late = gpu->late_steps, counted = SIM_GPU_STEPS + (gpu->clock_phase >= 1);
	double duty = mean_of(gpu->duties, SIM_GPU_STEPS, late);

	gpu->clock_phase = fmod(gpu->clock_phase, 1) + READING_DRIFT;
	if (duty > 0 && duty < 1)
		duty *= 1 + random_real(random, -UTILIZATION_NOISE, UTILIZATION_NOISE);
	return (struct gpu_sensors){
		.seconds = 1,
		.counted_watts = mean_of(gpu->sensed_watts, counted, late) * (double)counted /
			(SIM_GPU_STEPS + READING_DRIFT),
		.shown_watts =
			mean_of(gpu->sensed_watts, gpu->shows_mean ? SIM_GPU_STEPS : 1, late),
		.utilization = round(100 * MIN(duty, 1)) / 100,
		.limit_watts = gpu->limit_watts,
		.top_watts = gpu->top_watts,
		.limit_seconds = 1,
	};
}

/* A new limit takes one step to be written and to bite. */
struct gpu_sensors sim_gpu_run(struct sim_gpu *gpu, struct random *random, double limit_watts,
			       double duty)
{
	bool first = gpu->limit_watts == 0;
	double before_watts = gpu->limit_watts ?: limit_watts;

	gpu->limit_watts = floor(limit_watts);
	gpu->watts = gpu->work = 0;
	for (size_t i = 0; i < KEPT_STEPS; i++) {
		bool is_new = i >= KEPT_STEPS - SIM_GPU_STEPS;
		double limit = i == KEPT_STEPS - SIM_GPU_STEPS ? before_watts : gpu->limit_watts;
		double watts = sim_gpu_watts_at(gpu, limit, duty);

		if (!is_new && !first) {
			gpu->sensed_watts[i] = gpu->sensed_watts[i + SIM_GPU_STEPS];
			gpu->duties[i] = gpu->duties[i + SIM_GPU_STEPS];
			continue;
		}
		gpu->sensed_watts[i] = watts +
			(watts - gpu->rest_watts) * random_real(random, -gpu->ripple, gpu->ripple);
		gpu->duties[i] = duty;
		if (is_new) {
			gpu->watts += watts / SIM_GPU_STEPS;
			gpu->work +=
				duty > 0 ? duty * sim_gpu_speed(gpu, limit) / SIM_GPU_STEPS : 0;
		}
	}
	return read_sensors(gpu, random);
}
