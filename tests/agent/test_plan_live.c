// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Victims=planner, and the request behind ballast plan preempt --live.
 * See docs/reference/planner.md. */

#include "agent/scenario.h"
#include "config/snapshot_file.h"

#define RULES " MaxUserPriority=10 Grace=10s MinRunTime=0 "
#define PLANNED "[queue default]" RULES "Victims=planner "

static void list_chosen(const struct queue_plan *plan, void *out)
{
	for (const struct app *app = plan->queue->apps;
	     app < plan->queue->apps + plan->queue->app_count; app++)
		for (size_t i = 0; i < app->container_count; i++)
			if (app->containers[i].chosen)
				fprintf(out, " %" PRId64 ".%" PRId64, app->id,
					app->containers[i].id);
}

/* The steps that a file with the reply's snapshot has as victims, as in " 2.0 3.1". */
static void assert_planned(const json_t *reply, const char *expected)
{
	AUTO_FREE char *text = json_line(json_object_get(reply, "snapshot")), *chosen = NULL;
	AUTO_SNAPSHOT_FILE struct snapshot_file file = { 0 };
	struct error error;
	size_t size;
	FILE *out = text_stream(&chosen, &size);

	if (snapshot_file_parse(text, strlen(text), &file, &error) < 0)
		fail_msg("%s", error.text);
	plan_round(&file.snapshot, list_chosen, out);
	fclose(out);
	assert_string_equal(chosen, expected);
}

/* The planner ignores the free CPU, and so takes two victims where one would do. */
static void crowd_node(const char *settings, struct sim_command *low[3])
{
	boot(.cpus = 4);
	start_agent(settings);
	for (int i = 0; i < 3; i++)
		low[i] = run(ALICE, "cpus=1");
	pass_seconds(2);
	assert_planned(look("plan_preempt"), "");
	run(ALICE, "name=urgent cpus=2 priority=1");
}

SCENARIO(victims_are_the_planners_and_no_fewer)
{
	struct sim_command *low[3];

	crowd_node(PLANNED, low);
	assert_planned(ask(BOB, "plan_preempt"), " 2.0 3.0");
	assert_int_equal(json_array_size(json_at(look("plan_preempt"), "advisory")), 0);
	assert_null(low[0]->notice);
	assert_contains(low[1]->notice, "will be suspended in 10s, for job 4 (urgent)");
	assert_contains(low[2]->notice, "the planner chose it");
	pass_seconds(5);
	kill_agent();
	start_agent(NULL);
	pass_seconds(4.9);
	assert_false(is_frozen(low[2]->process));
	pass_seconds(1);
	assert_int_equal(trace_count("/cgroup.freeze 1"), 2);
	assert_job("1", "suspensions", "0");
	assert_job("urgent", "state", "running");
	assert_planned(look("plan_preempt"), "");
}

SCENARIO(planners_victims_go_together_when_the_youngest_may)
{
	struct sim_command *old, *young;

	boot(.cpus = 3);
	start_agent("[queue default] MaxUserPriority=1 Grace=2s MinRunTime=20s Victims=planner");
	old = run(ALICE, "cpus=1");
	pass_seconds(30);
	young = run(ALICE, "cpus=1");
	run(ALICE, "name=urgent cpus=2 priority=1");
	assert_planned(look("plan_preempt"), " 1.0 2.0");
	pass_seconds(19.9);
	assert_job("2", "warned", "false");
	assert_contains(job_field("urgent", "reason"), "after its MinRunTime");
	pass_seconds(2);
	assert_contains(young->notice, "will be suspended");
	assert_false(is_frozen(old->process));
	pass_seconds(1);
	assert_int_equal(trace_count("/cgroup.freeze 1"), 2);
}

SCENARIO(planner_makes_room_for_all_the_tasks_of_an_array_at_once)
{
	boot(.cpus = 8);
	start_agent(PLANNED);
	for (int i = 0; i < 8; i++)
		run(ALICE, "cpus=1");
	pass_seconds(2);
	submit(ALICE, "name=sweep array=1-6 cpus=1 priority=1");
	pass_seconds(1);
	assert_planned(look("plan_preempt"), " 3.0 4.0 5.0 6.0 7.0 8.0");
	pass_seconds(10);
	assert_int_equal(trace_count("/cgroup.freeze 1"), 6);
	assert_job("sweep", "array.running", "6");
}

SCENARIO(plan_of_a_queue_that_keeps_the_promises_is_only_advice)
{
	struct sim_command *low[3];

	crowd_node("[queue default]" RULES, low);
	assert_planned(look("plan_preempt"), " 2.0 3.0");
	assert_int_equal(json_array_size(json_at(look("plan_preempt"), "advisory")), 1);
	pass_seconds(11);
	assert_int_equal(trace_count("/cgroup.freeze 1"), 1);
}

/* YARN's skip rule: nobody is taken down to their limit, even for their own job. */
SCENARIO(victims_are_the_planners_and_no_more)
{
	struct sim_command *low[3];

	crowd_node(PLANNED "OrderPolicy=userlimit_first", low);
	assert_planned(look("plan_preempt"), "");
	pass_seconds(30);
	assert_int_equal(trace_count("will be suspended"), 0);
	reload_agent("[queue default]" RULES "OrderPolicy=userlimit_first");
	pass_seconds(11);
	assert_job("urgent", "state", "running");
}

SCENARIO(planners_warning_is_withdrawn_with_the_demand)
{
	struct sim_command *low[3];

	crowd_node(PLANNED, low);
	finish(low[0], 0);
	assert_job("urgent", "state", "running");
	assert_contains(low[1]->notice, "withdrawn");
	assert_contains(low[2]->notice, "withdrawn");
}

SCENARIO(planner_takes_a_step_and_never_a_protected_one)
{
	struct sim_command *master, *worker;

	boot();
	start_agent(PLANNED "AllowProtect=yes");
	master = run(ALICE, "name=app cpus=2 protect");
	worker = run(ALICE, "job=app cpus=1");
	pass_seconds(2);
	run(ALICE, "name=urgent cpus=1 priority=1");
	assert_planned(look("plan_preempt"), " 1.1");
	pass_seconds(11);
	assert_true(is_frozen(worker->process));
	assert_false(is_frozen(master->process));
}

SCENARIO(planner_passes_over_a_job_that_will_not_freeze)
{
	struct sim_command *other;

	boot();
	start_agent(PLANNED);
	other = run(ALICE, "cpus=1");
	run(ALICE, "cpus=1", .unfreezable = true);
	pass_seconds(2);
	run(ALICE, "name=urgent cpus=1 priority=1");
	assert_planned(look("plan_preempt"), " 2.0");
	pass_seconds(22);
	assert_planned(look("plan_preempt"), " 1.0");
	pass_seconds(10);
	assert_true(is_frozen(other->process));
}

SCENARIO(each_queue_is_planned_by_its_own_settings)
{
	boot(.cpus = 4);
	start_agent(PLANNED "RoundLimit=25%\n[queue lab] Guarantee=50%" RULES "Victims=planner\n"
			    "[queue idle]");
	for (int i = 0; i < 4; i++)
		run(ALICE, i < 2 ? "cpus=1" : "cpus=1 queue=lab");
	pass_seconds(2);
	run(ALICE, "cpus=2 priority=1");
	run(ALICE, "cpus=2 priority=1 queue=lab");
	assert_planned(look("plan_preempt"), " 2.0 3.0 4.0");
	assert_int_equal(json_array_size(json_at(look("plan_preempt"), "snapshot.queues")), 2);
	assert_planned(look("plan_preempt queue=lab"), " 3.0 4.0");
	assert_planned(look("plan_preempt queue=idle"), "");
	for (char job[] = "1"; *job <= '4'; ++*job)
		assert_job(job, "warned", *job == '1' ? "false" : "true");
	assert_refused(ask(ROOT, "plan_preempt queue=none"), "no queue \"none\"");
}

SCENARIO(owner_takes_back_what_a_planned_queue_has_borrowed)
{
	struct sim_command *borrower;

	boot();
	start_agent(PLANNED "\n[queue lab] Guarantee=50%");
	run(ALICE, "cpus=1");
	borrower = run(ALICE, "cpus=1");
	pass_seconds(2);
	run(BOB, "name=owner cpus=1 queue=lab");
	assert_planned(look("plan_preempt"), "");
	pass_seconds(11);
	assert_true(is_frozen(borrower->process));
	assert_job("owner", "state", "running");
}

SCENARIO(plan_is_roots_under_private_data_and_nobodys_from_an_observer)
{
	boot();
	start_agent("PrivateData=yes");
	assert_refused(ask(ALICE, "plan_preempt"), "only root");
	assert_planned(ask(ROOT, "plan_preempt"), "");
	stop_agent();
	start_observer("");
	assert_refused(ask(ROOT, "plan_preempt"), "only observes");
}

int main(int argc, char **argv)
{
	return scenarios_run(argc, argv, NULL);
}
