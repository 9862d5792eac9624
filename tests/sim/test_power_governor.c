// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * The live cap where threads keep to their CPUs and a governor moves the others. The node is the
 * guest's: two CPUs whose watts follow frequency alone, and no layout.
 */
#include "sim/power_node.h"

#define SEEDS 300
#define PATIENCE_INTERVALS 100
#define HELD_INTERVALS 10

struct story {
	struct sim_node node;
	struct sim_ballast ballast;
};

static void story_free(struct story *story)
{
	power_controller_free(&story->ballast.controller);
}

#define AUTO_STORY CLEANUP(story_free)

static struct sim_node guest(uint64_t seed)
{
	return (struct sim_node){
		.random = { seed },
		.step_count = 4,
		.table_khz = { 1200000, 1800000, 2400000, 3000000 },
		.rest_watts = 72,
		.clock_watts = { 0, 10, 24, 44 },
		.cpus_per_policy = 1,
		.pools = { { .policy_count = 2 } },
		.pool_count = 1,
		.jobs = { { .size_cpus = 1, .intensity = 1 } },
		.job_count = 1,
		.packs_load = true,
		.first_seat = seed % 2,
		.has_governor = true,
	};
}

static void step(struct story *story, double cap_watts)
{
	sim_ballast_steer(&story->ballast, &story->node, cap_watts);
	sim_node_run_interval(&story->node);
}

/* Short commands come and go, and many a frequency that is read is not the one that was metered. */
static void start_restlessly(struct story *story)
{
	struct sim_node *node = &story->node;

	sim_node_prepare(node, 0);
	node->stray_odds = 0.3;
	sim_node_run_interval(node);
	for (int64_t left = random_between(&node->random, 1, 15); left > 0; left--) {
		for (size_t i = 0; i < node->pool_count; i++)
			node->pools[i].system_cpus = random_real(&node->random, 0, 0.9);
		step(story, 0);
	}
	node->stray_odds = 0;
	for (size_t i = 0; i < node->pool_count; i++)
		node->pools[i].system_cpus = 0;
	for (size_t i = 0; i < node->job_count; i++)
		node->jobs[i].demand_cpus = 1;
	step(story, 0);
}

static bool runs_at(const struct sim_node *node, size_t job, double speed)
{
	return job >= node->job_count ||
		fabs(node->job_work[job] / node->seen_jobs[job].busy_cpus - speed) < 0.001;
}

/* Whether the jobs come to run at these shares of the top frequency, under the cap, and stay so. */
static bool settles_at(struct story *story, double cap_watts, double first, double second)
{
	const struct sim_node *node = &story->node;
	int held = 0;

	for (int i = 0; i < PATIENCE_INTERVALS + HELD_INTERVALS && held < HELD_INTERVALS; i++) {
		step(story, cap_watts);
		if (node->watts <= cap_watts && runs_at(node, 0, first) && runs_at(node, 1, second))
			held++;
		else
			held = 0;
	}
	return held == HELD_INTERVALS;
}

static void a_lone_job_gets_the_speed_that_fits(void **state)
{
	for (uint64_t seed = 1; seed <= SEEDS; seed++) {
		AUTO_STORY struct story story = { .node = guest(seed) };

		start_restlessly(&story);
		assert_true(settles_at(&story, 120, 1, NAN));
		assert_true(settles_at(&story, 100, 0.8, NAN));
	}
}

static void the_systems_cpu_is_slowed_before_the_jobs(void **state)
{
	for (uint64_t seed = 1; seed <= SEEDS; seed++) {
		AUTO_STORY struct story story = { .node = guest(seed) };

		start_restlessly(&story);
		story.node.pools[0].system_cpus = 0.6;
		assert_true(settles_at(&story, 120, 1, NAN));
	}
}

static void a_misled_model_leaves_no_step_unused(void **state)
{
	for (uint64_t seed = 1; seed <= SEEDS; seed++) {
		AUTO_STORY struct story story = { .node = guest(seed) };
		struct sim_node *node = &story.node;

		node->pools[0] = node->pools[1] = (struct sim_pool){ .policy_count = 1 };
		node->jobs[1] = (struct sim_job){
			.pool = 1, .priority = 1, .size_cpus = 1, .intensity = 1
		};
		node->pool_count = node->job_count = 2;
		start_restlessly(&story);
		assert_true(settles_at(&story, 130, 0.6, 1));
		assert_true(settles_at(&story, 100, 0.4, 0.8));
		node->jobs[0].priority = 2;
		assert_true(settles_at(&story, 100, 0.8, 0.4));
	}
}

/* 106 W fits, and the next step is 120 W. */
static void a_step_that_does_not_fit_is_tried_briefly_and_ever_less_often(void **state)
{
	AUTO_STORY struct story story = { .node = guest(2), .ballast.may_probe = true };
	int tries = 0, last = 0, gap = 0;

	story.node.jobs[0].size_cpus = 2;
	start_restlessly(&story);
	story.node.jobs[0].demand_cpus = 2;
	for (int i = 0; i < 3600; i++) {
		step(&story, 115);
		if (i < HELD_INTERVALS || story.node.watts <= 115)
			continue;
		assert_true(story.node.watts - 115 < 115 - 106);
		assert_true(i - last > 3 * gap);
		gap = i - last;
		last = i;
		tries++;
	}
	assert_in_range(tries, 1, 4);
}

static void by_default_such_a_step_is_never_tried(void **state)
{
	for (uint64_t seed = 1; seed <= 10; seed++) {
		AUTO_STORY struct story story = { .node = guest(seed) };

		story.node.jobs[0].size_cpus = 2;
		start_restlessly(&story);
		story.node.jobs[0].demand_cpus = 2;
		for (int i = 0; i < 1000; i++) {
			step(&story, 115);
			assert_true(i < HELD_INTERVALS || story.node.watts <= 115);
		}
	}
}

/* Idle CPUs that cost little stay as fast as the busy ones, since a thread may move to them. */
static void cheap_idle_cpus_are_not_held_down(void **state)
{
	AUTO_STORY struct story story = { .node = guest(1) };
	struct sim_node *node = &story.node;

	memcpy(node->busy_watts, (double[]){ 4, 7, 12, 20 }, 4 * sizeof(double));
	memset(node->clock_watts, 0, sizeof(node->clock_watts));
	node->pools[0].policy_count = 8;
	node->jobs[0].size_cpus = node->jobs[0].demand_cpus = 6;
	sim_node_prepare(node, 0);
	sim_node_run_interval(node);
	for (int i = 0; i < HELD_INTERVALS; i++)
		step(&story, 160);
	assert_in_range(node->watts, 150, 160);
	for (size_t i = 0; i < node->snapshot.policy_count; i++)
		assert_true(node->ceilings_khz[i] >= 2400000);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_lone_job_gets_the_speed_that_fits),
		cmocka_unit_test(the_systems_cpu_is_slowed_before_the_jobs),
		cmocka_unit_test(a_misled_model_leaves_no_step_unused),
		cmocka_unit_test(a_step_that_does_not_fit_is_tried_briefly_and_ever_less_often),
		cmocka_unit_test(by_default_such_a_step_is_never_tried),
		cmocka_unit_test(cheap_idle_cpus_are_not_held_down),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
