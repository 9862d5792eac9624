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

static void draw_curve(struct sim_node *node, unsigned cpus)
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

void sim_node_draw(struct sim_node *node, uint64_t seed)
{
	struct random *random = &node->random;
	unsigned cpus;

	*node = (struct sim_node){ .random = { seed } };
	cpus = 2 * (unsigned)lround(exp2(random_real(random, 0, 7)));
	/* A policy is a CPU, a core of two, or a socket. */
	node->cpus_per_policy =
		one_in(random, 5) ? cpus / 2 : (unsigned)random_between(random, 1, 2);
	draw_curve(node, cpus);
	draw_jobs(node, cpus);
	node->has_layout = !one_in(random, 3);
	node->meter_noise = random_real(random, 0, METER_NOISE);
	node->meter_lag = random_between(random, 0, METER_LAG_LIMIT);
	sim_node_prepare(node, MODEL_ERROR);
}

/* Rest, the slow end and the fast end are each wrong by their own amount. */
static void misdescribe(struct sim_node *node, unsigned cpus, double model_error)
{
	double errors[3];

	for (size_t i = 0; i < ARRAY_SIZE(errors); i++)
		errors[i] = 1 + random_real(&node->random, -model_error, model_error);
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
			watts_to_mw(cpus * (node->busy_watts[i] + node->clock_watts[i]) * error);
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
				.pool = pool,
				.top_khz = node->table_khz[node->step_count - 1],
				.ceiling_khz = NO_VALUE,
			};
		}
	}
	for (size_t i = 0; i < node->job_count; i++)
		node->limits[i] = NO_POWER_LIMIT;
	node->snapshot = (struct power_snapshot){ node->seen_policies, count, node->seen_jobs,
						  node->job_count, NAN };
	misdescribe(node, count * node->cpus_per_policy, model_error);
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

static double uniform_watts(const struct sim_node *node, size_t step, double quota_cpus)
{
	struct power_limit limits[SIM_JOBS_LIMIT];
	double cpus[SIM_JOBS_LIMIT] = { 0 }, watts = node->rest_watts;

	for (size_t i = 0; i < SIM_JOBS_LIMIT; i++)
		limits[i] = (struct power_limit){ .quota_cpus = quota_cpus };
	for (size_t i = 0; i < node->pool_count; i++) {
		share_pool(node, i, limits, cpus);
		watts += node->pools[i].cpus * node->clock_watts[step] +
			node->pools[i].system_cpus * node->busy_watts[step];
	}
	for (size_t i = 0; i < node->job_count; i++)
		watts += cpus[i] * node->jobs[i].intensity * node->busy_watts[step];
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

static double read_meter(struct sim_node *node)
{
	size_t size = ARRAY_SIZE(node->recent_watts), now = node->intervals++;
	double noise = node->noise_is_normal ? random_normal(&node->random) :
					       random_real(&node->random, -1, 1);

	node->recent_watts[now % size] = node->watts;
	return node->recent_watts[subtract_or_zero(now, node->meter_lag) % size] *
		(1 + node->meter_noise * noise);
}

/* How much of a load falls on the policy that is in this place in the line for it. */
static double load_on(const struct sim_node *node, const struct sim_pool *pool, size_t place,
		      double cpus)
{
	if (!node->packs_load)
		return cpus / (double)pool->policy_count;
	return CLAMP(cpus - (double)(place * node->cpus_per_policy), 0, node->cpus_per_policy);
}

static size_t governed_step(const struct sim_node *node, double busy_cpus, uint64_t ceiling_khz)
{
	double wanted_khz =
		GOVERNOR_HEADROOM * busy_cpus * (double)node->table_khz[node->step_count - 1];
	size_t step = power_node_step(&node->layout, ceiling_khz);

	while (node->has_governor && step > 0 && (double)node->table_khz[step - 1] >= wanted_khz)
		step--;
	return step;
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
	policy->last_khz = policy->khz;
	policy->steered = policy->ceiling_khz != node->ceilings_khz[index];
	policy->ceiling_khz = node->ceilings_khz[index];
	policy->khz = node->table_khz[seen];
	policy->busy_cpus = busy_cpus;
	return step;
}

/* Jobs fill a pool from one end, and the system from the other. */
void sim_node_run_interval(struct sim_node *node)
{
	double cpus[SIM_JOBS_LIMIT] = { 0 }, jobs_cpus[SIM_POOLS_LIMIT] = { 0 };
	double cpu_watts[SIM_POOLS_LIMIT] = { 0 }, speed[SIM_POOLS_LIMIT] = { 0 };

	for (size_t i = 0; i < node->pool_count; i++)
		jobs_cpus[i] = share_pool(node, i, node->limits, cpus) - node->pools[i].system_cpus;
	node->watts = node->rest_watts;
	for (size_t i = 0; i < node->snapshot.policy_count; i++) {
		const struct power_policy *policy = &node->seen_policies[i];
		const struct sim_pool *pool = &node->pools[policy->pool];
		size_t place = (i + node->first_seat) % pool->policy_count;
		double jobs = load_on(node, pool, place, jobs_cpus[policy->pool]);
		double system =
			load_on(node, pool, pool->policy_count - 1 - place, pool->system_cpus);
		double part = jobs > 0 ? jobs / jobs_cpus[policy->pool] : 0;
		size_t step = run_policy(node, i, jobs + system);

		cpu_watts[policy->pool] += part * node->busy_watts[step];
		speed[policy->pool] +=
			part * (double)node->table_khz[step] / (double)policy->top_khz;
		node->watts +=
			policy->cpus * node->clock_watts[step] + system * node->busy_watts[step];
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
			.busy_cpus = cpus[i],
			.may_throttle = true,
			.limit = node->limits[i],
		};
	}
	node->snapshot.watts = read_meter(node);
}

void sim_ballast_steer(struct sim_ballast *ballast, struct sim_node *node, double cap_watts)
{
	struct power_rules rules = { cap_watts, SIM_FLOOR_CPUS };
	struct power_plan plan = { node->ceilings_khz, node->limits };

	for (size_t i = 0; i < node->job_count; i++)
		node->seen_jobs[i].may_freeze = ballast->may_freeze;
	ballast->estimator.layout = node->has_layout ? &node->layout : NULL;
	estimator_observe(&ballast->estimator, &node->snapshot);
	ballast->verdict = power_control(&ballast->controller, &ballast->estimator, &rules,
					 &node->snapshot, &plan);
	if (ballast->verdict.probing)
		estimator_doubt(&ballast->estimator);
	if (ballast->verdict.useless)
		estimator_forget(&ballast->estimator);
}
