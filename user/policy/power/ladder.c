// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "policy/power/ladder.h"

#include "policy/power/contention.h"

#define RISING_CPUS 0.25 /* a policy that is this busy is the first to get more load */
#define SEATED_CPUS 0.75 /* a policy that is this busy has a thread that keeps to it */
#define UNSEATED_CPUS 0.1 /* with a hundredth of the jobs' load: the counts differ by this much */
#define SPARE_WORTH 0.15 /* of what the pool's busy CPUs draw */

struct ladder_pool {
	double cpus, busy_cpus;
	double system_cpus;
	double foreseen_cpus;
	double slowest_speed; /* at its lowest frequency, over its highest */
	double khz, foreseen_khz; /* summed over the CPUs that its jobs use; only with GPUs */
	size_t level; /* of its highest active job */
	double seated_cpus, seated_watts; /* the load of the policies where threads stay */
	double spare_watts; /* what the others would draw */
};

/* Members of a level take each whole step in turn, so that the level moves finely. */
struct ladder_seat {
	size_t level; /* for a job, 0 if it is idle */
	double turn; /* between 0 and 1 */
	bool spare; /* a policy that the jobs of its pool could use, but do not */
};

struct power_plan power_plan_new(const struct power_snapshot *snapshot)
{
	return (struct power_plan){ xcalloc(snapshot->policy_count, sizeof(uint64_t)),
				    xcalloc(snapshot->job_count, sizeof(struct power_limit)),
				    xcalloc(snapshot->gpu_count, sizeof(double)) };
}

void power_plan_free(struct power_plan *plan)
{
	free(plan->ceilings_khz);
	free(plan->limits);
	free(plan->gpu_limits_watts);
}

void power_plan_loosen_nothing(const struct power_snapshot *snapshot, struct power_plan *plan)
{
	for (size_t i = 0; i < snapshot->policy_count; i++)
		plan->ceilings_khz[i] =
			MIN(plan->ceilings_khz[i], snapshot->policies[i].ceiling_khz);
	for (size_t i = 0; i < snapshot->job_count; i++) {
		struct power_limit held = snapshot->jobs[i].limit;

		plan->limits[i].quota_cpus = MIN(plan->limits[i].quota_cpus, held.quota_cpus);
		plan->limits[i].frozen |= held.frozen;
	}
	for (size_t i = 0; i < snapshot->gpu_count; i++)
		plan->gpu_limits_watts[i] =
			MIN(plan->gpu_limits_watts[i], snapshot->gpus[i].limit_watts);
}

static int compare_priorities(const void *left, const void *right)
{
	int64_t a = *(const int64_t *)left, b = *(const int64_t *)right;

	return (a > b) - (a < b);
}

static void list_priorities(struct ladder *ladder)
{
	const struct power_snapshot *snapshot = ladder->snapshot;
	int64_t *priorities = xcalloc(snapshot->job_count, sizeof(int64_t));
	size_t count = 0, distinct = 0;

	for (size_t i = 0; i < snapshot->job_count; i++)
		if (power_job_is_active(&snapshot->jobs[i]))
			priorities[count++] = snapshot->jobs[i].priority;
	qsort(priorities, count, sizeof(int64_t), compare_priorities);
	for (size_t i = 0; i < count; i++)
		if (distinct == 0 || priorities[distinct - 1] != priorities[i])
			priorities[distinct++] = priorities[i];
	ladder->priorities = priorities;
	ladder->level_count = distinct + 1;
}

/* The first level whose priority is not below this one. */
static size_t level_of(const struct ladder *ladder, int64_t priority)
{
	return 1 +
		LOWER_BOUND(i, subtract_or_zero(ladder->level_count, 1),
			    ladder->priorities[i] < priority);
}

static void take_turns(struct ladder_seat *seats, size_t count, size_t level_count)
{
	AUTO_FREE size_t *members = xcalloc(2 * level_count, sizeof(size_t));

	for (size_t i = 0; i < count; i++)
		seats[i].turn = (double)members[2 * seats[i].level + seats[i].spare]++ + 0.5;
	for (size_t i = 0; i < count; i++)
		seats[i].turn /= (double)members[2 * seats[i].level + seats[i].spare];
}

/*
 * Spare policies are slowed before the rest of their pool. A thread that moves to one crawls until
 * the next reading, so there are none unless the jobs keep to their CPUs and the others draw much.
 */
static void find_spares(struct ladder *ladder, const struct power_estimator *estimator)
{
	const struct power_snapshot *snapshot = ladder->snapshot;

	for (size_t i = 0; i < snapshot->policy_count; i++) {
		const struct power_policy *policy = &snapshot->policies[i];
		struct ladder_pool *pool = &ladder->pools[policy->pool];
		uint64_t khz = ladder->wanted_khz[i];
		double watts = policy->busy_cpus * estimator_busy_watts(estimator, khz) +
			(policy->cpus - policy->busy_cpus) * estimator_clock_watts(estimator, khz);

		if (policy->busy_cpus < SEATED_CPUS) {
			pool->spare_watts += watts;
		} else {
			pool->seated_cpus += policy->busy_cpus;
			pool->seated_watts += watts;
		}
	}
	for (size_t i = 0; i < snapshot->policy_count; i++) {
		const struct power_policy *policy = &snapshot->policies[i];
		const struct ladder_pool *pool = &ladder->pools[policy->pool];
		double jobs_cpus = pool->busy_cpus - pool->system_cpus;

		ladder->policy_seats[i].spare = policy->busy_cpus < SEATED_CPUS &&
			pool->level > 0 &&
			pool->seated_cpus > MAX(0.99 * jobs_cpus - UNSEATED_CPUS, 0) &&
			pool->spare_watts > SPARE_WORTH * pool->seated_watts;
	}
}

void ladder_build(struct ladder *ladder, const struct power_estimator *estimator)
{
	const struct power_snapshot *snapshot = ladder->snapshot;

	list_priorities(ladder);
	ladder->open_levels = ladder->level_count;
	ladder->levels = xcalloc(ladder->level_count, sizeof(struct ladder_level));
	ladder->pools = xcalloc(snapshot->policy_count, sizeof(struct ladder_pool));
	ladder->policy_seats = xcalloc(snapshot->policy_count, sizeof(struct ladder_seat));
	ladder->job_seats = xcalloc(snapshot->job_count, sizeof(struct ladder_seat));
	for (size_t i = 0; i < snapshot->job_count; i++) {
		const struct power_job *job = &snapshot->jobs[i];
		struct ladder_pool *pool = &ladder->pools[job->pool];

		if (!power_job_is_active(job))
			continue;
		ladder->job_seats[i].level = level_of(ladder, job->priority);
		pool->level = MAX(pool->level, ladder->job_seats[i].level);
		pool->system_cpus -= job->busy_cpus;
	}
	for (size_t i = 0; i < snapshot->policy_count; i++) {
		const struct power_policy *policy = &snapshot->policies[i];
		struct ladder_pool *pool = &ladder->pools[policy->pool];

		if (policy->cpus == 0)
			continue;
		pool->cpus += policy->cpus;
		pool->busy_cpus += policy->busy_cpus;
		pool->system_cpus += policy->busy_cpus;
		pool->slowest_speed = policy->step_count > 0 ?
			(double)policy->table_khz[0] / (double)policy->top_khz :
			1;
		ladder->policy_seats[i].level = pool->level;
	}
	if (estimator->started)
		find_spares(ladder, estimator);
	take_turns(ladder->policy_seats, snapshot->policy_count, ladder->level_count);
	take_turns(ladder->job_seats, snapshot->job_count, ladder->level_count);
}

void ladder_free(struct ladder *ladder)
{
	free(ladder->priorities);
	free(ladder->levels);
	free(ladder->contention_cpus);
	free(ladder->pools);
	free(ladder->policy_seats);
	free(ladder->job_seats);
}

static double depth_of(size_t level, enum stage stage)
{
	return (double)(level * STAGES_PER_LEVEL + stage);
}

struct ladder_mark ladder_mark(const struct ladder *ladder, double depth)
{
	size_t level = MIN((size_t)(depth / STAGES_PER_LEVEL), ladder->level_count - 1);

	return (struct ladder_mark){
		.reaches_jobs = level > 0,
		.priority = level > 0 ? ladder->priorities[level - 1] : 0,
		.stages = depth - depth_of(level, 0),
	};
}

double ladder_depth(const struct ladder *ladder, struct ladder_mark mark)
{
	size_t level = level_of(ladder, mark.priority);
	bool remains =
		level < ladder->level_count && ladder->priorities[level - 1] == mark.priority;

	if (!mark.reaches_jobs)
		return mark.stages;
	return depth_of(level, 0) + (remains ? mark.stages : 0);
}

void ladder_move(struct ladder *ladder, double depth)
{
	for (size_t level = 0; level < ladder->open_levels; level++)
		for (enum stage stage = 0; stage < STAGES_PER_LEVEL; stage++)
			ladder->levels[level].progress[stage] =
				CLAMP(depth - depth_of(level, stage), 0, 1);
}

static uint64_t ceiling_of(const struct ladder *ladder, size_t index)
{
	const struct power_policy *policy = &ladder->snapshot->policies[index];
	struct ladder_seat seat = ladder->policy_seats[index];
	size_t top = policy->step_count - 1, steps_down;
	double part = ladder->levels[seat.level].progress[STAGE_FREQUENCY];

	if (policy->step_count == 0)
		return NO_VALUE;
	part = seat.spare ? part / SPARE_PART : (part - SPARE_PART) / (1 - SPARE_PART);
	steps_down = (size_t)(CLAMP(part, 0, 1) * (double)top + seat.turn);
	return steps_down == 0 ? NO_VALUE : policy->table_khz[top - steps_down];
}

static struct power_limit limit_of(const struct ladder *ladder, size_t index)
{
	const struct power_job *job = &ladder->snapshot->jobs[index];
	struct ladder_seat seat = ladder->job_seats[index];
	struct power_limit limit = NO_POWER_LIMIT;
	const struct ladder_pool *pool = &ladder->pools[job->pool];
	const double *progress = ladder->levels[seat.level].progress;
	double kept = 1 - progress[STAGE_QUOTA];

	if (seat.level == 0 || !job->may_throttle)
		return limit;
	/* Equals end up equally fast, so one whose CPUs are already slow keeps more of them. */
	if (pool->level == seat.level)
		kept /= pool->slowest_speed;
	if (kept < 1 && job->size_cpus > ladder->floor_cpus)
		limit.quota_cpus =
			ladder->floor_cpus + kept * (job->size_cpus - ladder->floor_cpus);
	if (ladder->contention_cpus)
		limit.quota_cpus = MIN(limit.quota_cpus, ladder->contention_cpus[index]);
	/* Jobs come oldest first, and the youngest is frozen first. */
	limit.frozen = job->may_freeze && progress[STAGE_FREEZE] > 1 - seat.turn;
	return limit;
}

static size_t level_of_gpu(const struct ladder *ladder, const struct power_gpu *gpu)
{
	if (!gpu->job || power_gpu_is_idle(gpu))
		return 0;
	return ladder->job_seats[gpu->job - ladder->snapshot->jobs].level;
}

bool ladder_has_gpus(const struct ladder *ladder, size_t level)
{
	for (size_t i = 0; i < ladder->snapshot->gpu_count; i++)
		if (level_of_gpu(ladder, &ladder->snapshot->gpus[i]) == level)
			return true;
	return false;
}

/* What nobody can see, or can be sure of setting, is never raised. */
static double gpu_limit_of(const struct ladder *ladder, const struct power_gpu *gpu)
{
	double part = ladder->levels[level_of_gpu(ladder, gpu)].progress[STAGE_FREQUENCY];
	double watts = gpu->top_watts;

	part = MAX(part - SPARE_PART, 0) / (1 - SPARE_PART);
	if (gpu->least_watts < gpu->top_watts)
		watts -= part * (gpu->top_watts - gpu->least_watts);
	return ladder->is_capped && (gpu->draw.blind || gpu->stuck) ? MIN(watts, gpu->limit_watts) :
								      watts;
}

void ladder_plan(const struct ladder *ladder, enum actuator actuators, struct power_plan *ret)
{
	for (size_t i = 0; i < ladder->snapshot->policy_count; i++)
		ret->ceilings_khz[i] =
			actuators & ACTUATOR_FREQUENCY ? ceiling_of(ladder, i) : NO_VALUE;
	for (size_t i = 0; i < ladder->snapshot->job_count; i++)
		ret->limits[i] = actuators & ACTUATOR_QUOTA ? limit_of(ladder, i) : NO_POWER_LIMIT;
	for (size_t i = 0; i < ladder->snapshot->gpu_count; i++)
		ret->gpu_limits_watts[i] = gpu_limit_of(ladder, &ladder->snapshot->gpus[i]);
}

/* A job that is held back, by us or by its neighbours, is taken to want all that it could use. */
static double foreseen_cpus(const struct power_job *job, const struct ladder_pool *pool,
			    struct power_limit limit)
{
	double allowed = MIN(limit.quota_cpus, MAX(job->size_cpus, job->busy_cpus));
	double quota_used = job->busy_cpus / job->limit.quota_cpus;

	if (limit.frozen)
		return 0;
	if (job->limit.frozen || pool->busy_cpus > SATURATED * pool->cpus)
		return allowed;
	if (quota_used > 0.5 && limit.quota_cpus > job->limit.quota_cpus)
		return allowed * MIN(quota_used, 1);
	return MIN(job->busy_cpus, allowed);
}

/* Neighbours mostly run at one frequency, and are priced together. */
struct tally {
	const struct power_estimator *estimator;
	struct power_terms terms;
	struct power_load pending;
};

static void tally_flush(struct tally *tally)
{
	if (tally->pending.cpus > 0)
		estimator_add_load(tally->estimator, &tally->terms, tally->pending);
	tally->pending = (struct power_load){ 0 };
}

static void tally_add(struct tally *tally, double share, struct power_load load)
{
	if (load.khz != tally->pending.khz)
		tally_flush(tally);
	tally->pending.khz = load.khz;
	tally->pending.cpus += share * load.cpus;
	tally->pending.busy_cpus += share * load.busy_cpus;
	tally->pending.lone_cpus += share * load.lone_cpus;
}

/*
 * Load leaves each policy in proportion to what it has, and arrives in proportion to its room. A
 * governor speeds up the CPUs that it fills, however slowly they have run. Threads spread over the
 * pool's cores before they share any.
 */
static void foresee_policy(const struct ladder *ladder, size_t index, uint64_t ceiling_khz,
			   struct tally *tally)
{
	const struct power_policy *policy = &ladder->snapshot->policies[index];
	const struct ladder_pool *pool = &ladder->pools[policy->pool];
	double change = CLAMP(pool->foreseen_cpus, 0, pool->cpus) - pool->busy_cpus;
	double busy_cpus = policy->busy_cpus * (change < 0 ? 1 + change / pool->busy_cpus : 1);
	double filled = change > 0 ? change / (pool->cpus - pool->busy_cpus) : 0;
	bool speeds_up = filled > 0 && policy->busy_cpus > RISING_CPUS;
	uint64_t khz = MIN(speeds_up ? policy->top_khz : ladder->wanted_khz[index], ceiling_khz);
	double mean_cpus = (pool->busy_cpus + change) * policy->cpus / pool->cpus, lone = 0;

	if (mean_cpus > 0)
		lone = power_lone_cpus(policy, mean_cpus) / mean_cpus;
	tally_add(tally, 1 - filled,
		  (struct power_load){ policy->cpus, busy_cpus, lone * busy_cpus, khz });
	if (filled > 0)
		tally_add(tally, filled,
			  (struct power_load){ policy->cpus, policy->cpus, lone * policy->cpus,
					       MIN(policy->top_khz, ceiling_khz) });
}

/* What a GPU's job would get done on its CPUs, over what it does. */
static double feed_of(const struct ladder *ladder, const struct power_gpu *gpu,
		      const struct power_plan *plan)
{
	const struct power_job *job = gpu->job;
	const struct ladder_pool *pool;
	struct power_limit limit;
	double feed;

	if (!job)
		return 1;
	pool = &ladder->pools[job->pool];
	limit = plan->limits[job - ladder->snapshot->jobs];
	if (limit.frozen)
		return gpu->shared ? 1 : 0;
	if (job->limit.frozen)
		return INFINITY;
	feed = pool->khz > 0 ? pool->foreseen_khz / pool->khz : 1;
	if (job->busy_cpus > job->limit.quota_cpus / 2)
		feed *= MIN(limit.quota_cpus, MAX(job->size_cpus, job->busy_cpus)) /
			job->limit.quota_cpus;
	/* Only a quota has been seen to starve it, not a lower frequency. */
	if (limit.quota_cpus == NO_QUOTA)
		return MAX(feed, 1);
	return feed;
}

static double foresee_gpus(const struct ladder *ladder, const struct power_plan *plan)
{
	const struct power_snapshot *snapshot = ladder->snapshot;
	double watts = 0;

	for (size_t i = 0; i < snapshot->policy_count; i++)
		ladder->pools[i].khz = ladder->pools[i].foreseen_khz = 0;
	for (size_t i = 0; i < snapshot->policy_count; i++) {
		const struct power_policy *policy = &snapshot->policies[i];
		struct ladder_pool *pool = &ladder->pools[policy->pool];

		if (policy->step_count == 0 || ladder->policy_seats[i].spare)
			continue;
		pool->khz += policy->cpus * (double)MIN(policy->top_khz, policy->ceiling_khz);
		pool->foreseen_khz +=
			policy->cpus * (double)MIN(policy->top_khz, plan->ceilings_khz[i]);
	}
	for (size_t i = 0; i < snapshot->gpu_count; i++) {
		const struct power_gpu *gpu = &snapshot->gpus[i];

		watts += gpu_draw_foresee(&gpu->draw,
					  gpu->stuck ? gpu->limit_watts : plan->gpu_limits_watts[i],
					  feed_of(ladder, gpu, plan));
	}
	return watts;
}

struct power_terms ladder_foresee(const struct ladder *ladder,
				  const struct power_estimator *estimator,
				  const struct power_plan *plan)
{
	const struct power_snapshot *snapshot = ladder->snapshot;
	struct tally tally = { .estimator = estimator, .terms = estimator_rest(estimator) };

	for (size_t i = 0; i < snapshot->policy_count; i++)
		ladder->pools[i].foreseen_cpus = ladder->pools[i].system_cpus;
	for (size_t i = 0; i < snapshot->job_count; i++) {
		struct ladder_pool *pool = &ladder->pools[snapshot->jobs[i].pool];

		if (ladder->job_seats[i].level > 0)
			pool->foreseen_cpus +=
				foreseen_cpus(&snapshot->jobs[i], pool, plan->limits[i]);
	}
	for (size_t i = 0; i < snapshot->policy_count; i++)
		if (snapshot->policies[i].cpus > 0)
			foresee_policy(ladder, i, plan->ceilings_khz[i], &tally);
	tally_flush(&tally);
	if (snapshot->gpu_count > 0)
		tally.terms.of[TERM_GPU] = foresee_gpus(ladder, plan);
	return tally.terms;
}

double ladder_work(const struct ladder *ladder, const struct power_estimator *estimator,
		   const struct power_plan *plan, size_t level)
{
	const struct power_snapshot *snapshot = ladder->snapshot;
	AUTO_FREE struct {
		double cpus, khz;
	} *speeds = xcalloc(snapshot->policy_count, sizeof(*speeds));
	double work = 0;

	for (size_t i = 0; i < snapshot->policy_count; i++) {
		const struct power_policy *policy = &snapshot->policies[i];
		uint64_t top_khz = MIN(policy->top_khz, plan->ceilings_khz[i]);

		if (policy->cpus == 0 || ladder->policy_seats[i].spare)
			continue;
		speeds[policy->pool].cpus += policy->cpus;
		speeds[policy->pool].khz +=
			policy->cpus * (double)curve_real_khz(&estimator->curve, top_khz);
	}
	for (size_t i = 0; i < snapshot->job_count; i++) {
		const struct power_job *job = &snapshot->jobs[i];
		const struct ladder_pool *pool = &ladder->pools[job->pool];

		if (ladder->job_seats[i].level != level || speeds[job->pool].cpus == 0)
			continue;
		work += foreseen_cpus(job, pool, plan->limits[i]) * pool->cpus /
			MAX(pool->foreseen_cpus, pool->cpus) * speeds[job->pool].khz /
			speeds[job->pool].cpus;
	}
	return work;
}

char *power_describe_mark(struct ladder_mark mark, enum actuator useless, bool has_ceilings)
{
	static const char *const verbs[] = { "slowed", "throttled" };
	size_t stage = (size_t)CLAMP(ceil(mark.stages) - 1, STAGE_FREQUENCY, STAGE_FREEZE);

	if (useless == ALL_ACTUATORS || (!mark.reaches_jobs && !has_ceilings))
		return NULL;
	if (!mark.reaches_jobs)
		return xstrdup(mark.stages > 0 ?
				       "CPUs with no job are slowed" :
				       "CPUs stay slowed until the meter shows that more fits");
	if (mark.stages <= SPARE_PART)
		return xasprintf("priority %" PRId64
				 " jobs keep their speed, but not on CPUs that they leave unused; "
				 "any below them are throttled to the minimum",
				 mark.priority);
	if (useless & ACTUATOR_QUOTA)
		return xasprintf("priority %" PRId64 " and below are slowed; quotas save nothing",
				 mark.priority);
	if (stage == STAGE_FREEZE)
		return xasprintf("jobs of priority %" PRId64
				 " and below are throttled to the minimum",
				 mark.priority);
	return xasprintf("priority %" PRId64
			 " jobs are %s, and any below them are throttled to the minimum",
			 mark.priority, verbs[stage]);
}
