// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The live cap's rules, one story each, on a small node with an exact meter. */
#include "policy/power/energy.h"
#include "sim/power_node.h"

#define LOW 0
#define HIGH 1
#define TOP_KHZ 3000000
#define BOTTOM_KHZ 1200000

struct story {
	struct sim_node node;
	struct sim_ballast ballast;
};

/* Two busy jobs on eight CPUs: 100 W at rest, 132 W at the slowest and 260 W at the fastest. */
static int begin(void **state)
{
	struct story *story = *state = xcalloc(1, sizeof(*story));

	story->node = (struct sim_node){
		.step_count = 4,
		.table_khz = { BOTTOM_KHZ, 1800000, 2400000, TOP_KHZ },
		.rest_watts = 100,
		.busy_watts = { 4, 7, 12, 20 },
		.cpus_per_policy = 1,
		.pools = { { .policy_count = 4 }, { .policy_count = 4 } },
		.pool_count = 2,
		.jobs = { { 0, LOW, 4, 1, 4 }, { 1, HIGH, 4, 1, 4 } },
		.job_count = 2,
	};
	return 0;
}

static int end(void **state)
{
	AUTO_FREE struct story *story = *state;

	power_controller_free(&story->ballast.controller);
	return 0;
}

static void run(struct story *story, double cap_watts, int intervals)
{
	if (story->node.intervals == 0) {
		sim_node_prepare(&story->node, 0);
		sim_node_run_interval(&story->node);
	}
	while (intervals-- > 0) {
		sim_ballast_steer(&story->ballast, &story->node, cap_watts);
		sim_node_run_interval(&story->node);
	}
}

/* A job's work, as a share of what it would do with no cap. */
static double speed(const struct story *story, size_t job)
{
	return story->node.job_work[job] / story->node.jobs[job].demand_cpus;
}

static bool has_quota(const struct story *story, size_t job)
{
	return story->node.limits[job].quota_cpus != NO_QUOTA;
}

#define assert_between(value, low, high)                                                           \
	do {                                                                                       \
		if (!((value) >= (low) && (value) <= (high)))                                      \
			fail_msg("%s is %g, not %g to %g", #value, (double)(value), (double)(low), \
				 (double)(high));                                                  \
	} while (0)

static void each_level_is_exhausted_before_the_next(void **state)
{
	static const struct {
		double cap_watts;
		bool low_quota, high_slowed, high_quota;
	} stages[] = { { 230, false, false, false },
		       { 190, true, false, false },
		       { 150, true, true, false },
		       { 110, true, true, true } };
	struct story *story = *state;

	/* Down, then back up the same way. */
	for (int i = -3; i <= 3; i++) {
		size_t stage = 3 - abs(i);

		run(story, stages[stage].cap_watts, 15);
		assert_between(story->node.watts, stages[stage].cap_watts - 9,
			       stages[stage].cap_watts);
		assert_true(speed(story, LOW) < 1);
		assert_int_equal(has_quota(story, LOW), stages[stage].low_quota);
		assert_int_equal(speed(story, HIGH) < 1, stages[stage].high_slowed);
		assert_int_equal(has_quota(story, HIGH), stages[stage].high_quota);
		if (stages[stage].low_quota)
			assert_int_equal(story->node.ceilings_khz[0], BOTTOM_KHZ);
		if (stages[stage].high_slowed)
			assert_true(story->node.limits[LOW].quota_cpus == SIM_FLOOR_CPUS);
	}
}

static void on_shared_cpus_quota_spares_the_higher_job(void **state)
{
	struct story *story = *state;

	story->node.pools[0].policy_count = 8;
	story->node.pool_count = 1;
	story->node.jobs[HIGH].pool = 0;
	run(story, 220, 10);
	assert_between(story->node.watts, 216, 220);
	assert_between(speed(story, HIGH), 0.9999, 1.0001);
	assert_between(speed(story, LOW), 0.45, 0.5);
}

static void without_a_driver_quota_alone_meets_the_cap(void **state)
{
	struct story *story = *state;

	story->node.step_count = 1;
	run(story, 112, 15);
	assert_between(story->node.watts, 110, 112);
	assert_true(has_quota(story, HIGH));
}

static void top_speed_returns_when_there_is_room(void **state)
{
	struct story *story = *state;

	run(story, 110, 10);
	run(story, 0, 1);
	assert_between(story->node.watts, 260, 260);
	run(story, 110, 10);
	run(story, 265, 3);
	assert_between(story->node.watts, 260, 260);
	run(story, 185, 10);
	story->node.jobs[HIGH].demand_cpus = 0;
	run(story, 185, 4);
	assert_between(speed(story, LOW), 1, 1);
	story->node.jobs[HIGH].demand_cpus = 4;
	run(story, 185, 3);
	assert_between(speed(story, HIGH), 1, 1);
}

static void a_cap_under_the_floor_is_unreachable_and_jobs_still_move(void **state)
{
	struct story *story = *state;

	run(story, 90, 20);
	assert_false(story->ballast.verdict.reachable);
	assert_between(story->ballast.verdict.floor_watts, 100, 102);
	assert_true(story->node.limits[HIGH].quota_cpus == SIM_FLOOR_CPUS);
	assert_true(speed(story, LOW) > 0);
	run(story, 105, 5);
	assert_true(story->ballast.verdict.reachable);
}

static void freezing_is_only_by_choice_and_lowest_first(void **state)
{
	struct story *story = *state;

	story->ballast.may_freeze = true;
	run(story, 150, 10);
	assert_true(story->node.limits[LOW].frozen);
	assert_false(story->node.limits[HIGH].frozen);
	run(story, 240, 10);
	assert_false(story->node.limits[LOW].frozen);
}

static void quotas_that_save_nothing_are_undone(void **state)
{
	static const double caps_watts[] = { 160, 90 };
	struct story *story = *state;

	memcpy(story->node.clock_watts, (double[]){ 0, 5, 12, 22 }, 4 * sizeof(double));
	memset(story->node.busy_watts, 0, sizeof(story->node.busy_watts));
	for (size_t i = 0; i < ARRAY_SIZE(caps_watts); i++) {
		run(story, caps_watts[i], 15);
		assert_false(has_quota(story, LOW) || has_quota(story, HIGH));
		assert_int_equal(story->ballast.verdict.useless, ACTUATOR_QUOTA);
		assert_between(story->node.watts, 100, MAX(caps_watts[i], 100));
	}
}

static void a_coarse_step_that_just_fits_is_taken(void **state)
{
	struct story *story = *state;

	story->node.cpus_per_policy = 4;
	story->node.pools[0].policy_count = story->node.pools[1].policy_count = 1;
	run(story, 200, 10);
	assert_between(story->node.watts, 196, 196);
	run(story, 230, 10);
	assert_between(story->node.watts, 228, 228);
}

/* The higher job's next step would add 32 W to 148 W. */
static void what_a_coarse_step_leaves_goes_to_the_next_priority(void **state)
{
	struct story *story = *state;

	story->node.cpus_per_policy = 4;
	story->node.pools[0].policy_count = story->node.pools[1].policy_count = 1;
	run(story, 158, 15);
	assert_between(speed(story, HIGH), 0.7999, 0.8001);
	assert_between(story->node.seen_jobs[LOW].busy_cpus, 2.2, 2.5);
	assert_between(story->node.watts, 156, 158);
}

static void a_wasteful_slowest_step_is_traded_for_a_quota(void **state)
{
	struct story *story = *state;

	story->node.busy_watts[0] = 6.5;
	story->node.jobs[LOW].demand_cpus = 0;
	story->node.has_layout = true;
	run(story, 120, 20);
	assert_int_equal(story->node.ceilings_khz[7], 1800000);
	assert_between(story->node.watts, 118, 120);
}

static void full_cpus_go_to_the_higher_job_only_while_the_cap_binds(void **state)
{
	struct story *story = *state;

	story->node.jobs[2] = (struct sim_job){ 1, LOW, 4, 1, 4 };
	story->node.job_count = 3;
	run(story, 240, 10);
	assert_between(speed(story, HIGH), 0.97, 1);
	run(story, 265, 10);
	assert_false(has_quota(story, LOW) || has_quota(story, 2));
}

static void turbo_is_priced_before_it_is_tried(void **state)
{
	struct story *story = *state;
	struct sim_node *node = &story->node;

	node->table_khz[node->step_count] = TOP_KHZ + 1000;
	node->busy_watts[node->step_count++] = 34;
	node->turbo_khz = 3700000;
	node->hides_turbo = true;
	node->jobs[LOW].demand_cpus = node->jobs[HIGH].demand_cpus = 0;
	run(story, 150, 5);
	node->jobs[HIGH].demand_cpus = 4;
	run(story, 150, 15);
	for (int i = 0; i < 50; i++) {
		run(story, 190, 1);
		assert_between(node->watts, 100, 190);
	}
	assert_between(node->watts, 180, 190);
	assert_true(estimator_table_watts(&story->ballast.estimator, TOP_KHZ + 1000) >
		    1.3 * estimator_table_watts(&story->ballast.estimator, TOP_KHZ));
}

static void set_step_count(struct sim_node *node, size_t count)
{
	node->step_count = count;
	for (size_t i = 0; i < node->snapshot.policy_count; i++) {
		node->seen_policies[i].step_count = count;
		node->seen_policies[i].top_khz = node->table_khz[count - 1];
	}
}

static void tables_may_grow_and_shrink(void **state)
{
	struct story *story = *state;

	story->node.step_count = 2;
	run(story, 145, 15);
	set_step_count(&story->node, 4);
	run(story, 145, 8);
	assert_int_equal(story->ballast.estimator.curve.fastest_khz, TOP_KHZ);
	assert_between(story->node.watts, 140, 145);
	run(story, 230, 10);
	assert_between(story->node.watts, 221, 230);
	assert_between(speed(story, HIGH), 1, 1);
	set_step_count(&story->node, 2);
	run(story, 150, 10);
	assert_between(story->node.watts, 145, 150);
}

static void ceilings_that_save_nothing_are_undone(void **state)
{
	struct story *story = *state;

	for (size_t i = 0; i < story->node.step_count; i++)
		story->node.busy_watts[i] = 20;
	run(story, 220, 25);
	assert_int_equal(story->node.ceilings_khz[0], NO_VALUE);
	assert_between(story->node.watts, 215, 221);
}

/* The readings also fit a late meter, on a node where load saves watts and ceilings do not. */
static void ceilings_stay_while_the_meters_lag_is_in_doubt(void **state)
{
	struct story *story = *state;
	struct sim_node *node = &story->node;

	memcpy(node->clock_watts, (double[]){ 0, 10, 24, 44 }, 4 * sizeof(double));
	memset(node->busy_watts, 0, sizeof(node->busy_watts));
	node->rest_watts = 72;
	node->pools[0].policy_count = 2;
	node->pool_count = node->job_count = 1;
	node->jobs[LOW].size_cpus = 2;
	node->jobs[LOW].demand_cpus = 0;
	run(story, 0, 0);
	node->jobs[LOW].demand_cpus = 1.2;
	run(story, 0, 1);
	node->jobs[LOW].demand_cpus = 2;
	run(story, 50, 1);
	/* A command sets the cap in the middle of an interval. */
	node->seen_policies[0].steered = node->seen_policies[1].steered = false;
	for (int i = 0; i < 40; i++) {
		assert_between(node->watts, 72, 72);
		run(story, 50, 1);
	}
	assert_int_equal(story->ballast.verdict.useless, ACTUATOR_QUOTA);
}

static void a_wrong_verdict_of_no_saving_is_overturned(void **state)
{
	struct story *story = *state;
	const struct sim_node truth = story->node;

	for (size_t i = 0; i < story->node.step_count; i++)
		story->node.busy_watts[i] = 0;
	run(story, 90, 40);
	assert_int_equal(story->ballast.verdict.useless, ALL_ACTUATORS);
	memcpy(story->node.busy_watts, truth.busy_watts, sizeof(truth.busy_watts));
	run(story, 150, 15);
	assert_between(story->node.watts, 100, 153);
}

static void watts_that_no_cpu_explains_are_made_up_for(void **state)
{
	struct story *story = *state;

	run(story, 230, 30);
	story->node.rest_watts += 40;
	run(story, 230, 3);
	assert_between(story->node.watts, 200, 230 * 1.02);
}

static void a_failed_meter_loosens_nothing(void **state)
{
	struct story *story = *state;
	double quota_cpus;

	run(story, 190, 10);
	quota_cpus = story->node.limits[LOW].quota_cpus;
	story->node.jobs[HIGH].demand_cpus = 0;
	for (int i = 0; i < 10; i++) {
		story->node.snapshot.watts = NAN;
		run(story, 190, 1);
	}
	assert_true(story->node.limits[LOW].quota_cpus <= quota_cpus);
	assert_int_equal(story->node.ceilings_khz[0], BOTTOM_KHZ);
	run(story, 190, 5);
	assert_between(speed(story, LOW), 1, 1);
}

static void demand_is_told_by_priority(void **state)
{
	struct story *story = *state;
	struct power_rules rules = { .cap_watts = 150, .floor_cpus = SIM_FLOOR_CPUS };
	struct power_demand demand;

	story->node.has_layout = true;
	story->node.jobs[HIGH].demand_cpus = story->node.jobs[HIGH].size_cpus = 2;
	run(story, 0, 3);
	run(story, 110, 10);
	run(story, 150, 10);
	demand = power_demand(&story->ballast.controller, &story->ballast.estimator, &rules,
			      &story->node.snapshot);
	assert_between(demand.floor_watts, 99, 103);
	assert_int_equal(demand.level_count, 2);
	assert_int_equal(demand.levels[0].priority, HIGH);
	assert_between(demand.levels[0].watts, 36, 44);
	assert_between(demand.levels[1].watts, 72, 88);
	free(demand.levels);
}

static void energy_follows_cpu_time_and_frequency(void **state)
{
	struct story *story = *state;
	double job_watts[2];
	struct power_split split;

	story->node.has_layout = true;
	story->node.jobs[LOW].demand_cpus = 3;
	story->node.pools[0].system_cpus = 1;
	run(story, 205, 20);
	split = power_split(&story->ballast.estimator, &story->node.snapshot, job_watts);
	assert_true(job_watts[HIGH] > 4 * job_watts[LOW]);
	assert_between(job_watts[HIGH] / story->node.job_watts[HIGH], 0.95, 1.05);
	assert_between(job_watts[LOW] / split.system_watts, 2.99, 3.01);
	assert_between(split.idle_watts, 95, 105);
}

static void the_parts_add_up_to_the_meter_on_any_node(void **state)
{
	struct story *story = *state;

	for (uint64_t seed = 1; seed <= 100; seed++) {
		struct sim_node *node = &story->node;

		power_controller_free(&story->ballast.controller);
		story->ballast = (struct sim_ballast){ 0 };
		sim_node_draw(node, seed, 0);
		sim_node_run_interval(node);
		for (int interval = 0; interval < 10; interval++) {
			double job_watts[SIM_JOBS_LIMIT], sum;
			struct power_split split;

			node->jobs[interval % node->job_count].demand_cpus =
				random_real(&node->random, 0, 1);
			run(story, 0.9 * sim_node_free_watts(node), 1);
			split = power_split(&story->ballast.estimator, &node->snapshot, job_watts);
			sum = split.idle_watts + split.system_watts;
			for (size_t i = 0; i < node->job_count; i++) {
				assert_int_equal(job_watts[i] > 0,
						 node->seen_jobs[i].busy_cpus > 0);
				sum += job_watts[i];
			}
			assert_between(sum / node->snapshot.watts, 0.9999, 1.0001);
		}
	}
}

#define story_test(test) cmocka_unit_test_setup_teardown(test, begin, end)

int main(void)
{
	const struct CMUnitTest tests[] = {
		story_test(each_level_is_exhausted_before_the_next),
		story_test(on_shared_cpus_quota_spares_the_higher_job),
		story_test(without_a_driver_quota_alone_meets_the_cap),
		story_test(top_speed_returns_when_there_is_room),
		story_test(a_cap_under_the_floor_is_unreachable_and_jobs_still_move),
		story_test(freezing_is_only_by_choice_and_lowest_first),
		story_test(quotas_that_save_nothing_are_undone),
		story_test(a_coarse_step_that_just_fits_is_taken),
		story_test(what_a_coarse_step_leaves_goes_to_the_next_priority),
		story_test(a_wasteful_slowest_step_is_traded_for_a_quota),
		story_test(full_cpus_go_to_the_higher_job_only_while_the_cap_binds),
		story_test(turbo_is_priced_before_it_is_tried),
		story_test(tables_may_grow_and_shrink),
		story_test(ceilings_that_save_nothing_are_undone),
		story_test(ceilings_stay_while_the_meters_lag_is_in_doubt),
		story_test(a_wrong_verdict_of_no_saving_is_overturned),
		story_test(watts_that_no_cpu_explains_are_made_up_for),
		story_test(a_failed_meter_loosens_nothing),
		story_test(demand_is_told_by_priority),
		story_test(energy_follows_cpu_time_and_frequency),
		story_test(the_parts_add_up_to_the_meter_on_any_node),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
