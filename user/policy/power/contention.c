// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "policy/power/contention.h"

#define HEADROOM 1.03 /* over a job's load, which must be free to rise */
#define HIDDEN_DEMAND 3.0 /* the same, where something holds it back */
#define QUOTA_REACHED 0.9

struct pool {
	double cpus, busy_cpus;
	double jobs_cpus, sizes_cpus;
};

struct claim {
	const struct power_job *job;
	double cpus;
	double *quota_cpus;
};

/* By pool; in each the highest priority first; of equals, the one that asks least for its size. */
static int compare_claims(const void *left, const void *right)
{
	const struct claim *a = left, *b = right;
	double a_part = a->cpus / a->job->size_cpus, b_part = b->cpus / b->job->size_cpus;

	if (a->job->pool != b->job->pool)
		return a->job->pool > b->job->pool ? 1 : -1;
	if (a->job->priority != b->job->priority)
		return a->job->priority < b->job->priority ? 1 : -1;
	return (a_part > b_part) - (a_part < b_part);
}

static double claimed_cpus(const struct power_job *job, const struct pool *pool)
{
	double cpus = HEADROOM * job->busy_cpus + (1 - SATURATED) * pool->cpus;

	if (job->limit.frozen || job->busy_cpus > QUOTA_REACHED * job->limit.quota_cpus)
		return job->size_cpus;
	if (pool->busy_cpus > SATURATED * pool->cpus)
		cpus *= HIDDEN_DEMAND;
	return MIN(cpus, job->size_cpus);
}

/* Equals share by size, and one that wants less leaves it to the rest. Returns what they take. */
static double share_among_equals(struct claim *claims, size_t count, double room_cpus,
				 double floor_cpus, bool gives_way)
{
	double sizes_cpus = 0, taken_cpus = 0;

	for (size_t i = 0; i < count; i++)
		sizes_cpus += claims[i].job->size_cpus;
	for (struct claim *claim = claims; claim < claims + count; claim++) {
		double size_cpus = claim->job->size_cpus;
		double share_cpus =
			MAX((room_cpus - taken_cpus) * size_cpus / sizes_cpus, floor_cpus);

		if (gives_way && claim->job->may_throttle && share_cpus < size_cpus)
			*claim->quota_cpus = share_cpus;
		taken_cpus += MIN(claim->cpus, *claim->quota_cpus);
		sizes_cpus -= size_cpus;
	}
	return taken_cpus;
}

static void share_pool(const struct pool *pool, struct claim *claims, size_t count,
		       double floor_cpus)
{
	double room_cpus = pool->cpus - MAX(pool->busy_cpus - pool->jobs_cpus, 0), claims_cpus = 0;

	for (size_t i = 0; i < count; i++)
		claims_cpus += claims[i].cpus;
	if (pool->sizes_cpus <= pool->cpus || claims_cpus <= room_cpus)
		return;
	for (size_t first = 0, end = 0; first < count; first = end) {
		while (end < count && claims[end].job->priority == claims[first].job->priority)
			end++;
		room_cpus -= share_among_equals(&claims[first], end - first,
						room_cpus - floor_cpus * (double)(count - end),
						floor_cpus, first > 0);
	}
}

void contention_quotas(const struct power_snapshot *snapshot, double floor_cpus, double *ret_cpus)
{
	AUTO_FREE struct pool *pools = xcalloc(snapshot->policy_count, sizeof(*pools));
	AUTO_FREE struct claim *claims = xcalloc(snapshot->job_count, sizeof(*claims));
	size_t count = 0;

	for (size_t i = 0; i < snapshot->policy_count; i++) {
		pools[snapshot->policies[i].pool].cpus += snapshot->policies[i].cpus;
		pools[snapshot->policies[i].pool].busy_cpus += snapshot->policies[i].busy_cpus;
	}
	for (size_t i = 0; i < snapshot->job_count; i++) {
		const struct power_job *job = &snapshot->jobs[i];
		struct pool *pool = &pools[job->pool];

		ret_cpus[i] = NO_QUOTA;
		if (!power_job_is_active(job) || job->size_cpus <= 0)
			continue;
		pool->jobs_cpus += job->busy_cpus;
		pool->sizes_cpus += job->size_cpus;
		claims[count++] = (struct claim){ job, claimed_cpus(job, pool), &ret_cpus[i] };
	}
	qsort(claims, count, sizeof(*claims), compare_claims);
	for (size_t first = 0, end = 0; first < count; first = end) {
		while (end < count && claims[end].job->pool == claims[first].job->pool)
			end++;
		share_pool(&pools[claims[first].job->pool], &claims[first], end - first,
			   floor_cpus);
	}
}
