// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * Every cap and mix of jobs on a node like the guest: two CPUs of four steps, no layout, a meter
 * that follows frequency and ignores load, and the noisy load figures of an emulator.
 */
#include "sim/power_node.h"

#define SEEDS 4 /* for each mix and cap */
#define CAPS_IN_A_ROW 3
#define PATIENCE_READINGS 20
#define HELD_READINGS 10
#define LONG_READINGS 300
#define SLACK_WATTS 2 /* a step that was never seen is foreseen no better */
#define STALE_ODDS 0.25
#define STEPS 4
#define REST_WATTS 72

static const double step_watts[STEPS] = { 0, 10, 24, 44 };

static const struct mix {
	const char *name;
	size_t job_count;
	bool pinned;
	int64_t priorities[2];
} mixes[] = {
	{ "an urgent job and another, pinned", 2, true, { 1, 0 } },
	{ "the same, the other way round", 2, true, { 0, 1 } },
	{ "equals, pinned", 2, true, { 0, 0 } },
	{ "an urgent job and another, unpinned", 2, false, { 1, 0 } },
	{ "one job, pinned", 1, true, { 0 } },
	{ "one job, unpinned", 1, false, { 0 } },
};

struct story {
	const struct mix *mix;
	struct sim_node node;
	struct sim_ballast ballast;
};

static void story_free(struct story *story)
{
	power_controller_free(&story->ballast.controller);
}

/* The test's own commands keep the CPUs partly busy. */
static void run_interval(struct story *story, double system_cpus)
{
	for (size_t i = 0; i < story->node.pool_count; i++)
		story->node.pools[i].system_cpus = random_real(&story->node.random, 0, system_cpus);
	sim_node_run_interval(&story->node);
}

static void build_node(struct story *story, uint64_t seed)
{
	const struct mix *mix = story->mix;
	struct sim_node *node = &story->node;

	*node = (struct sim_node){
		.random = { seed },
		.step_count = STEPS,
		.table_khz = { 1200000, 1800000, 2400000, 3000000 },
		.rest_watts = REST_WATTS,
		.cpus_per_policy = 1,
		.pools = { { .policy_count = 2 - mix->pinned }, { .policy_count = 1 } },
		.pool_count = 1 + mix->pinned,
		.job_count = mix->job_count,
		.packs_load = true,
		.has_governor = seed % 2,
		.load_noise = 0.05,
	};
	memcpy(node->clock_watts, step_watts, sizeof(step_watts));
	for (size_t i = 0; i < mix->job_count; i++)
		node->jobs[i] =
			(struct sim_job){ mix->pinned ? i : 0, mix->priorities[i], 1, 1, 0 };
	sim_node_prepare(node, 0);
}

static void begin(struct story *story, uint64_t seed)
{
	const struct mix *mix = story->mix;
	struct sim_node *node = &story->node;

	build_node(story, seed);
	run_interval(story, 0.3);
	for (size_t started = 0; started <= mix->job_count; started++) {
		for (int64_t left = random_between(&node->random, 1, 6); left > 0; left--) {
			sim_ballast_steer(&story->ballast, node, 0);
			run_interval(story, 0.9);
		}
		if (started < mix->job_count)
			node->jobs[started].demand_cpus = 1;
	}
}

/* It comes in the middle of an interval, whose reading may still be of the time before. */
static void command_cap(struct story *story, double cap_watts)
{
	struct sim_node *node = &story->node;
	double before_watts = node->watts;
	struct power_policy before[2] = { node->seen_policies[0], node->seen_policies[1] };

	sim_ballast_steer(&story->ballast, node, cap_watts);
	run_interval(story, 0.4);
	for (size_t i = 0; i < 2; i++) {
		struct power_policy *policy = &node->seen_policies[i];

		policy->steered = false;
		policy->busy_cpus += random_real(&node->random, 0, 1) *
			(before[i].busy_cpus - policy->busy_cpus);
	}
	if (random_real(&node->random, 0, 1) < STALE_ODDS)
		node->snapshot.watts = before_watts;
}

/* Steps of the most important job count most. Jobs that share the CPUs get their sum. */
static size_t worth(const struct mix *mix, size_t first, size_t second)
{
	if (mix->job_count == 1)
		return first;
	if (!mix->pinned || mix->priorities[0] == mix->priorities[1])
		return first + second;
	return mix->priorities[0] > mix->priorities[1] ? STEPS * first + second :
							 STEPS * second + first;
}

static size_t best_worth(const struct mix *mix, double cap_watts)
{
	size_t best = 0;

	for (size_t first = 0; first < STEPS; first++)
		for (size_t second = 0; second < STEPS; second++)
			if (REST_WATTS + step_watts[first] + step_watts[second] <= cap_watts)
				best = MAX(best, worth(mix, first, second));
	return best;
}

/* A step that needs the cap's last watts may be left. */
static bool is_at_best(const struct story *story, double cap_watts)
{
	const struct sim_node *node = &story->node;

	/* On shared CPUs a quota saves watts after all if it makes a governor slow one of them. */
	if (!story->mix->pinned && node->job_count > 1 && node->has_governor &&
	    node->limits[0].quota_cpus == NO_QUOTA &&
	    node->seen_policies[0].khz == node->table_khz[STEPS - 1])
		return node->watts <= cap_watts;
	for (size_t i = 0; i < node->job_count; i++)
		if (node->limits[i].quota_cpus != NO_QUOTA)
			return false;
	return node->watts <= MAX(cap_watts, REST_WATTS) &&
		worth(story->mix, sim_step(node, node->seen_policies[0].khz),
		      sim_step(node, node->seen_policies[1].khz)) >=
		best_worth(story->mix, cap_watts - SLACK_WATTS);
}

/* The readings until the node is at its best, and stays there. */
static int readings_to_settle(struct story *story, double cap_watts)
{
	int readings = 0, held = 0;

	command_cap(story, cap_watts);
	for (; held < HELD_READINGS && readings - held <= PATIENCE_READINGS; readings++) {
		sim_ballast_steer(&story->ballast, &story->node, cap_watts);
		run_interval(story, 0.1);
		held = is_at_best(story, cap_watts) ? held + 1 : 0;
	}
	return readings - held;
}

static void every_cap_settles_on_the_best_step_that_fits(void **state)
{
	uint64_t seed = 0;

	for (const struct mix *mix = mixes; mix < mixes + ARRAY_SIZE(mixes); mix++) {
		for (int run = 0; run < SEEDS * 100; run++) {
			CLEANUP(story_free) struct story story = { .mix = mix };
			double cap_watts = 66 + floor((double)run / SEEDS);

			begin(&story, ++seed);
			for (int i = 0; i < CAPS_IN_A_ROW; i++) {
				if (readings_to_settle(&story, cap_watts) > PATIENCE_READINGS)
					fail_msg("%s, seed %" PRIu64 ": %g W under a cap of %g W",
						 mix->name, seed, story.node.watts, cap_watts);
				/* What was learned must not fade while a cap holds. */
				for (int left = i == 0 && run % 16 < 2 ? LONG_READINGS : 0;
				     left > 0; left--) {
					sim_ballast_steer(&story.ballast, &story.node, cap_watts);
					run_interval(&story, 0.1);
				}
				cap_watts = (double)random_between(&story.node.random, 66, 165);
			}
		}
	}
}

/* Both would go down at once, and the meter could not say which of them saved the watts. */
static void quotas_that_save_nothing_are_soon_lifted(void **state)
{
	for (uint64_t seed = 1; seed <= 100 * SEEDS; seed++) {
		CLEANUP(story_free)
		struct story story = { .mix = &mixes[seed / 2 % ARRAY_SIZE(mixes)] };

		begin(&story, seed);
		assert_in_range(readings_to_settle(&story, 50), 0, 10);
	}
}

/* Processes outside any job keep both CPUs busy. */
static void run_busy_interval(struct sim_node *node)
{
	node->pools[0].system_cpus = random_real(&node->random, 1.8, 2);
	sim_node_run_interval(node);
}

/* Only the slowest step fits, and the meter goes on giving the fastest one's watts for a while. */
static void cap_a_new_model(uint64_t seed, int stale_readings, bool in_mid_interval)
{
	static const struct mix no_jobs = { .name = "no jobs" };
	CLEANUP(story_free) struct story story = { .mix = &no_jobs };
	struct sim_node *node = &story.node;
	double cap_watts = 80, before_watts;

	build_node(&story, seed);
	node->has_governor = false;
	run_busy_interval(node);
	for (int64_t left = random_between(&node->random, 0, 3); left > 0; left--) {
		sim_ballast_steer(&story.ballast, node, 0);
		run_busy_interval(node);
	}
	before_watts = node->watts;
	for (int i = 0; i < PATIENCE_READINGS; i++) {
		sim_ballast_steer(&story.ballast, node, cap_watts);
		run_busy_interval(node);
		if (i == 0 && in_mid_interval)
			node->seen_policies[0].steered = node->seen_policies[1].steered = false;
		if (i < stale_readings)
			node->snapshot.watts = before_watts;
		if (i > 0 && node->watts > cap_watts + SLACK_WATTS)
			fail_msg("seed %" PRIu64 ", %d stale: %g W, where %g W were foreseen", seed,
				 stale_readings, node->watts, story.ballast.verdict.planned_watts);
	}
}

static void a_saving_is_not_counted_twice(void **state)
{
	for (uint64_t seed = 1; seed <= 100 * SEEDS; seed++)
		for (int stale = 0; stale <= METER_LAG_LIMIT; stale++)
			cap_a_new_model(seed, stale, seed % 2);
}

static void a_stalled_meter_does_not_make_speed_seem_free(void **state)
{
	for (uint64_t seed = 1; seed <= 25 * SEEDS; seed++)
		for (int stale = METER_LAG_LIMIT + 1; stale < METER_HISTORY - 1; stale++)
			cap_a_new_model(seed, stale, seed % 2);
}

/* The agent starts, jobs start, and a cap is set, all within a few readings. */
static void begin_in_haste(struct story *story, uint64_t seed)
{
	struct sim_node *node = &story->node;

	build_node(story, seed);
	node->has_governor = seed % 4;
	node->spurt_odds = 0.4;
	node->stray_odds = seed % 2 ? 0.3 : 0;
	run_interval(story, 0.3);
	for (int64_t left = random_between(&node->random, 0, 2); left > 0; left--) {
		sim_ballast_steer(&story->ballast, node, 0);
		run_interval(story, 0.75 * node->pools[0].cpus);
	}
	for (size_t i = 0; i < node->job_count; i++)
		node->jobs[i].demand_cpus = 1;
}

/* Returns the most by which a higher ceiling made the node pass the cap. */
static double excess_after_raises(struct story *story, double cap_watts)
{
	struct sim_node *node = &story->node;
	double excess_watts = 0;

	command_cap(story, cap_watts);
	for (int i = 0; i < PATIENCE_READINGS; i++) {
		uint64_t before_khz[2] = { node->ceilings_khz[0], node->ceilings_khz[1] };

		sim_ballast_steer(&story->ballast, node, cap_watts);
		run_interval(story, 0.9);
		if (node->ceilings_khz[0] > before_khz[0] || node->ceilings_khz[1] > before_khz[1])
			excess_watts = MAX(excess_watts, node->watts - cap_watts);
	}
	return excess_watts;
}

/* Here one step on both CPUs is 17 to 50% of the cap, and many a frequency is misread. */
static void a_new_model_seldom_leaps_over_the_cap(void **state)
{
	int runs = 500 * SEEDS, leaps = 0;

	for (int seed = 1; seed <= runs; seed++) {
		CLEANUP(story_free)
		struct story story = { .mix = &mixes[seed / 4 % ARRAY_SIZE(mixes)] };
		double cap_watts = 80 + seed % 37;

		begin_in_haste(&story, seed);
		leaps += excess_after_raises(&story, cap_watts) > cap_watts / 4;
	}
	assert_in_range(leaps, 0, runs / 100);
}

/* Reading the meter wakes the idle CPU, which is slow again before its frequency is read. */
static void a_governor_that_never_seemed_to_move_may_still_have_misled(void **state)
{
	for (uint64_t seed = 1; seed <= 25 * SEEDS; seed++) {
		CLEANUP(story_free) struct story story = { .mix = &mixes[ARRAY_SIZE(mixes) - 1] };
		struct sim_node *node = &story.node;

		build_node(&story, seed);
		node->has_governor = true;
		node->jobs[0].demand_cpus = node->spurt_odds = 1;
		run_interval(&story, 0.1);
		for (int i = 0; i < 3; i++) {
			sim_ballast_steer(&story.ballast, node, 0);
			run_interval(&story, 0.1);
		}
		node->spurt_odds = 0;
		for (int i = 0; i < 3 * PATIENCE_READINGS; i++) {
			sim_ballast_steer(&story.ballast, node, 120);
			run_interval(&story, 0.1);
		}
		assert_true(is_at_best(&story, 120));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_cap_settles_on_the_best_step_that_fits),
		cmocka_unit_test(quotas_that_save_nothing_are_soon_lifted),
		cmocka_unit_test(a_saving_is_not_counted_twice),
		cmocka_unit_test(a_stalled_meter_does_not_make_speed_seem_free),
		cmocka_unit_test(a_new_model_seldom_leaps_over_the_cap),
		cmocka_unit_test(a_governor_that_never_seemed_to_move_may_still_have_misled),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
