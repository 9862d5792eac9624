// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Faults that the agent has had, each with its neighbours of the same kind. */

#include "agent/scenario.h"

static void restart_agent(void)
{
	stop_agent_for_handover();
	start_agent(NULL);
}

/* A queue that a reload removes. */

static void remove_queue_of_a_job(const char *rules, const char *afterwards)
{
	AUTO_FREE char *settings = xasprintf("%s[queue gone] %s", afterwards, rules);

	boot();
	start_agent(settings);
	run(ALICE, "name=stray queue=gone cpus=2", .load = 2);
	reload_agent(afterwards);
}

SCENARIO(removed_queue_still_bounds_priority_and_time)
{
	remove_queue_of_a_job("MaxUserPriority=3 MaxTime=1h", "");
	for (int agents = 0; agents < 2; agents++) {
		assert_refused(ask(ALICE, "update job=stray priority=1000000"), "MaxUserPriority");
		assert_refused(ask(ALICE, "update job=stray time=2h"), "MaxTime");
		assert_non_null(ask(ALICE, "update job=stray priority=3"));
		restart_agent();
	}
}

SCENARIO(removed_queue_still_bounds_steps_and_takes_no_new_job)
{
	remove_queue_of_a_job("MaxTime=1h", "");
	assert_non_null(run(ALICE, "name=long job=stray time=2h")->refusal);
	assert_non_null(run(ALICE, "name=new queue=gone")->refusal);
	assert_non_null(run(ALICE, "name=short job=stray time=1m")->cgroup);
}

SCENARIO(removed_queue_still_keeps_its_job_from_being_killed)
{
	remove_queue_of_a_job(
		"Action=none",
		"[queue default] Action=kill MaxUserPriority=9 Grace=0 MinRunTime=0\n");
	assert_int_equal(trace_count("gone"),
			 3); /* the settings, the job, and the reload's event */
	run(BOB, "name=urgent cpus=2 priority=9");
	pass_seconds(30);
	kill_agent();
	start_agent(NULL);
	pass_seconds(30);
	assert_job("stray", "state", "running");
	assert_job("urgent", "state", "waiting");
}

/* What run checks, update checks. */

SCENARIO(update_to_no_memory_gives_the_default)
{
	boot();
	start_agent("[queue default] DefaultMem=64M");
	run(ALICE, "name=small mem=32M");
	ask(ALICE, "update job=small mem=0");
	assert_file(JOB_CGROUP(1) "/memory.max", "67108864");
}

SCENARIO(update_cannot_lift_the_time_limit_or_outgrow_the_node)
{
	boot();
	start_agent("[queue default] MaxTime=1h Action=none");
	run(BOB, "name=first cpus=2");
	run(ALICE, "name=waiting cpus=1");
	assert_refused(ask(ALICE, "update job=waiting time=0"), "MaxTime");
	assert_refused(ask(ALICE, "update job=waiting cpus=3"), "never fit");
	assert_refused(ask(ALICE, "update job=waiting mem=3G"), "never fit");
}

SCENARIO(update_does_not_turn_use_into_a_grant_that_another_job_has)
{
	struct sim_command *command;

	boot();
	start_agent("");
	command = run(ALICE, "name=unsized");
	run(BOB, "name=whole cpus=2");
	set_load(command->process, 2);
	pass_seconds(3);
	assert_refused(ask(ALICE, "update job=unsized cpus=1"), "other jobs leave");
}

SCENARIO(root_can_always_limit_a_job_to_less_than_it_uses)
{
	struct sim_command *command;

	boot();
	start_agent("");
	command = run(ALICE, "name=unsized");
	run(BOB, "name=whole cpus=2");
	set_load(command->process, 2);
	pass_seconds(3);
	assert_non_null(ask(ROOT, "update job=unsized cpus=1"));
	assert_file(JOB_CGROUP(1) "/cpu.max", "100000 100000");
}

SCENARIO(update_to_no_request_does_not_grant_what_steps_ask_for)
{
	boot(.cpus = 4);
	start_agent("");
	run(BOB, "name=other cpus=2");
	run(ALICE, "name=script cpus=2");
	run(ALICE, "name=one job=script cpus=1.5");
	run(ALICE, "name=two job=script cpus=1.5");
	assert_refused(ask(ALICE, "update job=script cpus=0"), "other jobs leave");
	assert_non_null(ask(BOB, "update job=other cpus=1"));
	assert_non_null(ask(ALICE, "update job=script cpus=0"));
}

/* Ctrl-Z on a job that waits. */

SCENARIO(stopped_job_keeps_its_place_and_holds_nothing)
{
	struct sim_command *first, *stopped, *passer, *last;

	boot();
	start_agent("[queue default] Action=none");
	first = run(BOB, "name=first cpus=2");
	stopped = run(ALICE, "name=stopped cpus=2 time=5s");
	press_ctrl_z(stopped);
	finish(first, 0);
	pass_seconds(120);
	assert_job("stopped", "state", "waiting");
	passer = run(BOB, "name=passer cpus=2");
	assert_non_null(passer->cgroup);
	last = run(CAROL, "name=last cpus=2");
	continue_command(stopped);
	pass_seconds(2);
	finish(passer, 0);
	pass_seconds(2);
	assert_non_null(stopped->cgroup);
	assert_null(last->cgroup);
	assert_job("stopped", "state", "running");
}

SCENARIO(stopped_job_preempts_nobody)
{
	struct sim_command *low, *stopped;

	boot();
	start_agent("[queue default] MaxUserPriority=9 Grace=0 MinRunTime=5s");
	low = run(BOB, "name=low cpus=2", .load = 2);
	stopped = run(ALICE, "name=stopped cpus=2 priority=9");
	press_ctrl_z(stopped);
	pass_seconds(30);
	assert_false(is_frozen(low->process));
	continue_command(stopped);
	pass_seconds(3);
	assert_true(is_frozen(low->process));
	assert_non_null(stopped->cgroup);
}

/* A job that waits for more than there will ever be. */

static struct sim_command *wait_for_much_memory(void)
{
	boot();
	start_agent("[queue default] Action=none");
	run(BOB, "name=first mem=1G");
	return run(ALICE, "name=large mem=1500M");
}

static void assert_can_never_fit(const struct sim_command *job)
{
	pass_seconds(2);
	assert_non_null(job->record);
	assert_string_equal(json_get_text(job->record, "state"), "failed");
	assert_contains(json_get_text(job->record, "reason"), "never fit");
	assert_job("first", "state", "running");
}

SCENARIO(waiting_job_that_no_longer_fits_ends_at_a_reload)
{
	struct sim_command *large = wait_for_much_memory();

	reload_agent("RealMemory=1200M\n[queue default] Action=none");
	assert_can_never_fit(large);
}

SCENARIO(waiting_job_that_no_longer_fits_ends_at_a_restart)
{
	struct sim_command *large = wait_for_much_memory();

	stop_agent();
	start_agent("RealMemory=1200M\n[queue default] Action=none");
	assert_can_never_fit(large);
}

/* A victim that a clean stop has thawed. */

static void stop_with_a_victim_frozen(void)
{
	struct sim_command *victim, *urgent;

	start_agent("[queue default] MaxUserPriority=9 Grace=10s MinRunTime=10s");
	victim = run(ALICE, "name=victim cpus=2", .load = 2);
	urgent = run(BOB, "name=urgent cpus=1 priority=9", .load = 1);
	pass_seconds(25);
	assert_true(stop_agent());
	assert_false(is_frozen(victim->process));
	pass_seconds(5);
	start_agent(NULL);
	pass_seconds(1);
	assert_true(is_frozen(victim->process));
	assert_int_equal(trace_count("nobody needs"), 0);
	finish(urgent, 0);
	pass_seconds(1);
	assert_near(cpus_used(victim->process), 2, 0.01);
}

SCENARIO(victim_is_preempted_again_after_a_stop)
{
	boot();
	stop_with_a_victim_frozen();
}

SCENARIO(victim_is_preempted_again_after_a_stop_on_v1_under_systemd)
{
	boot(.v1 = true, .systemd = true);
	stop_with_a_victim_frozen();
}

/* A user's slice that is empty for a moment. */

static double cpu_seconds_of_logins(void)
{
	json_t *records = look("jobs all source=user"), *record;
	uint64_t cpu_ns = 0;
	size_t i;

	json_array_foreach(records, i, record) {
		assert_false(json_get_bool(record, "incomplete"));
		cpu_ns += json_get_u64(record, "cpu_ns");
	}
	return (double)cpu_ns / NS_PER_SEC;
}

SCENARIO(slice_that_is_empty_for_a_moment_is_counted_once)
{
	struct sim_process *shell;

	boot(.systemd = true);
	start_agent("");
	shell = log_user_in(ALICE);
	pass_seconds(1);
	set_load(shell, 1);
	pass_seconds(5);
	end_process(shell, 0);
	pass_seconds(1.5);
	log_user_in(ALICE);
	pass_seconds(1.5);
	remove_slice(ALICE);
	pass_seconds(2);
	assert_near(cpu_seconds_of_logins(), 5, 0.01);
}

SCENARIO(session_that_is_busy_from_its_start_is_complete)
{
	boot(.systemd = true);
	start_agent("");
	pass_seconds(0.5);
	set_load(log_user_in(ALICE), 2);
	pass_seconds(3);
	assert_near(cpu_seconds_of_logins(), 6, 0.01);
}

/* Runtimes read the limits of their own cgroup. */

SCENARIO(command_sees_its_quota_in_its_own_cgroup)
{
	struct sim_command *job;

	boot();
	start_agent("");
	job = run(ALICE, "name=java cpus=1", .load = 2);
	assert_string_equal(read_file("%s/cpu.max", job->cgroup), "100000 100000");
	ask(ALICE, "update job=java cpus=1.5");
	assert_string_equal(read_file("%s/cpu.max", job->cgroup), "150000 100000");
	restart_agent();
	ask(ALICE, "update job=java cpus=0");
	assert_near(cpus_used(job->process), 2, 0.01);
}

/* On v1 no quota may be larger than one around it, and a frozen task cannot die. */

static struct sim_command *run_step_with_a_quota_on_v1(void)
{
	struct sim_command *script;

	boot(.v1 = true, .acpi_meter = true, .no_cpufreq = true);
	start_agent("");
	script = run(ALICE, "name=script cpus=2");
	return run(ALICE, "name=step cpus=1.5", .load = 2, .parent = script->process);
}

SCENARIO(v1_power_cap_holds_a_step_that_has_a_quota)
{
	struct sim_command *step = run_step_with_a_quota_on_v1();

	pass_seconds(2);
	ask(ROOT, "power_cap watts=90");
	pass_seconds(10);
	assert_true(cpus_used(step->process) <= 0.5);
	ask(ROOT, "power_cap watts=0");
	pass_seconds(2);
	assert_near(cpus_used(step->process), 1.5, 0.01);
	assert_int_equal(trace_count("EINVAL"), 0);
}

SCENARIO(v1_update_lowers_a_job_below_its_step)
{
	struct sim_command *step = run_step_with_a_quota_on_v1();

	ask(ALICE, "update job=script cpus=0.5");
	assert_near(cpus_used(step->process), 0.5, 0.01);
	ask(ALICE, "update job=script cpus=2");
	assert_near(cpus_used(step->process), 1.5, 0.01);
	assert_int_equal(trace_count("EINVAL"), 0);
}

SCENARIO(v1_frozen_command_that_is_killed_ends)
{
	struct sim_command *job;

	boot(.v1 = true);
	start_agent("");
	job = run(ALICE, "name=frozen");
	ask(ALICE, "suspend job=frozen");
	send_signal(job->process, SIGKILL);
	pass_seconds(3);
	assert_job("frozen", "state", "failed");
	assert_job("frozen", "exit_code", "137");
}

/* Swapping a victim out. */

SCENARIO(swap_out_makes_room_under_systemd)
{
	struct sim_command *urgent;

	boot(.systemd = true);
	start_agent("RealMemory=1200M\n" EAGER_QUEUE);
	run(BOB, "name=first mem=640M priority=9", .mib = 480);
	run(BOB, "name=victim mem=256M", .mib = 192);
	pass_seconds(2);
	urgent = run(BOB, "name=urgent mem=512M priority=5", .mib = 384);
	pass_seconds(0.2);
	assert_non_null(urgent->cgroup);
	assert_job("victim", "suspensions", "1");
}

SCENARIO(swap_limit_is_put_back_when_a_step_ends_during_its_swap_out)
{
	struct sim_command *script, *step;

	boot();
	start_agent(EAGER_QUEUE);
	script = run(ALICE, "name=script");
	step = run(ALICE, "name=step mem=1G", .mib = 800, .parent = script->process);
	ask(BOB, "status");
	pass_seconds(1);
	faults.thread_delay_ns = 100 * NS_PER_MS;
	run(BOB, "name=urgent mem=1600M priority=5");
	pass_seconds(0.17);
	assert_string_not_equal(read_file(JOB_CGROUP(1) "/memory.swap.max"), "0");
	send_signal(step->process, SIGKILL);
	pass_seconds(5);
	assert_file(JOB_CGROUP(1) "/memory.swap.max", "0");
	assert_file(JOB_CGROUP(1) "/step_0/memory.swap.max", "0");
}

/* What is stored of a job. */

SCENARIO(job_follows_a_clock_that_was_stepped_while_the_agent_was_away)
{
	double start_time;

	boot();
	start_agent("");
	run(ALICE, "name=steady");
	start_time = json_get_real(look("show job=steady"), "start_time");
	stop_agent_for_handover();
	step_clock(-3600);
	start_agent(NULL);
	pass_seconds(2);
	assert_near(json_get_real(look("show job=steady"), "start_time"), start_time - 3600, 0.01);
}

SCENARIO(finished_records_survive_a_restart)
{
	struct sim_command *job;
	const char *before;

	boot(.acpi_meter = true);
	start_agent(EAGER_QUEUE);
	job = run(ALICE, "name=full mem=100M cpus=1 cpu_freq=low time=1h priority=3", .load = 2);
	run(ALICE, "name=step mem=50M", .mib = 80, .parent = job->process);
	ask(ALICE, "suspend job=full");
	ask(ALICE, "resume job=full");
	pass_seconds(3);
	finish(job, 9);
	before = job_field("full", "");
	restart_agent();
	assert_string_equal(job_field("full", ""), before);
}

SCENARIO(policy_that_is_back_long_after_its_cpu_is_governed)
{
	boot();
	start_agent("Governor=load");
	pass_seconds(5);
	assert_string_equal(read_file(POLICIES "/policy1/scaling_cur_freq"), "1200000");
	set_cpu_online(1, false);
	pass_seconds(3);
	faults.policy_delay_ns = 5 * NS_PER_SEC;
	set_cpu_online(1, true);
	run(ALICE, "name=busy", .load = 64);
	pass_seconds(12);
	assert_string_equal(read_file(POLICIES "/policy1/scaling_cur_freq"), "3000000");
}

int main(int argc, char **argv)
{
	return scenarios_run(argc, argv, NULL);
}
