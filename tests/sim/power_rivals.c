// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "sim/power_rivals.h"

#include "policy/power/admission.h"

#define UNIFORM_RAISE_BELOW 0.95
#define UNIFORM_GPU_STEPS 10

#define STRICT_RATIO 1000
#define PRIORITIES 3
#define GPU_NOTCHES 24 /* of a limit; it may share an interval between two */

struct outcome {
	double work, watts;
	double by_priority[PRIORITIES]; /* the work, unweighted */
};

static double worth(const struct sim_job *job, double ratio)
{
	double value = 1;

	for (int64_t i = 0; i < job->priority; i++)
		value *= ratio;
	return value;
}

double sim_weighted_work(const struct sim_node *node, double ratio)
{
	double work = 0;

	for (size_t i = 0; i < node->job_count; i++)
		work += worth(&node->jobs[i], ratio) * node->job_work[i];
	for (const struct sim_gpu *gpu = node->gpus; gpu < node->gpus + node->gpu_count; gpu++)
		if (gpu->job != SIM_NO_JOB)
			work += worth(&node->jobs[gpu->job], ratio) * gpu->worth * gpu->work;
	return work;
}

static struct outcome better(struct outcome one, struct outcome other, double price)
{
	return other.work - price * other.watts > one.work - price * one.watts ? other : one;
}

static void add(struct outcome *sum, double times, const struct outcome *part)
{
	sum->work += times * part->work;
	sum->watts += times * part->watts;
	for (size_t i = 0; i < PRIORITIES; i++)
		sum->by_priority[i] += times * part->by_priority[i];
}

static struct outcome scaled(struct outcome outcome, double times)
{
	struct outcome sum = { 0 };

	add(&sum, times, &outcome);
	return sum;
}

/* One pool at one step, if a watt costs `price`: each job its floor, then the best buys first. */
static struct outcome fill_pool(const struct sim_node *node, size_t index, size_t step,
				double price, double ratio)
{
	const struct sim_pool *pool = &node->pools[index];
	double speed = sim_speed(node, step), busy_cpus = pool->system_cpus;
	struct outcome sum = { .watts = pool->system_cpus * node->busy_watts[step] }, best;
	struct offer {
		double cpus, gain;
		struct outcome each;
	} offers[SIM_JOBS_LIMIT];
	size_t count = 0;

	for (const struct sim_job *job = node->jobs; job < node->jobs + node->job_count; job++) {
		double least = MIN(job->demand_cpus, SIM_FLOOR_CPUS);
		struct offer offer = { .cpus = job->demand_cpus - least };
		size_t place = count;

		if (job->pool != index)
			continue;
		offer.each = (struct outcome){ .work = worth(job, ratio) * speed,
					       .watts = job->intensity * node->busy_watts[step] };
		offer.each.by_priority[job->priority] = speed;
		offer.gain = offer.each.work - price * offer.each.watts;
		add(&sum, least, &offer.each);
		busy_cpus += least;
		for (count++; place > 0 && offers[place - 1].gain < offer.gain; place--)
			offers[place] = offers[place - 1];
		offers[place] = offer;
	}
	best = scaled(sum, sim_thread_share(node, pool, busy_cpus));
	/* Where cores are shared, it may pay to stop after any job, or when each core has a thread.
	 */
	for (size_t i = 0; i < count && offers[i].gain > 0; i++) {
		for (int threads = 1; threads <= 2; threads++) {
			double cpus =
				CLAMP(threads * pool->cpus / 2 - busy_cpus, 0, offers[i].cpus);

			add(&sum, cpus, &offers[i].each);
			offers[i].cpus -= cpus;
			busy_cpus += cpus;
			best = better(best, scaled(sum, sim_thread_share(node, pool, busy_cpus)),
				      price);
		}
	}
	best.watts += pool->cpus * node->clock_watts[step];
	return best;
}

/* It need not feed a GPU to keep it busy, and may starve any that a quota could. */
static struct outcome best_of_gpu(const struct sim_node *node, const struct sim_gpu *gpu,
				  double price, double ratio)
{
	struct outcome best = { .watts = node->gpu_gain * gpu->rest_watts };
	double duty = sim_gpu_demand(node, gpu);

	for (int notch = 0; duty > 0 && notch <= GPU_NOTCHES; notch++) {
		const struct sim_job *job = &node->jobs[gpu->job];
		double limit_watts = gpu->least_watts +
			(MAX(gpu->wanted_watts, gpu->least_watts) - gpu->least_watts) * notch /
				GPU_NOTCHES;
		double work = gpu->worth * duty * sim_gpu_speed(gpu, limit_watts);
		struct outcome here = {
			.work = worth(job, ratio) * work,
			.watts = node->gpu_gain * sim_gpu_watts_at(gpu, limit_watts, duty),
		};

		here.by_priority[job->priority] = work;
		best = notch == 0 && gpu->hunger == 0 ? here : better(best, here, price);
	}
	return best;
}

static struct outcome best_at_price(const struct sim_node *node, double price, double ratio)
{
	struct outcome sum = { .watts = node->rest_watts };

	for (size_t pool = 0; pool < node->pool_count; pool++) {
		struct outcome best = fill_pool(node, pool, 0, price, ratio);

		for (size_t step = 1; step < node->step_count; step++)
			best = better(best, fill_pool(node, pool, step, price, ratio), price);
		add(&sum, 1, &best);
	}
	for (size_t i = 0; i < node->gpu_count; i++) {
		struct outcome best = best_of_gpu(node, &node->gpus[i], price, ratio);

		add(&sum, 1, &best);
	}
	return sum;
}

/* Walks the concave hull of work against watts until two neighbouring corners bracket the cap. */
static struct outcome best_under(const struct sim_node *node, double cap_watts, double ratio)
{
	struct outcome over = best_at_price(node, 0, ratio),
		       under = best_at_price(node, 1e13, ratio);

	if (over.watts <= cap_watts)
		return over;
	if (under.watts >= cap_watts)
		return under;
	for (;;) {
		double price = (over.work - under.work) / (over.watts - under.watts);
		struct outcome corner = best_at_price(node, price, ratio);

		if (corner.work - under.work - price * (corner.watts - under.watts) <
		    1e-9 * over.work) {
			double part = (cap_watts - under.watts) / (over.watts - under.watts);

			under = scaled(under, 1 - part);
			add(&under, part, &over);
			return under;
		}
		if (corner.watts > cap_watts)
			over = corner;
		else
			under = corner;
	}
}

double sim_oracle_work(const struct sim_node *node, double cap_watts, double ratio)
{
	return best_under(node, cap_watts, ratio).work;
}

double sim_strict_oracle_work(const struct sim_node *node, double cap_watts, double ratio)
{
	struct outcome best = best_under(node, cap_watts, STRICT_RATIO);
	double work = 0;

	for (size_t i = PRIORITIES; i-- > 0;)
		work = ratio * work + best.by_priority[i];
	return work;
}

static void step_gpus(struct sim_node *node, double cap_watts, double watts)
{
	double steps = cap_watts == 0 ? UNIFORM_GPU_STEPS :
		watts > cap_watts     ? -1 :
					watts < UNIFORM_RAISE_BELOW * cap_watts;

	for (size_t i = 0; i < node->gpu_count; i++) {
		const struct sim_gpu *gpu = &node->gpus[i];
		double step_watts = (gpu->top_watts - gpu->least_watts) / UNIFORM_GPU_STEPS;

		node->gpu_limits_watts[i] = CLAMP(node->gpu_limits_watts[i] + steps * step_watts,
						  gpu->least_watts, gpu->top_watts);
	}
}

void sim_uniform_steer(struct sim_node *node, double cap_watts)
{
	size_t step = sim_step(node, node->ceilings_khz[0]);
	double watts = node->snapshot.watts +
		(node->meter_misses_gpus ? power_gpus_watts(&node->snapshot) : 0);

	step_gpus(node, cap_watts, watts);
	if (cap_watts == 0)
		step = node->step_count - 1;
	else if (watts > cap_watts && step > 0)
		step--;
	else if (watts < UNIFORM_RAISE_BELOW * cap_watts && step + 1 < node->step_count)
		step++;
	for (size_t i = 0; i < node->snapshot.policy_count; i++)
		node->ceilings_khz[i] = node->table_khz[step];
}

static bool table_has_room(const struct sim_node *node, double cpus, double cap_watts)
{
	struct power_node entry = node->layout;
	struct power_model model = { &entry, 1, true };
	struct power_request request = { .cap_mw = watts_to_mw(cap_watts),
					 .cpus = MIN(cpus, (double)entry.cores) };
	struct power_admission admission;
	struct error error;
	size_t culprit;

	entry.selected = true;
	return power_admit(&model, &request, &admission, &culprit, &error) == 0 && admission.admit;
}

/* What the table leaves out: the GPUs at rest, and at their top for these jobs. */
static double gpus_watts(const struct sim_node *node, const bool *running, size_t newcomer)
{
	double watts = 0;

	for (const struct sim_gpu *gpu = node->gpus; gpu < node->gpus + node->gpu_count; gpu++)
		watts += gpu->job != SIM_NO_JOB && (running[gpu->job] || gpu->job == newcomer) ?
			gpu->top_watts :
			gpu->rest_watts;
	return watts;
}

void sim_admission_steer(struct sim_node *node, double cap_watts, bool *running)
{
	double cpus = 0;

	for (size_t i = 0; i < node->job_count; i++) {
		running[i] &= node->jobs[i].demand_cpus > 0;
		cpus += running[i] ? node->jobs[i].size_cpus : 0;
	}
	for (int64_t priority = 2; priority >= 0; priority--) {
		for (size_t i = 0; i < node->job_count; i++) {
			const struct sim_job *job = &node->jobs[i];

			if (job->priority == priority && !running[i] && job->demand_cpus > 0 &&
			    table_has_room(
				    node, cpus + job->size_cpus,
				    cap_watts > 0 ?
					    MAX(cap_watts - gpus_watts(node, running, i), 1) :
					    0)) {
				running[i] = true;
				cpus += job->size_cpus;
			}
			node->limits[i].frozen = !running[i];
		}
	}
}
