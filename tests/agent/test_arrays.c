// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Job arrays. The tasks of the array with id 1 have the ids from 2 on. */

#include "agent/scenario.h"

static unsigned count_running(uint64_t first, uint64_t last)
{
	unsigned count = 0;

	for (uint64_t id = first; id <= last; id++)
		count += process_of_job(id) && is_alive(process_of_job(id)) &&
			!is_frozen(process_of_job(id));
	return count;
}

SCENARIO(tasks_run_in_order_up_to_their_limit)
{
	boot(.cpus = 4);
	start_agent("");
	assert_int_equal(submit(ALICE, "name=sweep array=10-18:2%2 cpus=1 output=%A_%a.out"), 1);
	assert_int_equal(count_running(2, 3), 2);
	assert_int_equal(count_running(4, 6), 0);
	assert_job("1_12", "output", "/home/1_12.out");
	assert_job("sweep", "array.waiting_indexes", "14-18:2");
	assert_job("1_18", "reason", "waits for a task of its array to end: 2 may run at once");
	assert_refused(ask(ALICE, "show job=1_11"), "array 1 has no task 11");
	assert_int_equal(submit(BOB, "dependency=afterany:1"), 7);
	for (uint64_t id = 2; id <= 6; id++) {
		assert_job("1", "state", "running");
		assert_int_equal(count_running(2, 7), MIN(2, 7 - id));
		finish_job(id, id == 4 ? 9 : 0);
	}
	assert_job("1", "state", "failed");
	assert_job("1", "exit_code", "9");
	assert_job("1", "array.failed_indexes", "14");
	assert_int_equal(times_run(7), 1);
}

SCENARIO(tasks_that_ask_for_no_cpus_run_one_for_each)
{
	boot(.cpus = 3);
	start_agent("");
	submit(ALICE, "array=1-100");
	assert_int_equal(count_running(2, 101), 3);
}

SCENARIO(the_waiting_tasks_are_one_job)
{
	boot();
	start_agent("MaxJobs=4 MaxArraySize=10000");
	submit(ALICE, "array=0-10000");
	assert_contains(last_refusal(), "10001 tasks, and the limit is 10000 (MaxArraySize)");
	submit(ALICE, "array=1-10000 cpus=1");
	assert_int_equal(json_array_size(look("jobs")), 3);
	assert_int_equal(json_get_int(json_at(look("status"), "jobs"), "waiting"), 1);
	assert_contains(job_field("1", "waits_for"), "waits for 1 CPU");
	assert_int_equal(submit(BOB, ""), 10002);
	submit(BOB, "");
	assert_contains(last_refusal(), "MaxJobs");
}

SCENARIO(tasks_that_run_count_against_max_jobs_but_one_always_may)
{
	boot(.cpus = 8);
	start_agent("MaxJobs=3");
	submit(ALICE, "array=1-20 cpus=1");
	assert_int_equal(count_running(2, 21), 2);
	reload_agent("MaxJobs=1");
	finish_job(2, 0);
	assert_int_equal(count_running(2, 21), 1);
	finish_job(3, 0);
	assert_int_equal(count_running(4, 4), 1);
}

SCENARIO(several_arrays_share_the_room_under_max_jobs)
{
	boot(.cpus = 64);
	start_agent("MaxJobs=13");
	for (int i = 0; i < 5; i++)
		submit(ALICE, "array=1-100 cpus=1 begin_time=1800000005");
	pass_seconds(8);
	assert_in_range(count_running(1, 505), 8, 13);
}

SCENARIO(two_arrays_that_run_out_of_room_let_the_round_end)
{
	struct sim_command *blocker;

	boot(.cpus = 32);
	start_agent("MaxJobs=13");
	blocker = run(ALICE, "cpus=27");
	submit(ALICE, "array=1-100 cpus=1");
	submit(ALICE, "array=1-100 cpus=1");
	finish(blocker, 0);
	assert_int_equal(count_running(2, 203), 11);
}

SCENARIO(a_waiting_task_with_a_step_is_listed)
{
	boot();
	start_agent("");
	run(BOB, "cpus=2");
	submit(ALICE, "array=1-9 cpus=1");
	run(ALICE, "job=2_1");
	assert_int_equal(json_array_size(look("jobs")), 3);
}

SCENARIO(an_array_takes_all_that_it_is_due_before_a_newer_job)
{
	struct sim_command *blocker;
	uint64_t later;

	boot(.cpus = 8);
	start_agent("");
	blocker = run(ALICE, "cpus=8");
	submit(ALICE, "array=1-20 cpus=1");
	pass_seconds(1);
	later = submit(ALICE, "cpus=1");
	pass_seconds(1);
	finish(blocker, 0);
	assert_int_equal(count_running(3, 10), 8);
	assert_int_equal(times_run(later), 0);
}

SCENARIO(an_urgent_array_warns_all_its_victims_at_once)
{
	boot(.cpus = 8);
	start_agent("[queue default] MaxUserPriority=9 Grace=10s MinRunTime=0");
	submit(ALICE, "array=1-8 cpus=1", .load = 1);
	pass_seconds(1);
	submit(BOB, "array=1-6 cpus=1 priority=9", .load = 1);
	pass_seconds(11);
	assert_int_equal(count_running(11, 16), 6);
	assert_int_equal(count_running(2, 9), 2);
}

SCENARIO(another_user_gets_a_share_from_a_long_array)
{
	boot(.cpus = 4);
	start_agent("[queue default] Action=none");
	submit(ALICE, "array=1-1000 cpus=1");
	pass_seconds(120);
	submit(BOB, "cpus=1");
	finish_job(2, 0);
	assert_int_equal(times_run(1002), 1);
}

SCENARIO(cancel_takes_a_task_or_the_whole_array)
{
	boot();
	start_agent("");
	submit(ALICE, "array=1-100 cpus=1");
	submit(ALICE, "dependency=afterok:1_50");
	assert_refused(ask(BOB, "cancel job=1_50"), "job 1_50 (job) belongs to alice");
	assert_string_equal(json_get_text(ask(ALICE, "cancel job=1_50"), "state"), "cancelled");
	assert_refused(ask(ALICE, "cancel job=1_50"), "is over");
	assert_job("102", "state", "cancelled");
	assert_non_null(ask(ALICE, "cancel job=1_1"));
	assert_false(is_alive(process_of_job(2)));
	assert_int_equal(count_running(3, 4), 2);
	assert_refused(ask(ALICE, "suspend job=1"), "is an array");
	assert_string_equal(json_get_text(ask(ALICE, "cancel job=1"), "state"), "cancelled");
	cut_power(FILES_REVERT);
	start_agent(NULL);
	pass_seconds(2);
	assert_int_equal(count_running(2, 101), 0);
	assert_job("1", "array.failed", "100");
	assert_job("1_99", "reason", "was cancelled by alice");
}

SCENARIO(update_takes_a_task_or_the_whole_array)
{
	boot();
	start_agent("[queue default] MaxUserPriority=5 Action=none");
	submit(ALICE, "array=1-100 cpus=1 mem=100M");
	assert_refused(ask(ALICE, "update job=1 priority=6"), "MaxUserPriority");
	assert_refused(ask(ALICE, "update job=1_70 cpus=9"), "can never fit");
	assert_int_equal(json_array_size(look("jobs")), 3);
	assert_non_null(ask(ALICE, "update job=1_60 priority=5"));
	assert_non_null(ask(ALICE, "update job=1 mem=200M time=1h"));
	kill_agent();
	start_agent(NULL);
	assert_job("1_1", "request.mem_bytes", "104857600");
	assert_job("1_1", "request.time_seconds", "3600.0");
	finish_job(2, 0);
	assert_int_equal(count_running(61, 61), 1);
	assert_file(JOB_CGROUP(61) "/memory.max", "209715200");
	finish_job(3, 0);
	assert_file(JOB_CGROUP(4) "/memory.max", "209715200");
	assert_job("1_90", "priority", "0");
}

SCENARIO(a_task_that_is_updated_still_keeps_to_the_limit)
{
	boot(.cpus = 4);
	start_agent("");
	submit(ALICE, "array=1-9%1");
	assert_non_null(ask(ALICE, "update job=1_9 name=last"));
	pass_seconds(2);
	assert_int_equal(count_running(2, 10), 1);
	assert_contains(job_field("last", "reason"), "1 may run at once");
}

SCENARIO(wait_takes_a_task_or_the_whole_array)
{
	boot();
	start_agent("");
	submit(ALICE, "array=1-6%1 time=5s");
	assert_int_equal(json_get_int(ask(ALICE, "wait job=1_4"), "array_task_id"), 4);
	assert_job("1", "array.failed", "4");
	assert_int_equal(json_get_int(json_at(ask(ALICE, "wait job=1"), "array"), "failed"), 6);
}

SCENARIO(an_end_runs_down_a_chain_of_arrays)
{
	boot();
	start_agent("");
	submit(ALICE, "array=1-2");
	submit(ALICE, "array=1-2 dependency=afterok:1");
	submit(ALICE, "array=1-2 dependency=afterok:4");
	submit(ALICE, "dependency=afternotok:7");
	assert_job("4", "waits_for", "waits for job 1 to complete");
	finish_job(2, 1);
	assert_contains(job_field("7", "reason"), "can never start");
	assert_int_equal(times_run(10), 1);
}

SCENARIO(an_array_goes_on_after_a_reboot)
{
	boot();
	start_agent("");
	submit(ALICE, "array=1-5 cpus=1");
	finish_job(2, 0);
	cut_power(FILES_EMPTY);
	start_agent(NULL);
	pass_seconds(1);
	assert_job("1", "array.failed_indexes", "2-3");
	assert_job("1_2", "reason", "was lost when the node restarted");
	assert_int_equal(count_running(5, 6), 2);
	for (uint64_t id = 2; id <= 6; id++)
		assert_int_equal(times_run(id), 1);
}

SCENARIO(rerun_takes_a_task_or_the_whole_array)
{
	boot();
	start_agent("");
	submit(ALICE, "array=3,5%1");
	finish_job(2, 0);
	finish_job(3, 1);
	assert_int_equal(rerun(ALICE, "1_5"), 4);
	assert_job("4", "array.indexes", "5");
	assert_int_equal(rerun(ALICE, "1"), 6);
	assert_job("6", "array.indexes", "3,5");
	assert_job("6", "array.limit", "1");
}

SCENARIO(an_arrays_ids_are_not_given_again)
{
	boot();
	start_agent("RerunRetention=0");
	submit(ALICE, "array=1-5 begin_time=1900000000");
	assert_non_null(ask(ALICE, "cancel job=1"));
	kill_agent();
	start_agent(NULL);
	assert_int_equal(submit(ALICE, ""), 7);
}

SCENARIO(a_task_is_a_name_where_there_is_no_such_array)
{
	boot();
	start_agent("");
	run(ALICE, "name=2_1");
	assert_job("2_1", "id", "1");
	submit(ALICE, "array=1");
	assert_job("2_1", "id", "3");
}

SCENARIO(a_waiting_array_keeps_a_removed_queue)
{
	boot();
	start_agent("[queue night] Action=none");
	submit(ALICE, "array=1-3 queue=night begin_time=1800000020");
	reload_agent("");
	reload_agent("");
	kill_agent();
	start_agent(NULL);
	pass_seconds(21);
	assert_int_equal(count_running(2, 4), 2);
}

int main(int argc, char **argv)
{
	return scenarios_run(argc, argv, NULL);
}
