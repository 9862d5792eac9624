// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "policy/power/energy.h"

/* Work is never free, even where the meter cannot see it. */
#define LEAST_SHARE_OF_ASSUMED 0.02

struct pool_cost {
	double busy_cpus, watts;
	double job_cpus;
};

double power_cpu_watts(const struct power_estimator *estimator, uint64_t khz)
{
	return MAX(estimator_busy_watts(estimator, khz),
		   LEAST_SHARE_OF_ASSUMED * estimator->curve.cpu_watts);
}

/* A late meter shows what the GPUs drew a while ago. */
static double gpus_part(const struct power_estimator *estimator,
			const struct power_snapshot *snapshot)
{
	if (!estimator->meter_sees_gpus)
		return power_gpus_watts(snapshot);
	return CLAMP(estimator_metered_gpu_watts(estimator), 0, snapshot->watts);
}

struct power_split power_split(const struct power_estimator *estimator,
			       const struct power_snapshot *snapshot, double *ret_job_watts)
{
	AUTO_FREE struct pool_cost *pools = xcalloc(snapshot->policy_count, sizeof(*pools));
	struct power_terms rest = estimator_rest(estimator);
	double rest_watts = MAX(estimator_weigh(estimator, &rest).watts, 0);
	double clock_watts = 0, busy_watts = 0, total, scale;
	struct power_split split = { .gpu_watts = gpus_part(estimator, snapshot) };

	for (size_t i = 0; i < snapshot->policy_count; i++) {
		const struct power_policy *policy = &snapshot->policies[i];
		double watts = policy->busy_cpus * power_cpu_watts(estimator, policy->khz);

		pools[policy->pool].busy_cpus += policy->busy_cpus;
		pools[policy->pool].watts += watts;
		busy_watts += watts;
		clock_watts += MAX(policy->cpus - policy->busy_cpus, 0) *
			estimator_clock_watts(estimator, policy->khz);
	}
	/* The model gives the proportions, and the meter the total. */
	total = rest_watts + clock_watts + busy_watts;
	scale = total > 0 ? (snapshot->watts - split.gpu_watts) / total : 0;
	split.rest_watts = scale * rest_watts;
	split.system_watts = scale * busy_watts;
	split.idle_watts = snapshot->watts - split.system_watts;

	for (size_t i = 0; i < snapshot->job_count; i++)
		pools[snapshot->jobs[i].pool].job_cpus += snapshot->jobs[i].busy_cpus;
	for (size_t i = 0; i < snapshot->job_count; i++) {
		const struct power_job *job = &snapshot->jobs[i];
		const struct pool_cost *pool = &pools[job->pool];
		/* The two counts are not read at one instant, so the jobs' may be the larger. */
		double pool_cpus = MAX(pool->busy_cpus, pool->job_cpus);

		ret_job_watts[i] =
			pool_cpus > 0 ? scale * pool->watts * job->busy_cpus / pool_cpus : 0;
		split.system_watts -= ret_job_watts[i];
	}
	split.system_watts = MAX(split.system_watts, 0);
	return split;
}

/* What a CPU-second would cost now, which must be known even while nothing runs. */
static double mean_rate(const struct power_estimator *estimator,
			const struct power_snapshot *snapshot)
{
	double watts = 0, weights = 0;

	for (size_t i = 0; i < snapshot->policy_count; i++) {
		const struct power_policy *policy = &snapshot->policies[i];
		double weight = policy->busy_cpus + 0.001 * policy->cpus;

		watts += weight * power_cpu_watts(estimator, policy->khz);
		weights += weight;
	}
	return weights > 0 ? watts / weights : 0;
}

void energy_add_interval(struct energy_totals *totals, const struct power_estimator *estimator,
			 const struct power_snapshot *snapshot, struct power_split *split,
			 const double *job_watts, double seconds)
{
	double from_system;

	totals->joules_per_cpu_second = mean_rate(estimator, snapshot);
	for (size_t i = 0; i < snapshot->job_count; i++)
		totals->jobs_joules += job_watts[i] * seconds;
	/* The last moments of jobs that have ended look like the system's in this interval. */
	from_system = MIN(totals->settled_joules, split->system_watts * seconds);
	split->system_watts -= from_system / seconds;
	totals->joules += snapshot->watts * seconds;
	totals->jobs_joules += totals->settled_joules;
	totals->system_joules += split->system_watts * seconds;
	totals->idle_joules += split->idle_watts * seconds - (totals->settled_joules - from_system);
	totals->settled_joules = 0;
}
