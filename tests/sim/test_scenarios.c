// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Stories on a simulated node, each about one thing that the scheduler must get right. */

#include "sim/workload.h"
#include "support/default_queue.h"
#include "support/testing.h"

#define FOR_EVER 100000
#define ADD(...) workload_add(node, (struct sim_job){ __VA_ARGS__ })

static int64_t cpus_of(const struct workload *node, uint64_t uid)
{
	int64_t cpus = 0;

	for (const struct sim_job *job = node->jobs; job < node->jobs + node->job_count; job++)
		if (job->uid == uid && job->present && job->entry.phase == PHASE_RUNNING)
			cpus += job->cpus;
	return cpus;
}

static int displacements(const struct workload *node)
{
	int count = 0;

	for (size_t i = 0; i < node->job_count; i++)
		count += node->jobs[i].suspensions + node->jobs[i].kills;
	return count;
}

static void test_twelve_users_converge_and_stay(void **state)
{
	AUTO_FREE struct workload *node = workload_new(24576, 24);
	int settled;

	for (int user = 1; user <= 12; user++)
		for (int i = 0; i < 24; i++)
			ADD(.uid = user, .cpus = 1, .mem_mib = 100, .uses_mib = 50,
			    .arrives_s = 10 * user, .work_s = FOR_EVER);
	workload_run(node, 200);
	settled = displacements(node);
	workload_run(node, 280);
	for (int user = 1; user <= 12; user++)
		assert_int_equal(cpus_of(node, user), 2);
	assert_int_equal(displacements(node), settled);
}

static void test_weights_divide_the_node(void **state)
{
	AUTO_FREE struct workload *node = workload_new(8192, 8);

	node->queues[0].weights = &(struct user_weight){ 2, 3 };
	node->queues[0].weight_count = 1;
	for (int i = 0; i < 16; i++)
		ADD(.uid = 1 + i / 8, .cpus = 1, .arrives_s = i, .work_s = FOR_EVER);
	workload_run(node, 100);
	assert_int_equal(cpus_of(node, 1), 2);
	assert_int_equal(cpus_of(node, 2), 6);
	assert_int_equal(displacements(node), 6);
}

static void test_equal_jobs_never_displace_each_other(void **state)
{
	for (int users = 1; users <= 3; users++) {
		AUTO_FREE struct workload *node = workload_new(4096, 4);

		for (int i = 0; i < 6; i++)
			ADD(.uid = 1 + i % users, .cpus = 4, .mem_mib = 3000, .uses_mib = 3000,
			    .arrives_s = i, .work_s = 100);
		assert_true(workload_run(node, 700));
		assert_int_equal(displacements(node), 0);
	}
}

static void test_small_jobs_pass_but_never_starve_a_large_one(void **state)
{
	for (uint64_t small_user = 1; small_user <= 2; small_user++) {
		AUTO_FREE struct workload *node = workload_new(4096, 4);
		struct sim_job *large, *passer = NULL;

		ADD(.uid = small_user, .cpus = 1, .work_s = 10);
		large = ADD(.uid = 1, .cpus = 4, .arrives_s = 1, .work_s = 10);
		for (int i = 0; i < 100; i++) {
			struct sim_job *small = ADD(.uid = small_user, .cpus = 1,
						    .arrives_s = 2 + 4 * i, .work_s = 7);

			passer = passer ?: small;
		}
		workload_run(node, 500);
		assert_int_equal(passer->started_s, 2);
		assert_in_range(large->started_s, 61, 61 + 7);
	}
}

static void test_one_victim_is_enough(void **state)
{
	AUTO_FREE struct workload *node = workload_new(4096, 4);
	struct sim_job *wide = ADD(.cpus = 2, .work_s = 100), *urgent;

	ADD(.cpus = 1, .work_s = 100);
	ADD(.cpus = 1, .work_s = 100);
	urgent = ADD(.cpus = 2, .priority = 1, .arrives_s = 10, .work_s = 5);
	assert_true(workload_run(node, 200));
	assert_int_equal(urgent->started_s, 25);
	assert_int_equal(wide->suspensions, 1);
	assert_int_equal(displacements(node), 1);
}

static void test_shares_can_come_before_priority(void **state)
{
	for (enum order_policy policy = USERLIMIT_FIRST; policy <= PRIORITY_FIRST; policy++) {
		AUTO_FREE struct workload *node = workload_new(4096, 4);

		node->queues[0].planner.order_policy = policy;
		for (int i = 0; i < 8; i++)
			ADD(.uid = 1 + i / 4, .priority = i < 4, .cpus = 1, .arrives_s = i,
			    .work_s = FOR_EVER);
		workload_run(node, 200);
		assert_int_equal(cpus_of(node, 2), policy == USERLIMIT_FIRST ? 2 : 0);
		assert_int_equal(displacements(node), cpus_of(node, 2));
	}
}

static int urgent_start_s(struct queue_rules rules)
{
	AUTO_FREE struct workload *node = workload_new(4096, 4);
	struct sim_job *urgent;

	node->queues[0] = rules;
	node->queues[0].guarantee = 1;
	ADD(.cpus = 3, .work_s = 100);
	urgent = ADD(.cpus = 2, .priority = 1, .arrives_s = 1, .work_s = 5);
	workload_run(node, 200);
	return urgent->started_s;
}

static void test_a_queue_can_limit_preemption(void **state)
{
	struct queue_rules rules[5];

	for (size_t i = 0; i < ARRAY_SIZE(rules); i++)
		rules[i] = queue_rules_default();
	rules[1].action = ACTION_NONE;
	rules[2].planner.total_preemption_per_round = 0.5F;
	rules[3].planner.max_allowable_limit = 0.5F;
	rules[4].planner.minimum_threshold = 0.9F;
	assert_int_equal(urgent_start_s(rules[0]), 5 + 15);
	for (size_t i = 1; i < ARRAY_SIZE(rules); i++)
		assert_int_equal(urgent_start_s(rules[i]), 100);
}

/* Five jobs that each ask for 60% of the node grow into 40% of it. */
static void test_overcommitted_use_stays_under_the_node(void **state)
{
	for (int variant = 0; variant < 2; variant++) {
		AUTO_FREE struct workload *node = workload_new(1000, 8);
		struct sim_job *best;

		node->queues[0].basis = BASIS_MEASURED;
		node->queues[0].action = variant ? ACTION_AUTO : ACTION_SUSPEND;
		node->swap_mib = variant ? 0 : 4000;
		for (int i = 0; i < 4; i++)
			ADD(.mem_mib = 600, .uses_mib = 400, .grows_mib = 5, .arrives_s = i,
			    .work_s = 150);
		best = ADD(.priority = 1, .mem_mib = 600, .uses_mib = 400, .grows_mib = 5,
			   .arrives_s = 4, .work_s = 150);
		assert_true(workload_run(node, 2000));
		assert_int_equal(best->started_s, 4);
		assert_int_equal(best->suspensions + best->kills, 0);
		assert_in_range(displacements(node), 3, 12);
		assert_in_range(node->peak_mib, 850, 999);
	}
}

static void test_a_job_waiting_for_watts_displaces_lower_priorities(void **state)
{
	struct queue_rules rules = queue_rules_default();
	struct sched_job entries[] = {
		{ .id = { 1 },
		  .phase = PHASE_RUNNING,
		  .priority = 5,
		  .measured = { { 9, 0, 40 } } },
		{ .id = { 2 }, .phase = PHASE_RUNNING, .measured = { { 9, 0, 40 } } },
		{ .id = { 3 }, .phase = PHASE_RUNNING, .measured = { { 9, 0, 0 } } },
		{ .id = { 4 }, .priority = 5, .asked = { { 0, 0, 50 } } },
	};
	struct live_node node = { .now_ns = 60 * NS_PER_SEC,
				  .capacity = { { 100, 4000, 100 } },
				  .machine_mib = 100,
				  .queues = &rules,
				  .queue_count = 1,
				  .jobs = entries,
				  .job_count = ARRAY_SIZE(entries) };

	rules.guarantee = 1;
	rules.grace_ns = 0;
	live_round(&node, NULL);
	for (size_t i = 0; i < ARRAY_SIZE(entries); i++)
		assert_int_equal(entries[i].order.kind, i == 1 ? ORDER_FREEZE : ORDER_NONE);
	entries[1].phase = PHASE_FROZEN;
	entries[1].asked.of[RESOURCE_WATTS] = 40;
	live_round(&node, NULL);
	assert_int_equal(entries[3].order.kind, ORDER_START);
	assert_int_equal(entries[1].order.wait, WAIT_CAPACITY);
}

/* Were they to hold more, a displaced step of a job as large as the node could never resume. */
static void test_steps_hold_just_what_their_job_asked_for(void **state)
{
	static const int64_t cases[][6] = {
		/* the command's use, two steps' requests; then what each of the three holds */
		{ 0, 1000, 0, 1000, 1000, 0 },
		{ 0, 2000, 0, 0, 2000, 0 },
		{ 1000, 2000, 2000, 1000, 500, 500 },
		{ 2000, 1000, 0, 1999, 1, 0 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct sched_job steps[] = {
			{ .phase = PHASE_RUNNING, .measured = { { 0, cases[i][0] } } },
			{ .phase = PHASE_FROZEN, .asked = { { 0, cases[i][1] } } },
			{ .phase = PHASE_RUNNING, .asked = { { 0, cases[i][2] } } },
		};

		divide_request(steps, ARRAY_SIZE(steps), RESOURCE_CPU, 2000);
		for (size_t j = 0; j < ARRAY_SIZE(steps); j++)
			assert_int_equal(steps[j].asked.of[RESOURCE_CPU], cases[i][3 + j]);
	}
}

struct tally {
	int64_t urgent_jobs, urgent_wait_s, longest_wait_s, lost_cpu_s, worked_cpu_s;
};

static struct tally run_all(enum preempt_action action)
{
	struct tally tally = { 0 };

	for (uint64_t seed = 1; seed <= workload_count(200); seed++) {
		AUTO_FREE struct workload *node = workload_random(seed);

		node->queues[0] = queue_rules_default();
		node->queues[0].guarantee = 1;
		node->queues[0].action = action;
		node->queue_count = 1;
		for (struct sim_job *job = node->jobs; job < node->jobs + node->job_count; job++) {
			job->entry.queue = 0;
			job->gives_up_s = 0;
		}
		assert_true(workload_run(node, FOR_EVER));
		for (const struct sim_job *job = node->jobs; job < node->jobs + node->job_count;
		     job++) {
			if (job->priority < 10)
				continue;
			tally.urgent_jobs++;
			tally.urgent_wait_s += job->waited_s;
			tally.longest_wait_s = MAX(tally.longest_wait_s, job->waited_s);
		}
		tally.lost_cpu_s += node->lost_cpu_s;
		tally.worked_cpu_s += node->worked_cpu_s;
	}
	return tally;
}

static void test_against_killing_and_against_nothing(void **state)
{
	static const char *const names[] = { "suspend", "auto", "kill", "none" };
	struct tally tallies[ARRAY_SIZE(names)];

	for (enum preempt_action action = 0; action < ARRAY_SIZE(names); action++) {
		struct tally *tally = &tallies[action];

		*tally = run_all(action);
		print_message("Action=%-7s %" PRId64 " urgent jobs wait %.1f s, at most %" PRId64
			      " s; %.2f%% of CPU time is lost\n",
			      names[action], tally->urgent_jobs,
			      (double)tally->urgent_wait_s / (double)tally->urgent_jobs,
			      tally->longest_wait_s,
			      100.0 * (double)tally->lost_cpu_s / (double)tally->worked_cpu_s);
	}
	assert_true(tallies[ACTION_SUSPEND].urgent_wait_s <
		    tallies[ACTION_NONE].urgent_wait_s * 2 / 3);
	assert_int_equal(tallies[ACTION_SUSPEND].lost_cpu_s, 0);
	assert_true(tallies[ACTION_AUTO].lost_cpu_s < tallies[ACTION_KILL].lost_cpu_s / 2);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_twelve_users_converge_and_stay),
		cmocka_unit_test(test_weights_divide_the_node),
		cmocka_unit_test(test_equal_jobs_never_displace_each_other),
		cmocka_unit_test(test_small_jobs_pass_but_never_starve_a_large_one),
		cmocka_unit_test(test_one_victim_is_enough),
		cmocka_unit_test(test_shares_can_come_before_priority),
		cmocka_unit_test(test_a_queue_can_limit_preemption),
		cmocka_unit_test(test_overcommitted_use_stays_under_the_node),
		cmocka_unit_test(test_a_job_waiting_for_watts_displaces_lower_priorities),
		cmocka_unit_test(test_steps_hold_just_what_their_job_asked_for),
		cmocka_unit_test(test_against_killing_and_against_nothing),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
