// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Victims=planner over seeded workloads: in every round, the victims are the snapshot file's. */

#include "config/snapshot_file.h"
#include "config/snapshot_writer.h"
#include "sim/workload.h"
#include "support/default_queue.h"
#include "support/testing.h"

#define WORKLOADS 60
#define HORIZON_S 20000
#define KILLING_HORIZON_S 400 /* two users can have each other's jobs killed for ever */
#define ADD(...) workload_add(node, (struct sim_job){ __VA_ARGS__ })

struct audit {
	size_t chosen, too_young, selected, taken;
	int warned_s[SIM_JOBS_LIMIT];
};

#define check(condition)                                                                        \
	do {                                                                                    \
		if (!(condition))                                                               \
			fail_msg("seed %" PRIu64 ", %d s, job %" PRIu64 ": %s", workload->seed, \
				 workload->now_s, entry->id.job, #condition);                   \
	} while (0)

/* As ballast plan preempt --live --snapshot would have printed it just before this round. */
static char *snapshot_text(struct workload *workload, const struct live_node *node)
{
	static const char *const users[] = { "a", "b", "c", "d" };
	AUTO_FREE struct sched_job *entries = xcalloc(node->job_count, sizeof(*entries));
	AUTO_JSON json_t *document = json_object();
	struct live_node before = *node;

	before.jobs = entries;
	for (size_t queue = 0; queue < node->queue_count; queue++) {
		CLEANUP(snapshot_free) struct snapshot input = { 0 };

		for (size_t i = 0; i < node->job_count; i++)
			entries[i] = job_of(workload, node->jobs[i].id)->entry;
		live_planner_input(&before, queue, &input);
		snapshot_put_queue(
			document, &input,
			&(struct snapshot_labels){ .queue = users[queue], .users = users });
	}
	return json_line(document);
}

static struct container container_of(const struct snapshot *snapshot, const struct sched_job *entry)
{
	const struct app_queue *queue = &snapshot->queues[entry->queue];

	for (size_t i = 0; i < queue->app_count; i++)
		if (queue->apps[i].id == (int64_t)entry->id.job && queue->apps[i].container_count)
			return queue->apps[i].containers[0];
	return (struct container){ 0 };
}

static void check_entry(struct workload *workload, const struct sched_job *entry,
			struct container container, struct audit *audit)
{
	const struct queue_rules *rules = &workload->queues[entry->queue];
	const struct order *order = &entry->order;
	int *warned_s = &audit->warned_s[entry->id.job - 1];
	bool running = entry->phase == PHASE_RUNNING;
	bool young = !running || workload->now_s * NS_PER_SEC < entry->since_ns + rules->min_run_ns;
	bool by_its_queue = running && order->victim &&
		job_of(workload, entry->notes.claimant)->queue == entry->queue;

	check(by_its_queue == (container.chosen && !young));
	check(!running || !order->victim || by_its_queue || container.selected);
	check(!order->victim || !entry->protected);
	check(!order->lethal || rules->action != ACTION_SUSPEND);
	if (order->warn)
		*warned_s = workload->now_s;
	if (running && (order->kind == ORDER_FREEZE || order->kind == ORDER_KILL)) {
		check(*warned_s && (workload->now_s - *warned_s) * NS_PER_SEC >= rules->grace_ns);
		audit->taken += by_its_queue;
	}
	if (order->kind == ORDER_WITHDRAW || order->kind == ORDER_START)
		*warned_s = 0;
	audit->chosen += container.chosen;
	audit->too_young += container.chosen && young;
	audit->selected += container.selected;
}

static void audit_round(struct workload *workload, const struct live_node *node, void *audit)
{
	AUTO_FREE char *text = snapshot_text(workload, node);
	AUTO_SNAPSHOT_FILE struct snapshot_file file = { 0 };
	struct error error;

	if (snapshot_file_parse(text, strlen(text), &file, &error) < 0)
		fail_msg("%s", error.text);
	plan_round(&file.snapshot, NULL, NULL);
	for (const struct sched_job *entry = node->jobs; entry < node->jobs + node->job_count;
	     entry++)
		if (!entry->foreign)
			check_entry(workload, entry, container_of(&file.snapshot, entry), audit);
}

/* Returns whether any queue may kill. */
static bool vary_rules(struct workload *workload)
{
	struct random random = { workload->seed };
	bool kills = false;

	for (size_t i = 0; i < workload->queue_count; i++) {
		struct queue_rules *rules = &workload->queues[i];

		rules->victims = VICTIMS_PLANNER;
		rules->fair = random_between(&random, 0, 1);
		rules->planner.order_policy = random_between(&random, 0, 1);
		rules->planner.calculator = random_between(&random, 0, 3) > 0;
		rules->planner.conservative_drf = random_between(&random, 0, 3) == 0;
		rules->planner.total_preemption_per_round =
			random_between(&random, 0, 2) ? 1 : 0.7F;
		kills |= rules->action != ACTION_SUSPEND;
	}
	return kills;
}

static void test_victims_are_those_of_the_snapshot_file(void **state)
{
	uint64_t count = workload_count(WORKLOADS);
	struct audit audit = { 0 };

	for (uint64_t seed = 1; seed <= count; seed++) {
		AUTO_FREE struct workload *workload = workload_random(seed);
		bool kills = vary_rules(workload);

		workload->observe = audit_round;
		workload->context = &audit;
		memset(audit.warned_s, 0, sizeof(audit.warned_s));
		if (!workload_run(workload, kills ? KILLING_HORIZON_S : HORIZON_S) && !kills)
			fail_msg("seed %" PRIu64 ": a job never finished", seed);
	}
	print_message("chosen %zu times, %zu of them too young; %zu taken; %zu selected\n",
		      audit.chosen, audit.too_young, audit.taken, audit.selected);
	assert_in_range(MIN(MIN(audit.too_young, audit.taken), audit.selected), count / 4,
			SIZE_MAX);
}

static struct workload *planned_node(void)
{
	struct workload *node = workload_new(4096, 4);

	node->queues[0].victims = VICTIMS_PLANNER;
	return node;
}

static void test_small_rounds_add_up_and_nobody_slips_in(void **state)
{
	AUTO_FREE struct workload *node = planned_node();
	struct sim_job *urgent, *late;

	node->queues[0].planner.total_preemption_per_round = 0.25F;
	node->queues[0].grace_ns = 40 * NS_PER_SEC;
	node->queues[0].pass_ns = NO_VALUE;
	for (int i = 0; i < 4; i++)
		ADD(.cpus = 1, .work_s = 1000);
	urgent = ADD(.cpus = 4, .priority = 1, .arrives_s = 10, .work_s = 50);
	late = ADD(.cpus = 1, .priority = 1, .arrives_s = 60, .work_s = 5);
	workload_run(node, 200);
	assert_int_equal(urgent->started_s, 10 + 4 * 40);
	assert_int_equal(late->started_s, -1);
	for (int i = 0; i < 4; i++)
		assert_int_equal(node->jobs[i].suspensions, 1);
}

static void test_a_victim_taken_in_vain_resumes_after_a_minute(void **state)
{
	AUTO_FREE struct workload *node = planned_node();
	struct sim_job *low;

	node->queues[0].grace_ns = node->queues[0].min_run_ns = 0;
	ADD(.cpus = 2, .protect = true, .work_s = 1000);
	low = ADD(.cpus = 2, .work_s = 1000);
	ADD(.cpus = 3, .priority = 1, .arrives_s = 10, .work_s = 5);
	workload_run(node, 70);
	assert_int_equal(low->entry.phase, PHASE_FROZEN);
	assert_int_equal(low->suspensions, 1);
	workload_run(node, 71);
	assert_int_equal(low->entry.phase, PHASE_RUNNING);
}

static void test_a_victims_memory_is_freed_as_its_action_says(void **state)
{
	for (int variant = 0; variant < 3; variant++) {
		AUTO_FREE struct workload *node = planned_node();
		struct sim_job *first, *second, *urgent;

		node->swap_mib = variant == 0 ? 4096 : 0;
		node->queues[0].action = variant == 1 ? ACTION_AUTO : ACTION_SUSPEND;
		first = ADD(.mem_mib = 2048, .uses_mib = 2000, .work_s = 100);
		second = ADD(.mem_mib = 2048, .uses_mib = 2000, .work_s = 100);
		urgent = ADD(.mem_mib = 2048, .priority = 1, .arrives_s = 10, .work_s = 50);
		workload_run(node, 40);
		assert_int_equal(urgent->started_s > 0, variant < 2);
		assert_int_equal(first->suspensions + first->kills, 0);
		assert_int_equal(second->suspensions, variant < 2);
		assert_int_equal(second->kills, variant == 1);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_victims_are_those_of_the_snapshot_file),
		cmocka_unit_test(test_small_rounds_add_up_and_nobody_slips_in),
		cmocka_unit_test(test_a_victim_taken_in_vain_resumes_after_a_minute),
		cmocka_unit_test(test_a_victims_memory_is_freed_as_its_action_says),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
