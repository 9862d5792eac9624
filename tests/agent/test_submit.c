// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Submitted jobs: who may have one, when it starts, and what it outlives. */

#include "agent/scenario.h"
#include "protocol.h"

#define SPOOL STATE_DIRECTORY "/submissions"

static void assert_runs(uint64_t job)
{
	assert_int_equal(times_run(job), 1);
	assert_true(is_alive(process_of_job(job)));
}

SCENARIO(a_submitted_job_runs_as_its_user_within_its_limits)
{
	boot();
	start_agent("");
	assert_int_equal(submit(ALICE, "name=night mem=64M cpus=1", .load = 2), 1);
	assert_runs(1);
	assert_contains(trace_so_far(), "job 1 runs as 2001");
	assert_file(JOB_CGROUP(1) "/memory.max", "67108864");
	assert_file(JOB_CGROUP(1) "/step_0/cpu.max", "100000 100000");
	assert_job("night", "output", "/home/1.out");
	assert_file(STATE_DIRECTORY "/scripts/1", "#!/bin/sh");
	finish_job(1, 3);
	assert_job("1", "exit_code", "3");
	assert_file(STATE_DIRECTORY "/scripts/1", "absent");
}

SCENARIO(under_systemd_it_is_a_service_in_its_users_slice)
{
	boot(.systemd = true);
	start_agent("");
	submit(ALICE, "");
	assert_runs(1);
	assert_job("1", "cgroup", CGROUPS "/user.slice/" ALICES_SLICE "/ballast-1.service/job");
	assert_int_equal(trace_count("ballast-launch"), 0);
}

SCENARIO(a_waiting_job_has_no_process_and_shares_the_queue_of_run)
{
	struct sim_command *first, *third;

	boot();
	start_agent("");
	first = run(ALICE, "name=first cpus=2");
	submit(ALICE, "name=second cpus=2");
	pass_seconds(1);
	third = run(ALICE, "name=third cpus=2");
	kill_agent();
	start_agent(NULL);
	assert_int_equal(trace_count("ballast-launch"), 0);
	assert_job("second", "place", "1");
	finish(first, 0);
	assert_runs(2);
	assert_null(third->cgroup);
}

SCENARIO(a_submitted_job_preempts_and_is_preempted)
{
	boot();
	start_agent(EAGER_QUEUE);
	submit(ALICE, "cpus=2", .load = 2);
	submit(BOB, "cpus=1 priority=5", .load = 1);
	pass_seconds(1);
	assert_true(is_frozen(process_of_job(1)));
	finish_job(2, 0);
	assert_false(is_frozen(process_of_job(1)));
}

SCENARIO(submit_refuses_where_run_does)
{
	struct sim_process *shell;
	struct sim_command *bobs;

	boot();
	start_agent("MaxJobs=3\n[queue default] MaxTime=1h\n[queue lab] Users=bob");
	submit(ALICE, "priority=1");
	assert_contains(last_refusal(), "MaxUserPriority");
	submit(ALICE, "time=2h");
	assert_contains(last_refusal(), "MaxTime");
	submit(ALICE, "queue=lab");
	assert_contains(last_refusal(), "is only for bob");
	submit(ALICE, "protect");
	assert_contains(last_refusal(), "AllowProtect");
	submit(ALICE, "cpus=3");
	assert_contains(last_refusal(), "can never fit");
	submit(ALICE, "", .in_container = true);
	assert_contains(last_refusal(), "in a container");

	make_cgroup(CGROUPS "/small");
	write_file(CGROUPS "/small/memory.max", "100000000");
	shell = spawn(ALICE, "shell");
	move_process(shell, CGROUPS "/small");
	submit(ALICE, "", .parent = shell);
	assert_contains(last_refusal(), "under the limit in");

	bobs = run(BOB, "mem=64M");
	submit(ALICE, "", .parent = bobs->process);
	assert_contains(last_refusal(), "which is another user's");
	assert_int_equal(submit(BOB, "", .parent = bobs->process), 2);
	assert_job("2", "cgroup", JOB_CGROUP(2));
	assert_int_equal(submit(BOB, ""), 3);
	submit(BOB, "");
	assert_contains(last_refusal(), "MaxJobs");
}

SCENARIO(only_a_login_may_submit_from_a_sandbox)
{
	boot(.systemd = true);
	start_agent("");
	assert_int_equal(submit(ALICE, "", .in_sandbox = true), 0);
	assert_contains(last_refusal(), "you are in a sandbox");
	assert_runs(submit(ALICE, "", .in_sandbox = true, .parent = log_user_in(ALICE)));
}

SCENARIO(an_output_name_cannot_grow_without_bound)
{
	AUTO_FREE char *options = NULL;
	char pattern[4001] = {};

	for (size_t i = 0; i + 1 < sizeof(pattern); i += 2)
		stpcpy(pattern + i, "%x");
	options = xasprintf("name=x%0200d output=%s", 0, pattern);
	boot();
	start_agent("");
	assert_int_equal(submit(ALICE, options), 1);
	assert_in_range(strlen(job_field("1", "output")), PATH_MAX, PATH_MAX + 256);
}

SCENARIO(a_cancel_that_was_answered_survives_a_power_cut)
{
	boot();
	start_agent("");
	run(BOB, "cpus=2");
	submit(ALICE, "cpus=2");
	faults.thread_delay_ns = 50 * NS_PER_MS;
	assert_non_null(ask(ALICE, "cancel job=2"));
	cut_power(FILES_REVERT);
	start_agent(NULL);
	pass_seconds(2);
	assert_int_equal(times_run(2), 0);
}

SCENARIO(the_count_of_requeues_survives_a_power_cut)
{
	boot();
	start_agent("");
	submit(ALICE, "requeue");
	for (int i = 0; i < 3; i++) {
		cut_power(FILES_EMPTY);
		start_agent(NULL);
	}
	assert_job("1", "requeues", "3");
}

SCENARIO(a_job_that_comes_back_from_a_failed_start_must_still_fit)
{
	boot();
	start_agent("");
	faults.launchers_hang = true;
	submit(ALICE, "mem=1G");
	reload_agent("RealMemory=512M");
	pass_seconds(70);
	assert_contains(job_field("1", "reason"), "cannot start under the new settings");
}

SCENARIO(a_slow_round_still_notices_a_cpu_or_an_idle_job_at_once)
{
	struct sim_command *busy;

	boot(.cpus = 3);
	set_cpu_online(2, false);
	start_agent("");
	submit(ALICE, "cpus=2");
	submit(ALICE, "cpus=1");
	pass_seconds(2);
	set_cpu_online(2, true);
	pass_seconds(1.1);
	assert_runs(2);

	finish_job(1, 0);
	busy = run(ALICE, "", .load = 2);
	pass_seconds(5);
	submit(ALICE, "cpus=1");
	set_load(busy->process, 0);
	pass_seconds(3);
	assert_runs(4);
}

SCENARIO(no_wait_gives_up_at_once)
{
	boot();
	start_agent("");
	assert_int_equal(submit(ALICE, "cpus=2 no_wait"), 1);
	assert_int_equal(submit(ALICE, "cpus=2 no_wait"), 0);
	assert_contains(last_refusal(), "cannot start now");
	finish_job(1, 0);
	assert_int_equal(times_run(2), 0);
}

SCENARIO(each_kind_of_dependency_waits_for_its_event)
{
	boot();
	start_agent("");
	submit(ALICE, "begin_time=1800000005");
	submit(ALICE, "dependency=after:1");
	submit(ALICE, "dependency=afterok:1");
	submit(ALICE, "dependency=afternotok:1");
	submit(ALICE, "dependency=afterany:1");
	submit(ALICE, "dependency=afterok:3");
	submit(ALICE, "dependency=afterok:3?afterany:2");
	assert_job("3", "waits_for", "waits for job 1 to complete");
	assert_contains(job_field("1", "reason"), "waits for its time to begin, 2027-01-1");
	pass_seconds(4.9);
	assert_int_equal(times_run(1) + times_run(2), 0);
	pass_seconds(1.2);
	assert_runs(1);
	assert_runs(2);
	assert_int_equal(times_run(4) + times_run(5), 0);
	finish_job(1, 1);
	assert_runs(4);
	assert_runs(5);
	assert_job("3", "state", "cancelled");
	assert_job("3", "reason", "can never start: it needed job 1 to complete, which it did not");
	assert_job("6", "state", "cancelled");
	assert_job("7", "waits_for", "waits for job 2 to end");
	finish_job(2, 0);
	assert_runs(7);
	assert_int_equal(times_run(3) + times_run(6), 0);
}

SCENARIO(a_dependency_may_be_on_a_job_of_run_or_one_that_is_over)
{
	struct sim_command *command;

	boot();
	start_agent("PrivateData=yes");
	command = run(ALICE, "");
	submit(ALICE, "dependency=afterok:1");
	kill_agent();
	finish(command, 0);
	start_agent(NULL);
	pass_seconds(1);
	assert_runs(2);
	assert_runs(submit(ALICE, "dependency=afterok:1"));
	submit(ALICE, "dependency=afternotok:1");
	assert_job("4", "reason", "can never start: it needed job 1 to fail, but it completed");
	submit(ALICE, "dependency=afterok:99");
	assert_contains(last_refusal(), "--dependency: there is no job \"99\"");
	submit(BOB, "dependency=afterok:1");
	assert_contains(last_refusal(), "--dependency: there is no job \"1\"");
}

SCENARIO(singleton_waits_for_its_users_jobs_of_that_name)
{
	boot();
	start_agent("");
	submit(BOB, "name=sync");
	submit(ALICE, "name=sync dependency=singleton");
	submit(ALICE, "name=sync dependency=singleton");
	assert_runs(2);
	assert_job("3", "waits_for", "waits for job 2 to end");
	submit(ALICE, "name=sync dependency=singleton");
	assert_job("4", "waits_for", "waits for job 3 to end");
	assert_non_null(ask(ALICE, "cancel job=3"));
	kill_agent();
	start_agent(NULL);
	assert_job("4", "waits_for", "waits for job 2 to end");
	finish_job(2, 1);
	assert_runs(4);
}

SCENARIO(an_exit_status_outlives_the_agent)
{
	boot();
	start_agent("");
	submit(ALICE, "cpus=2");
	submit(ALICE, "cpus=2");
	kill_agent();
	finish_job(1, 7);
	start_agent(NULL);
	pass_seconds(1);
	assert_job("1", "exit_code", "7");
	assert_runs(2);
}

static void submit_before_a_reboot(void)
{
	boot(.systemd = true);
	start_agent("");
	submit(ALICE, "cpus=1");
	submit(ALICE, "cpus=1 requeue");
	submit(ALICE, "cpus=1");
	submit(ALICE, "dependency=afterok:1");
	assert_non_null(ask(ALICE, "update job=3 mem=100M"));
}

static void assert_carries_on(void)
{
	start_agent(NULL);
	pass_seconds(1);
	assert_job("1", "reason", "was lost when the node restarted");
	assert_int_equal(times_run(1), 1);
	assert_int_equal(times_run(2), 2);
	assert_job("2", "requeues", "1");
	assert_runs(3);
	assert_job("3", "request.mem_bytes", "104857600");
	assert_job("4", "state", "cancelled");
	assert_true(submit(ALICE, "") > 4);
}

SCENARIO(a_reboot_keeps_what_waits_and_requeues_what_asked)
{
	submit_before_a_reboot();
	stop_agent();
	reboot_node();
	assert_carries_on();
}

SCENARIO(so_does_a_power_cut)
{
	for (enum power_cut kind = FILES_REVERT; kind <= FILES_EMPTY; kind++) {
		submit_before_a_reboot();
		cut_power(kind);
		assert_carries_on();
	}
}

SCENARIO(a_job_that_ended_before_a_power_cut_is_not_requeued)
{
	boot();
	start_agent("");
	submit(ALICE, "requeue");
	finish_job(1, 0);
	cut_power(FILES_REVERT);
	start_agent(NULL);
	pass_seconds(1);
	assert_int_equal(times_run(1), 1);
	assert_runs(submit(ALICE, "dependency=afterok:1"));
}

/* It returns while the end of job 1 is still on its way to a slow disk. */
static void end_on_a_slow_disk(void)
{
	pass_seconds(2);
	faults.thread_delay_ns = 2 * NS_PER_SEC;
	finish_job(1, 0);
}

static void assert_end_survives_a_power_cut(enum power_cut kind)
{
	cut_power(kind);
	faults.thread_delay_ns = 0;
	start_agent(NULL);
	pass_seconds(2);
	assert_int_equal(times_run(1), 1);
	assert_job("1", "state", "completed");
	assert_job("1", "incomplete", "false");
	assert_string_equal(json_get_text(json_array_get(history_records(), 0), "state"),
			    "completed");
}

SCENARIO(an_end_that_was_shown_survives_a_power_cut_with_its_record)
{
	for (enum power_cut kind = FILES_REVERT; kind <= FILES_EMPTY; kind++) {
		boot();
		start_agent("");
		submit(ALICE, "requeue");
		end_on_a_slow_disk();
		assert_job("1", "state", "completed");
		assert_end_survives_a_power_cut(kind);
	}
}

SCENARIO(history_gets_an_end_only_once_it_would_survive_a_power_cut)
{
	boot();
	start_agent("");
	submit(ALICE, "requeue");
	end_on_a_slow_disk();
	for (int i = 0; i < 30 && !json_array_size(history_records()); i++)
		pass_seconds(0.1);
	assert_end_survives_a_power_cut(FILES_EMPTY);
}

SCENARIO(a_dependency_is_met_only_by_an_end_that_would_survive_a_power_cut)
{
	boot();
	start_agent("");
	submit(ALICE, "requeue");
	run(BOB, "cpus=2");
	submit(ALICE, "cpus=2 dependency=afterany:1");
	end_on_a_slow_disk();
	assert_int_equal(trace_count("waits for 2 CPUs"), 0);
	pass_seconds(3);
	assert_int_equal(trace_count("waits for 2 CPUs"), 1);
	assert_end_survives_a_power_cut(FILES_REVERT);
}

SCENARIO(files_that_a_power_cut_has_emptied_are_no_damage)
{
	boot();
	start_agent("");
	run(BOB, "cpus=2");
	submit(ALICE, "cpus=2");
	cut_power(FILES_EMPTY);
	start_agent(NULL);
	pass_seconds(1);
	assert_runs(2);
	assert_int_equal(trace_count("damaged"), 0);
}

SCENARIO(a_full_disk_refuses_new_jobs_and_keeps_the_waiting_ones)
{
	boot();
	start_agent("");
	submit(ALICE, "cpus=2");
	submit(ALICE, "cpus=2");
	fail_writes(STATE_DIRECTORY "/*", ENOSPC);
	assert_int_equal(submit(ALICE, ""), 0);
	assert_contains(last_refusal(), "No space left on device");
	finish_job(1, 0);
	pass_seconds(10);
	assert_int_equal(times_run(2), 0);
	assert_contains(job_field("2", "reason"), "No space left on device");
	assert_non_null(run(BOB, "cpus=1")->cgroup);
	assert_non_null(ask(BOB, "cancel job=4"));
	fail_writes(NULL, 0);
	pass_seconds(20);
	assert_runs(2);
	assert_int_equal(times_run(3), 0);
	assert_int_equal(json_array_size(json_object_get(look("status"), "warnings")), 0);
}

SCENARIO(a_job_that_systemd_will_not_start_waits_on)
{
	boot(.systemd = true);
	start_agent("");
	faults.systemd_shuts_down = true;
	submit(ALICE, "");
	pass_seconds(100);
	assert_job("1", "state", "waiting");
	assert_contains(job_field("1", "reason"), "waits to be tried again");
	reboot_node();
	faults.systemd_shuts_down = false;
	start_agent(NULL);
	assert_runs(1);
}

SCENARIO(of_several_launchers_only_one_runs_the_job)
{
	boot();
	start_agent("");
	faults.launchers_hang = true;
	submit(ALICE, "");
	kill_agent();
	start_agent(NULL);
	pass_seconds(63);
	assert_int_equal(trace_count("ballast-launch --detach 1"), 3);
	faults.launchers_hang = false;
	pass_seconds(1);
	assert_runs(1);
	assert_refused(ask(ALICE, "launch job=1"), "only root");
	assert_refused(ask(ROOT, "launch job=1"), "needs no launcher");
	assert_refused(ask(ALICE, "launch_failed job=1 step=user"), "not the launcher");
}

SCENARIO(a_launch_that_fails_says_why)
{
	boot();
	start_agent("");
	faults.failing_launch_step = "directory";
	submit(ALICE, "");
	pass_seconds(1);
	assert_job("1", "state", "failed");
	assert_job("1", "reason",
		   "could not be started: cannot enter its directory: No such file or directory");
}

SCENARIO(rerun_is_for_the_owner_and_root_and_never_changes_the_user)
{
	boot();
	start_agent("[queue default] MaxUserPriority=5");
	submit(ALICE, "name=night cpus=0.5 priority=3 begin_time=1");
	assert_non_null(ask(ALICE, "update job=1 mem=100M"));
	finish_job(1, 1);
	kill_agent();
	start_agent(NULL);
	assert_int_equal(rerun(BOB, "1"), 0);
	assert_contains(last_refusal(), "only they or root may run it again");
	assert_runs(rerun(ALICE, "night"));
	assert_job("2", "request.mem_bytes", "104857600");
	assert_job("2", "output", "/home/2.out");
	assert_runs(rerun(ROOT, "1"));
	assert_contains(trace_so_far(), "job 3 runs as 2001");
	reload_agent("");
	assert_int_equal(rerun(ALICE, "1"), 0);
	assert_contains(last_refusal(), "MaxUserPriority");
	run(ALICE, "");
	rerun(ALICE, "4");
	assert_contains(last_refusal(), "was not started by ballast submit");
}

SCENARIO(a_payload_is_deleted_when_its_retention_ends)
{
	boot();
	start_agent("RerunRetention=1m");
	submit(ALICE, "");
	pass_seconds(120);
	finish_job(1, 0);
	pass_seconds(30);
	kill_agent();
	write_file(SPOOL "/7.payload", "left by a crash");
	start_agent(NULL);
	assert_file(SPOOL "/7.payload", "absent");
	pass_seconds(29);
	assert_contains(read_file(SPOOL "/1.payload"), "load");
	pass_seconds(3);
	assert_file(SPOOL "/1.payload", "absent");
	rerun(ALICE, "1");
	assert_contains(last_refusal(), "no longer kept");

	reload_agent("RerunRetention=0");
	finish_job(submit(ALICE, ""), 0);
	assert_file(SPOOL "/2.payload", "absent");
}

SCENARIO(a_damaged_submission_is_set_aside_and_a_newer_one_stops_the_agent)
{
	boot();
	start_agent("");
	submit(ALICE, "begin_time=1900000000");
	kill_agent();
	write_file(SPOOL "/1.json", "{\"version\":2}");
	assert_contains(try_start_agent(NULL), "from a newer ballast");
	write_file(SPOOL "/1.json", "{");
	start_agent(NULL);
	assert_file(SPOOL "/1.json.damaged", "{");
	assert_file(SPOOL "/1.payload", "absent");
}

SCENARIO(a_reload_ends_a_deferred_job_that_no_longer_fits)
{
	boot();
	start_agent("");
	submit(ALICE, "mem=1G begin_time=1900000000");
	submit(ALICE, "mem=1G begin_time=1900000000 array=1-5");
	reload_agent("RealMemory=512M");
	assert_contains(job_field("1", "reason"), "cannot start under the new settings");
	assert_job("2", "state", "failed");
	assert_job("2", "array.failed", "5");
}

SCENARIO(wait_is_answered_when_the_job_is_over_however_long_that_takes)
{
	boot();
	start_agent("");
	submit(ALICE, "time=50s");
	assert_string_equal(json_get_text(ask(BOB, "wait job=1"), "state"), "timeout");
	assert_string_equal(json_get_text(ask(BOB, "wait job=1"), "state"), "timeout");
}

SCENARIO(a_name_means_the_callers_own_submitted_job)
{
	boot();
	start_agent("");
	submit(ALICE, "name=train");
	submit(BOB, "name=train");
	assert_int_equal(json_get_int(ask(ALICE, "show job=train"), "id"), 1);
	assert_int_equal(json_get_int(ask(CAROL, "show job=train"), "id"), 2);
	assert_non_null(ask(ALICE, "cancel job=train"));
	assert_runs(2);
}

SCENARIO(commands_are_hidden_where_proc_hides_them)
{
	boot();
	start_agent("");
	submit(ALICE, "command=[\"train\"]");
	assert_non_null(json_array_get(json_at(ask(BOB, "show job=1"), "command"), 0));
	write_file("/proc/self/mounts", "proc /proc proc rw,hidepid=invisible 0 0\n");
	reload_agent("PrivateData=no");
	assert_true(json_is_null(json_at(ask(BOB, "show job=1"), "command")));
	assert_true(json_is_null(json_at(json_array_get(ask(BOB, "jobs"), 0), "directory")));
	assert_true(json_is_true(json_at(ask(BOB, "history"), "handed_to_history.hides_commands")));
	assert_string_equal(json_get_text(ask(ALICE, "show job=1"), "directory"), "/home");
}

int main(int argc, char **argv)
{
	return scenarios_run(argc, argv, NULL);
}
