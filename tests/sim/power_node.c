// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "sim/power_node.h"

#define MODEL_ERROR 0.3
#define METER_NOISE 0.02
#define GOVERNOR_HEADROOM 1.25

static double random_normal(struct random *random)
{
	return sqrt(-2 * log(1 - random_real(random, 0, 1))) *
		cos(random_real(random, 0, 2 * M_PI));
}

static bool one_in(struct random *random, int odds)
{
	return random_between(random, 1, odds) == 1;
}

/* The top entry goes on along the same curve, to 15 to 40% above base. */
static void add_turbo(struct sim_node *node, double fixed_watts, double exponent, bool own_entry)
{
	size_t base = node->step_count - 1, top = base + own_entry;
	double ratio = random_real(&node->random, 1.15, 1.4), cost = pow(ratio, exponent);

	node->step_count = top + 1;
	node->turbo_khz = llround(ratio * (double)node->table_khz[base]);
	node->table_khz[top] = node->table_khz[base] + (own_entry ? 1000 : 0);
	node->busy_watts[top] = fixed_watts + cost * (node->busy_watts[base] - fixed_watts);
	node->clock_watts[top] = cost * node->clock_watts[base];
	node->hides_turbo = own_entry && one_in(&node->random, 2);
}

static void draw_curve(struct sim_node *node, unsigned cpus, enum sim_hardship hardships)
{
	struct random *random = &node->random;
	double cpu_watts = random_real(random, 3, 15), exponent = random_real(random, 1.8, 3.2);
	double fixed = random_real(random, 0.05, 0.2), clock = random_real(random, 0, 0.12);
	uint64_t slowest_khz = random_between(random, 8, 14) * 100000;
	uint64_t fastest_khz = random_between(random, 24, 38) * 100000;
	size_t pstate_steps = (fastest_khz - slowest_khz) / 100000 + 1;

	node->step_count = one_in(random, 2) ? pstate_steps : (size_t)random_between(random, 4, 12);
	if (one_in(random, 10))
		node->step_count = 1;
	node->rest_watts = cpus * cpu_watts * random_real(random, 0.15, 0.9);
	for (size_t i = 0; i < node->step_count; i++) {
		double speed =
			node->step_count > 1 ? (double)i / (double)(node->step_count - 1) : 1;
		double ratio;

		node->table_khz[i] =
			slowest_khz + llround(speed * (double)(fastest_khz - slowest_khz));
		ratio = (double)node->table_khz[i] / (double)fastest_khz;
		node->busy_watts[i] = cpu_watts * (fixed + (1 - fixed) * pow(ratio, exponent));
		node->clock_watts[i] = i > 0 ? cpu_watts * clock * pow(speed, exponent) : 0;
	}
	if (node->step_count > 1 && hardships & (SIM_INTEL_TURBO | SIM_AMD_BOOST))
		add_turbo(node, cpu_watts * fixed, exponent, hardships & SIM_INTEL_TURBO);
}

static void add_job(struct sim_node *node, size_t pool, double size_cpus)
{
	struct sim_job *job = &node->jobs[node->job_count++];

	*job = (struct sim_job){ .pool = pool, .size_cpus = size_cpus };
	job->priority = random_between(&node->random, 0, 2);
	job->intensity = random_real(&node->random, 0.85, 1.15);
}

/* Some jobs have policies of their own, and the others share the rest. */
static void draw_jobs(struct sim_node *node, unsigned cpus)
{
	struct random *random = &node->random;
	int64_t shared = cpus / node->cpus_per_policy, own_pools = random_between(random, 0, 3);
	int64_t sharers = random_between(random, 1, 6), shared_cpus;

	for (node->pool_count = 1; own_pools-- > 0 && shared > 1; node->pool_count++) {
		int64_t own = random_between(random, 1, shared / 2);

		node->pools[node->pool_count].policy_count = own;
		add_job(node, node->pool_count, (double)(own * node->cpus_per_policy));
		shared -= own;
	}
	node->pools[0].policy_count = shared;
	shared_cpus = shared * node->cpus_per_policy;
	node->pools[0].system_cpus = random_real(random, 0, 0.02) * (double)shared_cpus;
	for (int64_t i = 0; i < sharers; i++)
		add_job(node, 0,
			(double)random_between(random, 1,
					       CLAMP(3 * shared_cpus / sharers, 1, shared_cpus)));
}

/* Rest, the slow end and the fast end are each wrong by their own amount. */
static void misdescribe(struct sim_node *node, double model_error, bool wholly)
{
	unsigned cpus = node->snapshot.policy_count * node->cpus_per_policy;
	double errors[3], share = sim_thread_share(node, node->pools, node->pools[0].cpus);

	for (size_t i = 0; i < ARRAY_SIZE(errors); i++) {
		double error = random_real(&node->random, -model_error, model_error);

		errors[i] = 1 + (wholly ? copysign(model_error, error) : error);
	}
	node->layout = (struct power_node){
		.idle_mw = watts_to_mw(node->rest_watts * errors[0]),
		.cores = cpus,
		.step_count = node->step_count,
		.step_khz = node->table_khz,
		.step_mw = node->layout_step_mw,
	};
	for (size_t i = 0; i < node->step_count; i++) {
		double error = errors[1] +
			(errors[2] - errors[1]) * (double)i / (double)MAX(node->step_count - 1, 1);

		node->layout.max_mw = node->layout_step_mw[i] = node->layout.idle_mw +
			watts_to_mw(cpus * (share * node->busy_watts[i] + node->clock_watts[i]) *
				    error);
	}
}

void sim_node_prepare(struct sim_node *node, double model_error)
{
	size_t count = 0;

	for (size_t pool = 0; pool < node->pool_count; pool++) {
		node->pools[pool].cpus =
			(double)(node->pools[pool].policy_count * node->cpus_per_policy);
		for (size_t i = 0; i < node->pools[pool].policy_count; i++, count++) {
			node->ceilings_khz[count] = NO_VALUE;
			node->seen_policies[count] = (struct power_policy){
				.table_khz = node->table_khz,
				.step_count = node->step_count > 1 ? node->step_count : 0,
				.cpus = node->cpus_per_policy,
				.one_core = node->sibling_share > 0 && node->step_count > 1,
				.pool = pool,
				.top_khz = node->table_khz[node->step_count - 1],
				.ceiling_khz = NO_VALUE,
			};
		}
	}
	for (size_t i = 0; i < node->job_count; i++)
		node->limits[i] = NO_POWER_LIMIT;
	node->snapshot = (struct power_snapshot){ node->seen_policies, count, node->seen_jobs,
						  node->job_count, .watts = NAN };
	misdescribe(node, model_error, false);
}

/* The layout is from a data sheet, which ends at the base frequency. */
static void leave_turbo_out_of_layout(struct sim_node *node, bool own_entry)
{
	struct power_node *layout = &node->layout;
	size_t top = node->step_count - 1;
	double ratio = (double)node->table_khz[top] / (double)node->turbo_khz;

	if (own_entry)
		layout->step_count--;
	else
		layout->step_mw[top] =
			MAX(layout->step_mw[top - 1],
			    layout->idle_mw +
				    llround(ratio * ratio *
					    (double)(layout->max_mw - layout->idle_mw)));
	layout->max_mw = layout->step_mw[layout->step_count - 1];
}

/* Each belongs to some job, or one in eight to none. A job's GPUs all do the same work. */
static void draw_gpus(struct sim_node *node, size_t count, bool meter_misses_them)
{
	struct random *random = &node->random;
	struct sim_gpu model = sim_gpu_draw(random), by_job[SIM_JOBS_LIMIT];
	size_t users = random_between(random, 1, (int64_t)MIN(node->job_count, count));

	for (size_t i = 0; i < users; i++) {
		by_job[i] = model;
		by_job[i].job = node->job_count - 1 - i;
		sim_gpu_draw_work(&by_job[i], random);
	}
	for (size_t i = 0; i < count; i++) {
		struct sim_gpu *gpu = &node->gpus[i];

		*gpu = by_job[random_between(random, 0, (int64_t)users - 1)];
		if (one_in(random, 8))
			gpu->job = SIM_NO_JOB;
		gpu->clock_phase = random_real(random, 0, 1);
		gpu->worth =
			(gpu->top_watts - gpu->rest_watts) / node->busy_watts[node->step_count - 1];
		node->gpu_limits_watts[i] = gpu->top_watts;
	}
	node->snapshot.gpus = node->seen_gpus;
	node->snapshot.gpu_count = node->gpu_count = count;
	node->meter_misses_gpus = meter_misses_them;
	node->gpu_gain = meter_misses_them ? 1 : random_real(random, 1, 1.12);
	node->meter_skew = random_real(random, 0, 0.3);
	/* A meter of the CPUs is RAPL, which is never late. */
	if (meter_misses_them) {
		node->meter_lag = 0;
		node->meter_skew = 0;
	}
}

void sim_node_draw(struct sim_node *node, uint64_t seed, enum sim_hardship hardships)
{
	struct random *random = &node->random;
	size_t gpus = hardships & SIM_8_GPUS ? 8 : hardships & SIM_4_GPUS ? 4 : 0;
	unsigned cpus;

	*node = (struct sim_node){ .random = { seed } };
	cpus = 2 * (unsigned)lround(exp2(random_real(random, gpus ? 3 : 0, gpus ? 6 : 7)));
	/* A policy is a CPU, a core of two, or a socket. */
	node->cpus_per_policy =
		one_in(random, 5) ? cpus / 2 : (unsigned)random_between(random, 1, 2);
	if (hardships & SIM_SHARED_CORES) {
		node->cpus_per_policy = 2;
		node->sibling_share = random_real(random, 0.15, 0.4);
	}
	draw_curve(node, cpus, hardships);
	draw_jobs(node, cpus);
	node->has_layout = !one_in(random, 3) || hardships & SIM_WRONG_MODEL;
	node->meter_noise = random_real(random, 0, METER_NOISE);
	node->meter_lag = random_between(random, 0, METER_LAG_LIMIT);
	sim_node_prepare(node, MODEL_ERROR);
	if (hardships & SIM_WRONG_MODEL)
		misdescribe(node, MODEL_ERROR, true);
	if (node->turbo_khz && one_in(random, 2))
		leave_turbo_out_of_layout(node, hardships & SIM_INTEL_TURBO);
	if (hardships & SIM_SLOW_METER)
		node->meter_window = random_between(random, 2, SIM_HISTORY - METER_LAG_LIMIT);
	if (gpus > 0)
		draw_gpus(node, gpus, hardships & SIM_CPU_METER);
}

size_t sim_step(const struct sim_node *node, uint64_t khz)
{
	size_t step = node->step_count - 1;

	while (step > 0 && node->table_khz[step - 1] >= khz)
		step--;
	return step;
}

static uint64_t real_khz(const struct sim_node *node, size_t step)
{
	return node->turbo_khz && step == node->step_count - 1 ? node->turbo_khz :
								 node->table_khz[step];
}

double sim_speed(const struct sim_node *node, size_t step)
{
	return (double)real_khz(node, step) / (double)real_khz(node, node->step_count - 1);
}

/* The scheduler gives a core its second thread only when every core has one. */
double sim_thread_share(const struct sim_node *node, const struct sim_pool *pool, double busy_cpus)
{
	double cores = pool->cpus / 2;

	if (node->sibling_share == 0 || busy_cpus <= cores)
		return 1;
	return (cores + node->sibling_share * (busy_cpus - cores)) / busy_cpus;
}

/* Jobs that want more than their pool has get it in proportion. Returns the pool's busy CPUs. */
static double share_pool(const struct sim_node *node, size_t index,
			 const struct power_limit *limits, double *ret_cpus)
{
	const struct sim_pool *pool = &node->pools[index];
	double wanted = 0, room = pool->cpus - pool->system_cpus;

	for (size_t i = 0; i < node->job_count; i++) {
		if (node->jobs[i].pool != index)
			continue;
		ret_cpus[i] =
			limits[i].frozen ? 0 : MIN(node->jobs[i].demand_cpus, limits[i].quota_cpus);
		wanted += ret_cpus[i];
	}
	for (size_t i = 0; i < node->job_count && wanted > room; i++)
		if (node->jobs[i].pool == index)
			ret_cpus[i] *= room / wanted;
	return pool->system_cpus + MIN(wanted, room);
}

double sim_gpu_demand(const struct sim_node *node, const struct sim_gpu *gpu)
{
	const struct sim_job *job = &node->jobs[gpu->job == SIM_NO_JOB ? 0 : gpu->job];

	return gpu->job == SIM_NO_JOB ? 0 : job->demand_cpus / job->size_cpus;
}

/* With its job getting that much done on its CPUs. */
static double gpu_duty(const struct sim_node *node, const struct sim_gpu *gpu, double cpu_work)
{
	double demand = sim_gpu_demand(node, gpu);

	if (demand == 0 || cpu_work == 0)
		return 0;
	return gpu->hunger > 0 ?
		MIN(demand, cpu_work / (gpu->hunger * node->jobs[gpu->job].size_cpus)) :
		demand;
}

static double uniform_watts(const struct sim_node *node, size_t step, double quota_cpus)
{
	struct power_limit limits[SIM_JOBS_LIMIT];
	double cpus[SIM_JOBS_LIMIT] = { 0 }, shares[SIM_POOLS_LIMIT] = { 0 };
	double watts = node->rest_watts;

	for (size_t i = 0; i < SIM_JOBS_LIMIT; i++)
		limits[i] = (struct power_limit){ .quota_cpus = quota_cpus };
	for (size_t i = 0; i < node->pool_count; i++) {
		shares[i] =
			sim_thread_share(node, &node->pools[i], share_pool(node, i, limits, cpus));
		watts += node->pools[i].cpus * node->clock_watts[step] +
			shares[i] * node->pools[i].system_cpus * node->busy_watts[step];
	}
	for (size_t i = 0; i < node->job_count; i++)
		watts += shares[node->jobs[i].pool] * cpus[i] * node->jobs[i].intensity *
			node->busy_watts[step];
	for (const struct sim_gpu *gpu = node->gpus; gpu < node->gpus + node->gpu_count; gpu++)
		watts += node->gpu_gain *
			sim_gpu_watts_at(gpu,
					 quota_cpus == NO_QUOTA ? gpu->top_watts : gpu->least_watts,
					 sim_gpu_demand(node, gpu));
	return watts;
}

double sim_node_floor_watts(const struct sim_node *node)
{
	return uniform_watts(node, 0, SIM_FLOOR_CPUS);
}

double sim_node_free_watts(const struct sim_node *node)
{
	return uniform_watts(node, node->step_count - 1, NO_QUOTA);
}

static double read_meter(struct sim_node *node, double watts)
{
	size_t now = node->intervals++, window = MAX(node->meter_window, 1);
	double sum = 0;
	double noise = node->noise_is_normal ? random_normal(&node->random) :
					       random_real(&node->random, -1, 1);

	node->recent_watts[now % SIM_HISTORY] =
		watts + (now > 0 ? node->meter_skew * (node->last_watts - watts) : 0);
	node->last_watts = watts;
	for (size_t age = node->meter_lag; age < node->meter_lag + window; age++)
		sum += node->recent_watts[subtract_or_zero(now, age) % SIM_HISTORY];
	return sum / (double)window * (1 + node->meter_noise * noise);
}

/* How much of a load falls on the policy that is in this place in the line for it. */
static double load_on(const struct sim_node *node, const struct sim_pool *pool, size_t place,
		      double cpus)
{
	if (!node->packs_load)
		return cpus / (double)pool->policy_count;
	if (node->sibling_share > 0)
		return CLAMP(cpus - (double)place, 0, 1) +
			CLAMP(cpus - (double)(pool->policy_count + place), 0, 1);
	return CLAMP(cpus - (double)(place * node->cpus_per_policy), 0, node->cpus_per_policy);
}

static size_t governed_step(const struct sim_node *node, double busy_cpus, uint64_t ceiling_khz)
{
	double wanted_khz =
		GOVERNOR_HEADROOM * busy_cpus * (double)node->table_khz[node->step_count - 1];
	size_t step = sim_step(node, ceiling_khz);

	while (node->has_governor && step > 0 && (double)node->table_khz[step - 1] >= wanted_khz)
		step--;
	return step;
}

static double read_load(struct sim_node *node, double busy_cpus, double most_cpus)
{
	if (node->load_noise == 0)
		return busy_cpus;
	return fmin(fmax(busy_cpus + node->load_noise * random_real(&node->random, -1, 1), 0),
		    most_cpus);
}

/* Returns the step that it ran at, which need not be the one that is read. */
static size_t run_policy(struct sim_node *node, size_t index, double busy_cpus)
{
	struct power_policy *policy = &node->seen_policies[index];
	size_t step = governed_step(node, busy_cpus, node->ceilings_khz[index]), seen = step;

	if (node->stray_odds > 0 && busy_cpus < 1 &&
	    random_real(&node->random, 0, 1) < node->stray_odds)
		seen = governed_step(node, random_real(&node->random, 0, 1),
				     node->ceilings_khz[index]);
	if (node->spurt_odds > 0 && busy_cpus < 1 &&
	    random_real(&node->random, 0, 1) < node->spurt_odds)
		step = MIN(step + 1, sim_step(node, node->ceilings_khz[index]));
	policy->last_khz = policy->khz;
	policy->steered = policy->ceiling_khz != node->ceilings_khz[index];
	policy->ceiling_khz = node->ceilings_khz[index];
	policy->khz = node->hides_turbo ? node->table_khz[seen] : real_khz(node, seen);
	policy->busy_cpus = read_load(node, busy_cpus, policy->cpus);
	return step;
}

/* Returns what they add to the node's watts. */
static double run_gpus(struct sim_node *node)
{
	double watts = 0;

	for (size_t i = 0; i < node->gpu_count; i++) {
		struct sim_gpu *gpu = &node->gpus[i];
		struct power_gpu *seen = &node->seen_gpus[i];
		bool has_job = gpu->job != SIM_NO_JOB;
		struct gpu_sensors sample =
			sim_gpu_run(gpu, &node->random, node->gpu_limits_watts[i],
				    gpu_duty(node, gpu, has_job ? node->job_work[gpu->job] : 0));

		sample.quota_cpus = has_job ? node->limits[gpu->job].quota_cpus : NO_QUOTA;
		gpu_draw_observe(&seen->draw, &sample, node->meter_misses_gpus);
		seen->least_watts = gpu->least_watts;
		seen->top_watts = gpu->top_watts;
		seen->limit_watts = sample.limit_watts;
		seen->job = has_job ? &node->seen_jobs[gpu->job] : NULL;
		if (has_job)
			node->seen_jobs[gpu->job].feeds_gpu |= !seen->draw.idle;
		watts += node->gpu_gain * gpu->watts;
	}
	return watts;
}

/* Jobs fill a pool from one end, and the system from the other. */
void sim_node_run_interval(struct sim_node *node)
{
	double cpus[SIM_JOBS_LIMIT] = { 0 }, jobs_cpus[SIM_POOLS_LIMIT] = { 0 };
	double cpu_watts[SIM_POOLS_LIMIT] = { 0 }, speed[SIM_POOLS_LIMIT] = { 0 };
	double shares[SIM_POOLS_LIMIT] = { 0 }, gpu_watts;

	for (size_t i = 0; i < node->pool_count; i++) {
		double busy_cpus = share_pool(node, i, node->limits, cpus);

		jobs_cpus[i] = busy_cpus - node->pools[i].system_cpus;
		shares[i] = sim_thread_share(node, &node->pools[i], busy_cpus);
	}
	node->watts = node->rest_watts;
	for (size_t i = 0; i < node->snapshot.policy_count; i++) {
		const struct power_policy *policy = &node->seen_policies[i];
		const struct sim_pool *pool = &node->pools[policy->pool];
		size_t place = (i + node->first_seat) % pool->policy_count;
		double jobs = load_on(node, pool, place, jobs_cpus[policy->pool]);
		double system =
			load_on(node, pool, pool->policy_count - 1 - place, pool->system_cpus);
		double share = shares[policy->pool];
		double part = jobs > 0 ? share * jobs / jobs_cpus[policy->pool] : 0;
		size_t step = run_policy(node, i, jobs + system);

		cpu_watts[policy->pool] += part * node->busy_watts[step];
		speed[policy->pool] += part * sim_speed(node, step);
		node->watts += policy->cpus * node->clock_watts[step] +
			share * system * node->busy_watts[step];
	}
	for (size_t i = 0; i < node->job_count; i++) {
		const struct sim_job *job = &node->jobs[i];

		node->job_watts[i] = cpus[i] * job->intensity * cpu_watts[job->pool];
		node->job_work[i] = cpus[i] * speed[job->pool];
		node->watts += node->job_watts[i];
		node->seen_jobs[i] = (struct power_job){
			.priority = job->priority,
			.pool = job->pool,
			.size_cpus = job->size_cpus,
			.busy_cpus = read_load(node, cpus[i], INFINITY),
			.may_throttle = true,
			.limit = node->limits[i],
		};
	}
	gpu_watts = run_gpus(node);
	node->snapshot.watts =
		read_meter(node, node->watts + (node->meter_misses_gpus ? 0 : gpu_watts));
	node->watts += gpu_watts;
}

void sim_ballast_steer(struct sim_ballast *ballast, struct sim_node *node, double cap_watts)
{
	struct power_rules rules = { cap_watts, SIM_FLOOR_CPUS, ballast->may_probe };
	struct power_plan plan = { node->ceilings_khz, node->limits, node->gpu_limits_watts };
	struct power_snapshot snapshot = node->snapshot;

	for (size_t i = 0; i < node->job_count; i++)
		node->seen_jobs[i].may_freeze = ballast->may_freeze;
	ballast->estimator.layout = node->has_layout ? &node->layout : NULL;
	ballast->estimator.meter_sees_gpus = node->gpu_count > 0 && !node->meter_misses_gpus;
	estimator_observe(&ballast->estimator, &snapshot);
	if (node->meter_misses_gpus)
		snapshot.watts += power_gpus_watts(&snapshot);
	ballast->verdict =
		power_control(&ballast->controller, &ballast->estimator, &rules, &snapshot, &plan);
	if (ballast->verdict.probing)
		estimator_doubt(&ballast->estimator);
	if (ballast->verdict.useless)
		estimator_forget(&ballast->estimator);
}
