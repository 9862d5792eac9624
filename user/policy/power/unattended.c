// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "policy/power/unattended.h"

#define NOTCHES 100

/* With every CPU and GPU that far up its range, and the CPUs that busy; both from 0 to 1. */
static double watts_at(const struct power_estimator *estimator,
		       const struct power_snapshot *snapshot, double speed, double load,
		       struct power_plan *ret)
{
	uint64_t *ret_khz = ret->ceilings_khz;
	struct power_terms terms = estimator_rest(estimator);
	struct power_estimate estimate;

	for (size_t i = 0; i < snapshot->policy_count; i++) {
		const struct power_policy *policy = &snapshot->policies[i];

		ret_khz[i] = NO_VALUE;
		if (policy->step_count > 0)
			ret_khz[i] = policy->table_khz[(size_t)(speed *
								(double)(policy->step_count - 1))];
		estimator_add(estimator, &terms, policy->cpus, load * policy->cpus, ret_khz[i]);
	}
	for (size_t i = 0; i < snapshot->gpu_count; i++) {
		const struct power_gpu *gpu = &snapshot->gpus[i];

		ret->gpu_limits_watts[i] = gpu->top_watts;
		if (gpu->least_watts < gpu->top_watts)
			ret->gpu_limits_watts[i] -=
				(1 - speed) * (gpu->top_watts - gpu->least_watts);
		terms.of[TERM_GPU] += power_gpu_most_watts(gpu, ret->gpu_limits_watts[i]);
	}
	estimate = estimator_predict(estimator, &terms);
	return estimate.watts + 2 * estimate.deviation;
}

static void deal_quotas(const struct power_rules *rules, const struct power_snapshot *snapshot,
			double load, struct power_limit *ret)
{
	double cpus = 0, wanted_cpus = 0;

	for (size_t i = 0; i < snapshot->policy_count; i++)
		cpus += snapshot->policies[i].cpus;
	for (size_t i = 0; i < snapshot->job_count; i++)
		wanted_cpus += snapshot->jobs[i].size_cpus;
	for (size_t i = 0; i < snapshot->job_count; i++) {
		const struct power_job *job = &snapshot->jobs[i];

		ret[i] = NO_POWER_LIMIT;
		if (job->may_throttle && load < 1 && wanted_cpus > load * cpus)
			ret[i].quota_cpus =
				MAX(job->size_cpus * load * cpus / wanted_cpus, rules->floor_cpus);
	}
}

double power_plan_unattended(const struct power_estimator *estimator,
			     const struct power_rules *rules, const struct power_snapshot *snapshot,
			     struct power_plan *ret)
{
	double load = 1, watts = NAN;

	for (int notch = 2 * NOTCHES; notch >= 0; notch--) {
		load = (double)MIN(notch, NOTCHES) / NOTCHES;
		watts = watts_at(estimator, snapshot, (double)MAX(notch - NOTCHES, 0) / NOTCHES,
				 load, ret);
		if (watts <= rules->cap_watts)
			break;
	}
	deal_quotas(rules, snapshot, load, ret->limits);
	return watts;
}
