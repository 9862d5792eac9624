/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* A node over one meter interval, as the cap and the energy split see it. */

#include <math.h>

#include "policy/power/gpu_draw.h"

#define NO_QUOTA INFINITY

/* CPUs that share a frequency. Those with no cpufreq driver make one policy with no table. */
struct power_policy {
	const uint64_t *table_khz; /* ascending */
	size_t step_count;
	unsigned cpus;
	bool one_core; /* they are the threads of one core */
	const struct power_policy *leader; /* which has taken its CPUs over; see pooling.h */
	size_t pool; /* policies among which some job moves are one pool; below policy_count */

	double busy_cpus;
	uint64_t khz; /* as read at the interval's end */
	uint64_t last_khz; /* at the end of the one before; 0: unknown */
	bool steered; /* its ceiling was changed as the interval began, and not since */
	uint64_t top_khz; /* the fastest that its jobs' requests allow */
	uint64_t ceiling_khz; /* the cap's, in force; NO_VALUE: none */
};

struct power_limit {
	double quota_cpus;
	bool frozen;
};

#define NO_POWER_LIMIT ((struct power_limit){ .quota_cpus = NO_QUOTA })

struct power_job {
	int64_t priority;
	size_t pool;
	double size_cpus; /* the most that it could use */
	double busy_cpus;
	bool may_throttle, may_freeze;
	struct power_limit limit; /* the cap's, in force */
	bool feeds_gpu; /* one that is not idle */
};

/* Its actuator is its power limit. */
struct power_gpu {
	struct gpu_draw draw;
	double least_watts, top_watts; /* that the cap may set; both INFINITY if it has no limit */
	double limit_watts; /* in force */
	bool stuck; /* no other can be set just now */
	const struct power_job *job; /* the highest that holds or uses it; NULL: none */
	bool shared; /* with others, so that stopping that job would not stop it */
};

/* Busy time that no job accounts for is the system's. */
struct power_snapshot {
	const struct power_policy *policies;
	size_t policy_count;
	const struct power_job *jobs;
	size_t job_count;
	double watts; /* NAN if the meter gave no reading */
	const struct power_gpu *gpus; /* those inside the cap */
	size_t gpu_count;
	double drift_cpus; /* from the mean load to the latest, if the meter may show only that */
};

static inline double power_gpus_watts(const struct power_snapshot *snapshot)
{
	double watts = 0;

	for (size_t i = 0; i < snapshot->gpu_count; i++)
		watts += snapshot->gpus[i].draw.watts;
	return watts;
}

static inline bool power_policy_is_flat_out(const struct power_policy *policy)
{
	return (double)policy->khz > 0.9 * (double)MIN(policy->ceiling_khz, policy->top_khz);
}

/* Idle jobs are neither slowed nor a reason to spare their CPUs. */
static inline bool power_job_is_active(const struct power_job *job)
{
	return job->busy_cpus >= 0.02 || job->limit.frozen || job->feeds_gpu ||
		job->busy_cpus >= job->limit.quota_cpus / 2;
}

/* One whose job the cap has frozen is only waiting. */
static inline bool power_gpu_is_idle(const struct power_gpu *gpu)
{
	return gpu->draw.idle && !(gpu->job && gpu->job->limit.frozen);
}

/* The most that it can draw under a planned limit. */
static inline double power_gpu_most_watts(const struct power_gpu *gpu, double planned_watts)
{
	if (isinf(gpu->limit_watts))
		return gpu->draw.settled_watts;
	return gpu->stuck ? gpu->limit_watts : planned_watts;
}
